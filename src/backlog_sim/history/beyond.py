"""What the model leaves out: who gets which bytes, and the processes that a command has started."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backlog_sim.describe import describe_request, quote
from backlog_sim.events import Error, Request, Row
from backlog_sim.history.read import Entry, History, Origin
from backlog_sim.model import machine

Writes = list[Entry]


class Mismatch(NamedTuple):
    line: int
    rule: str
    message: str
    allowed: tuple[str, ...] = ()


def title(origin: Origin) -> str:
    return f"`{describe_request(origin.request, quote(origin.request.what))}` (line {origin.line})"


def rows_of(entry: Entry) -> Sequence[Row]:
    """Of a `return`: its verdict and the results that it delivers."""
    if isinstance(entry.data, Row):
        return [entry.data]
    return (
        entry.data if entry.origin.request.verb in ("harvest", "exec") and type(entry.data) is tuple else []
    )


def commands_by_id(entries: Sequence[Entry]) -> dict[int | None, Origin]:
    return {
        row.id: entry.origin
        for entry in entries
        if entry.kind == "return" and entry.origin.request.verb in ("run", "exec")
        for row in rows_of(entry)[:1]
        if row.id is not None
    }


def killing_rule(killer: Request, victim: Origin, id: int | None) -> str | None:
    """The rule by which that call kills that command, if it does."""
    match killer.verb:
        case "halt" if machine.covers(killer.scope, victim.request.scope or ""):
            return "H1"
        case "release" | "drop" if killer.owner == victim.request.owner:
            return "R1" if killer.verb == "release" else "R4"
        case "stop" if (killer.owner, killer.id) == (victim.request.owner, id):
            return "C2"
    return "R5" if killer.verb == "close" else None


def survivors(history: History, entries: Sequence[Entry]) -> Iterator[Mismatch]:
    """Descendants that were there before a kill, and after it (H5, H6)."""
    if history.profile == "core":
        return
    ids = {origin.name: id for id, origin in commands_by_id(entries).items()}
    spared = {e.origin.name for e in entries if e.kind == "refused" and e.data.seam == "kill"}
    first_seen: dict[tuple[str, str | None], int] = {}
    started: dict[str, int] = {}
    ended: set[str] = set()
    unchecked: dict[tuple[str, str], int] = {}
    killers: list[Entry] = []
    for entry in entries:
        name = entry.origin.name
        if entry.kind == "ended":
            ended.add(name)
        elif entry.kind == "return":
            started[name] = entry.line
            if entry.origin.request.verb in ("halt", "release", "drop", "stop", "close"):
                killers += [entry] * (not isinstance(entry.data, Error))
        elif entry.kind == "alive" and (child := entry.data.descendant) is not None and name not in spared:
            # Until its own call has returned, the kill may be that call's to send (H3).
            since = max(first_seen.setdefault((name, child), entry.line), started.get(name, entry.line))
            for killer in killers[unchecked.get((name, child), len(killers)) :]:
                if killer.origin.line > since and killing_rule(
                    killer.origin.request, entry.origin, ids.get(name)
                ):
                    message = f"{quote(child)}, a descendant of {title(entry.origin)}, outlives {title(killer.origin)}"
                    yield Mismatch(entry.line, "H6" if name in ended else "H5", message)
            unchecked[name, child] = len(killers)


def wrong_output(history: History, entries: Sequence[Entry], limit: int | None) -> Iterator[Mismatch]:
    by_id = commands_by_id(entries)
    unjudged = {
        e.origin.name
        for e in entries
        if e.kind == "truncate" or (e.kind == "refused" and e.data.seam == "read")
    }
    writes: dict[tuple[str, str], Writes] = {}
    for entry in entries:
        if entry.kind == "write":
            writes.setdefault((entry.origin.name, entry.data.stream), []).append(entry)
    whole = {key: b"".join([write.data.data for write in some]) for key, some in writes.items()}
    streamed: dict[tuple[str, str], int] = {}
    for entry in entries:
        request = entry.origin.request
        if entry.kind == "chunk":
            key, data = (entry.origin.name, entry.data.stream), entry.data.data
            offset = streamed.get(key, 0)
            streamed[key] = offset + len(data)
            if entry.data.run != request.owner:
                yield Mismatch(
                    entry.line, "O2", f"a chunk of {title(entry.origin)} is for {quote(entry.data.run)}"
                )
            elif history.watched and key[0] not in unjudged:
                written = whole.get(key, b"")
                if not (written.startswith(data, offset) if history.profile == "strict" else data in written):
                    message = f"the chunk {quote(data)} is not what comes next in the std{key[1]} of {title(entry.origin)}"
                    yield Mismatch(entry.line, "L5", message, (f"a chunk from {quote(written[offset:])}",))
        for index, row in enumerate(rows_of(entry) if entry.kind == "return" else ()):
            own = index == 0 and request.verb in ("run", "exec")
            command = entry.origin if own else by_id.get(request.id if row.id is None else row.id)
            if row.ending == "left_the_table":
                if row.stdout or row.stderr:
                    yield Mismatch(
                        entry.line,
                        "R2",
                        f"{title(entry.origin)} returns output of a command that has left the table",
                    )
            elif history.watched and command is not None and command.name not in unjudged:
                if row.ending == "running" and request.verb != "peek":
                    continue
                for stream, text in (("out", row.stdout), ("err", row.stderr)):
                    key = command.name, stream
                    least = _least(writes.get(key, []), entry, row)
                    if not _is_output(text, whole.get(key, b""), least, limit):
                        message = f"{title(entry.origin)} returns {quote(text)} as the std{stream} of {title(command)}"
                        yield Mismatch(
                            entry.line, "S1", message, (quote(whole.get(key, b"").decode(errors="replace")),)
                        )


def _least(writes: Writes, returned: Entry, row: Row) -> int:
    """How many bytes it must hold. Without an ending, only those that were written before the call."""
    before = returned.origin.line if row.ending in ("running", "wait_refused") else returned.line
    size = least = 0
    for write in writes:
        size += len(write.data.data)
        least = size if write.line < before and not write.data.maybe else least
    return least


def _is_output(text: str, whole: bytes, least: int, limit: int | None) -> bool:
    if limit is not None and len(whole) > limit:
        return True  # it may be cut (S5)
    all_of_it, must = whole.decode(errors="replace"), whole[:least].decode(errors="replace")
    if text in (all_of_it, must) or least == len(whole):
        return text in (all_of_it, must)
    cut = "\ufffd"  # what a character becomes if only its first bytes are there
    return all_of_it.startswith(text.removesuffix(cut)) and text.startswith(must.removesuffix(cut))
