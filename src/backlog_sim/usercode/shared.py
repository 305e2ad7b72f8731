"""What actors share, as the search sees it.

We cannot look inside users' objects. So all of those together are one `Shared`, which every stretch of
their code is taken to write, and whose state is the whole history of those stretches. Every order of them is
tried. The search saves only on steps in which none of their code runs.
"""

import math

from backlog_sim.engine.registry import OBSERVES, WRITES
from backlog_sim.engine.scheduler import Scheduler


class Shared:
    __slots__ = ("_history", "_resource", "_scheduler")

    def __init__(self, scheduler: Scheduler, name: str) -> None:
        self._scheduler = scheduler
        self._resource = ("shared", name)
        self._history = 0

    def read(self) -> None:
        scheduler = self._scheduler
        if scheduler.state.tracking:
            scheduler.state.touch(self._resource, OBSERVES)
            scheduler.state.remember((self._history, scheduler.clock.now_ms))

    def write(self) -> None:
        """The writer remembers the new history, which puts it in the fingerprint."""
        scheduler = self._scheduler
        if scheduler.state.tracking:
            actor = scheduler.actor
            scheduler.state.touch(self._resource, WRITES)
            actor.seen = self._history = scheduler.state.codes[
                self._history, actor.seen, scheduler.clock.now_ms
            ]


def ms_of(seconds: float | None) -> int | None:
    """Rounded up, so that a loop which waits for what is left of a deadline gets there."""
    if seconds is None:
        return None
    return max(1, math.ceil(seconds * 1000 - 0.001)) if seconds > 0 else 0
