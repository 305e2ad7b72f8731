"""Keeps the facts that several invariants share: who is in which call, and what each process did."""

from backlog_sim.engine.events import Event
from backlog_sim.spec.check.facts import Facts, broken
from backlog_sim.spec.events import Request

Write = tuple[str, bytes | None]
"""A stream, and the bytes added to it. None truncates it."""


def before(facts: Facts, event: Event) -> None:
    kind, who, job, data = event[:4]
    if kind == "open":
        facts.note(("settings", who), data)
    elif kind == "call":
        facts.note(("call", who), data)
        if job:
            facts.note(("job", job), data)
        if data.verb == "close":
            facts.put(("closed", data.table), True)
    elif kind == "spawn" and not event.refused:
        if facts.get("spawned", job):
            broken("W1", f"{who} spawned {job} twice")
        facts.put(("spawned", job), True)
        for group in groups(facts.origin(job)):
            facts.add(group, job)
            if group[0] == "alive under":
                facts.add(("spawned under", *group[1:]), job)
    elif kind == "write" and event.refused:
        facts.put(("write refused", job), True)
    elif kind == "hold":
        facts.put(("held open", job), True)
    elif kind == "write":
        _record_write(facts, job, *data)
    elif kind == "limit":
        facts.put(("over limit", job), True)
    elif kind == "exit":
        if data.root:
            facts.put(("ended", job), (data.ending, facts.get("wrote", job) or 0))
            facts.put(("refused before the end", job), facts.get("write refused", job))
        if data.last:
            facts.put(("gone", job), True)
            for group in groups(facts.origin(job)):
                facts.discard(group, job)


def after(facts: Facts, event: Event) -> None:
    if event.kind == "return":
        facts.note(("call", event.who), None)


def groups(origin: Request) -> list[tuple[str, str, str | None]]:
    """The sets of live jobs that this one belongs to: its owner's, and each covering scope's."""
    segments = (origin.scope or "").split("/")
    scopes = [None, *("/".join(segments[: n + 1]) for n in range(len(segments)))]
    return [("alive for", origin.table, origin.owner), *(("alive under", origin.table, s) for s in scopes)]


def _record_write(facts: Facts, job: str, stream: str, data: bytes | None) -> None:
    """One fact a write, so that no state copies the earlier ones. The count stands for all in a footprint."""
    count, (size, rewritten) = facts.get("wrote", job) or 0, extent(facts, job, stream)
    facts.put(("wrote", job), count + 1)
    facts.note(("write", job, count), (stream, data))
    facts.note(("extent", job, stream), (0, True) if data is None else (size + len(data), rewritten))


def writes_of(facts: Facts, job: str) -> list[Write]:
    return [facts.peek(("write", job, number)) for number in range(facts.get("wrote", job) or 0)]


def extent(facts: Facts, job: str, stream: str) -> tuple[int, bool]:
    """The size of one stream's file, and whether it was ever truncated."""
    facts.get("wrote", job)
    return facts.peek(("extent", job, stream)) or (0, False)


def written_from(facts: Facts, job: str, stream: str, offset: int) -> bytes:
    """The rest of one stream's file."""
    number, wanted = facts.get("wrote", job), extent(facts, job, stream)[0] - offset
    pieces = []
    while wanted > 0:
        number -= 1
        to, data = facts.peek(("write", job, number))
        if to == stream:
            pieces.append(data[-wanted:])
            wanted -= len(data)
    return b"".join(reversed(pieces))


def contents(writes: list[Write], stream: str) -> tuple[bytes, bool]:
    """What the writes leave in one stream's file, and whether it was ever truncated."""
    pieces: list[bytes] = []
    rewritten = False
    for to, data in writes:
        if to == stream and data is None:
            pieces, rewritten = [], True
        elif to == stream and data:
            pieces.append(data)
    return b"".join(pieces), rewritten
