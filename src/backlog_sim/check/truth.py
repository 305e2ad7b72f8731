"""Keeps the facts that several invariants share: who is in which call, and what each process did."""

from backlog_sim.check.facts import Facts, broken
from backlog_sim.events import Event, Request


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
    elif kind == "write":
        facts.put(("wrote", job), (*(facts.get("wrote", job) or ()), data))
    elif kind == "limit":
        facts.put(("over limit", job), True)
    elif kind == "exit":
        if data.root:
            facts.put(("ended", job), (data.ending, len(facts.get("wrote", job) or ())))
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


def contents(writes: tuple[tuple[str, bytes | None], ...], stream: str) -> tuple[bytes, bool]:
    """What the writes leave in one stream's file, and whether it was ever truncated."""
    pieces: list[bytes] = []
    rewritten = False
    for to, data in writes:
        if to == stream and data is None:
            pieces, rewritten = [], True
        elif to == stream and data:
            pieces.append(data)
    return b"".join(pieces), rewritten
