"""What the checks of a history share: a mismatch, and what its lines say of commands."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backlog_sim.conformance.history.read import HistoryEntry, Origin
from backlog_sim.spec.describe import describe_request, quote
from backlog_sim.spec.events import Request, Row
from backlog_sim.spec.model import machine


class Mismatch(NamedTuple):
    line: int
    rule: str
    message: str
    allowed: tuple[str, ...] = ()


def title(origin: Origin) -> str:
    return f"`{describe_request(origin.request, quote(origin.request.what))}` (line {origin.line})"


def rows_of(entry: HistoryEntry) -> Sequence[Row]:
    """The verdict and the results that a `return` line delivers. Any other line has none."""
    answers = entry.data if type(entry.data) is tuple else [entry.data]
    return [answer for answer in answers if isinstance(answer, Row)]


def commands_by_id(entries: Sequence[HistoryEntry]) -> dict[int | None, Origin]:
    return {
        row.id: entry.origin
        for entry in entries
        if entry.origin.request.verb in ("run", "exec")
        for row in rows_of(entry)[:1]
        if row.id is not None
    }


def deliveries(entries: Sequence[HistoryEntry]) -> Iterator[tuple[HistoryEntry, Row, Origin | None]]:
    """Each verdict and result, with its `return` and the call that started its command, if that is known."""
    commands = commands_by_id(entries)
    for entry in entries:
        request = entry.origin.request
        for index, row in enumerate(rows_of(entry)):
            own = index == 0 and request.verb in ("run", "exec")
            yield entry, row, entry.origin if own else commands.get(row.id or request.id)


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
