"""The entries of an execution's log, and the observer that judges them.

The engine logs `turn` (its data says whether another task could have run), `time` (the new time in ms) and
`note`. Any other kind belongs to the program: the engine only compares it with the same run's before.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

from backlog_sim.engine.failure import Failure


class Event(NamedTuple):
    kind: str
    who: str
    job: str = ""
    """What it is about."""
    data: Any = None
    refused: bool = False
    locked: bool = False
    """Whether `who` held a lock."""


class Finding(NamedTuple):
    """What an observer makes of one event, given the facts that it has gathered so far."""

    event: Event
    """The first such event seen, so that logs share it."""
    code: int
    """The fingerprint of the facts afterwards."""
    writes: dict[Hashable, Any]
    footprint: tuple[int, ...]
    failure: Failure | None


class Observer:
    """Judges each event that a program emits. This one accepts them all."""

    def __init__(self) -> None:
        self.memo: dict[tuple[int, Event], Finding] = {}
        """Findings by the fingerprint of the facts and the event. The scheduler looks here first."""

    def judge(self, known: dict[Hashable, Any], code: int, event: Event) -> Finding:
        """`known` holds the facts, and `code` is their fingerprint."""
        return Finding(event, code, {}, (), None)

    def describe(self, event: Event) -> str:
        return str(event.data) if event.kind == "note" else f"{event.kind} {event.data}"
