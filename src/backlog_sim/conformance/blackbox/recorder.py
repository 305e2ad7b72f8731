"""Records the history of one attempt, and formats it for a report."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from backlog_sim.conformance.history import forms
from backlog_sim.conformance.history.read import History, HistoryEntry, read_objects
from backlog_sim.conformance.protocol.messages import Hello
from backlog_sim.scenario.errors import printable
from backlog_sim.scenario.types import Place
from backlog_sim.spec.describe import describe_answer, describe_request, quote

_SHOWN = 30


class Recorder:
    def __init__(self, hello: Hello) -> None:
        header = {"format": forms.FORMAT, "version": forms.VERSION, "profile": hello.profile, "watched": True}
        self.lines: list[dict[str, Any]] = [header]
        self.places: list[Place | None] = [None]
        """For each line, the latest step of the scenario that it has to do with."""
        self._start_s = time.monotonic()

    @property
    def ms(self) -> float:
        return (time.monotonic() - self._start_s) * 1000

    def add(self, event: str, place: Place | None = None, **fields: object) -> dict[str, Any]:
        """The line may be amended, or withdrawn, until the next one is added."""
        self.lines.append({"event": event, "ms": self.ms, **fields})
        self.places.append(place or self.places[-1])
        return self.lines[-1]

    def withdraw(self) -> None:
        del self.lines[-1], self.places[-1]

    def history(self) -> History:
        return read_objects(enumerate([*self.lines, {"event": "end"}], 1))


def timeline(history: History, last_line: int | None = None) -> list[str]:
    entries = [e for e in history.entries if last_line is None or e.line <= last_line]
    telling = [e for e in entries if e.kind != "alive" or e is entries[-1]]
    rows = [printable(f"  {e.line:>3} {e.ms or 0:>7.1f} ms  {text}") for e, text in _folded(telling)]
    skipped = [f"  ({len(rows) - _SHOWN:,} earlier lines)"] * (len(rows) > _SHOWN)
    return ["What was seen, by line of the history:", *skipped, *rows[-_SHOWN:]]


def _folded(entries: Sequence[HistoryEntry]) -> Iterator[tuple[HistoryEntry, str]]:
    """Of a call that goes alike time after time, as with `until`, all but the first and last are one row."""
    calls = [[(e, _describe(e)) for e in lines] for _, lines in groupby(entries, lambda e: e.origin.name)]
    for _, alike in groupby(calls, lambda rows: [row[1] for row in rows]):
        run = list(alike)
        if len(run) > 3:
            run[1:-1] = [[(run[1][0][0], f"… the same {len(run) - 2:,} more times")]]
        yield from [row for rows in run for row in rows]


def _describe(entry: HistoryEntry) -> str:
    request, data = entry.origin.request, entry.data
    call, command = describe_request(request, request.what), request.what
    match entry.kind:
        case "call" if request.verb in ("run", "exec"):
            return f"{call} for {request.owner} in {request.scope}"
        case "call":
            return call
        case "return":
            return f"{call} returns {describe_answer(data)}"
        case "write":
            return f"{command} writes {data.stream} {quote(data.data)}"
        case "chunk":
            return f"the sink gets {data.stream} {quote(data.data)} of {command}"
        case "exiting":
            how = "be killed by the system" if data.signalled else f"exit {data.exit_code}"
            return f"{command} may now {how}"
        case "alive":
            return f"{data.descendant or command} answers a ping"
        case "spawning":
            return f"{command} is held inside its spawn"
        case "refused":
            return f"the system will refuse the {data.seam} of {command}"
    return f"{command} " + ("has ended" if entry.kind == "ended" else "truncates its output")
