"""What the monitor knows of one member, and the words in which the page says it."""

import signal
from dataclasses import dataclass
from typing import Literal, NamedTuple

from backlog.calls import Cause
from backlog.live.excerpt import Excerpt
from backlog.live.tail import Tail
from backlog.seams import Exit
from backlog.table import Member
from backlog.values import Ended, Ending, Lost, Signalled

Tone = Literal["command", "run", "ok", "bad", "killed"]

_SIGNALS = {each.value: each.name for each in signal.Signals}
_CAUSES: dict[Cause, str] = {
    "halted": "halted",
    "stopped": "stopped by its owner",
    "released": "released",
    "closed": "table closed",
    "abandoned": "call interrupted",
}
_LOSSES: dict[Lost, str] = {
    "unreadable": "Some of its output could not be read.",
    "rewritten": "It truncated its output, so some is lost.",
    "disk_limit": "Its output passed the disk limit, or the disk was full.",
    "still_writing": "Something that it started could still write, so its result may lack output.",
}


class Heading(NamedTuple):
    """All of a card but its output. `what`, `owner` and `scope` are not masked yet."""

    running: bool
    rank: int
    """Its place in its list, lowest first."""
    handle: str
    what: str
    owner: str
    scope: str
    started: float | None
    badge: str
    tone: Tone
    notes: tuple[str, ...]


@dataclass
class Card:
    member: Member
    """As last seen."""
    owner: str
    """Kept apart, since a released member has none."""
    tails: tuple[Tail, Tail]
    started: float | None = None
    cause: Cause | None = None
    """The first thing that set out to kill it while it ran."""
    exit: Exit | None = None
    end_order: int = 0
    """Counts up from 1 in the order in which endings were noticed."""
    lost: Lost | None = None
    collected: bool = False
    gone: bool = False
    """It has left the table."""
    last_excerpts: tuple[Excerpt | None, ...] | None = None
    """Read as its files went. Empty once they are in the tails."""
    read_at: float = 0

    @property
    def running(self) -> bool:
        return not self.gone and (self.exit is None or self.exit.survivors)

    def heading(self) -> Heading:
        id = self.member.id
        return Heading(
            self.running,
            int(id) if self.running else -self.end_order,
            str(id) if id else "",
            self.member.what,
            self.owner,
            self.member.scope,
            self.started,
            *self._badge(),
            self._notes(),
        )

    def _badge(self) -> tuple[str, Tone]:
        if self.member.kind == "run":
            return ("delegated run, halted", "killed") if self.member.stopping else ("delegated run", "run")
        if self.cause == "abandoned" and self.member.process is None:
            return "did not start", "bad"
        if self.exit and self.exit.timed_out:
            return "timed out", "killed"
        if self.cause:
            return _CAUSES[self.cause] + (
                ", still running" if self.running and not self.exit else ""
            ), "killed"
        if self.exit:
            # Any command that starts a daemon leaves a writer, so that is no failure.
            ok = self.exit.ending == Ended(0) and self.lost in (None, "still_writing")
            return ending_words(self.exit.ending), "ok" if ok else "bad"
        if self.gone:
            return "ending unknown", "bad"
        return "starting" if self.member.process is None else "running", "command"

    def _notes(self) -> tuple[str, ...]:
        if self.exit is None:
            return ()
        notes = []
        if self.cause or self.exit.timed_out:
            notes.append(f"Ending: {ending_words(self.exit.ending)}.")
        if self.running:
            notes.append("Processes that it started are still running.")
        if lost := "disk_limit" if self.exit.over_disk_limit else self.lost:
            notes.append(_LOSSES[lost])
        if not self.collected and self.member.claim == "run":
            notes.append("Its owner has not collected the result yet.")
        if not self.collected and self.member.claim == "nobody":
            notes.append("Nobody gets the result.")
        return tuple(notes)


def ending_words(ending: Ending) -> str:
    match ending:
        case Ended(code):
            return f"exit {code}"
        case Signalled():
            return (
                "signalled"
                if ending.number is None
                else _SIGNALS.get(ending.number, f"signal {ending.number}")
            )
        case unknown:
            return f"unknown: {unknown.why}"
