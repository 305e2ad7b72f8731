"""What actors share, as the search sees it, and how they wait for it to change.

We cannot look inside people's objects. So all of those together are one `Shared`, which every stretch of
their code is taken to write, and whose state is the whole history of those stretches. Every order of them is
tried. The search saves only on steps in which none of their code runs.
"""

import math
from collections.abc import Callable

from backlog_sim.engine.registry import OBSERVES, WRITES
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Actor


class Shared:
    __slots__ = ("_history", "_resource", "_scheduler")

    def __init__(self, scheduler: Scheduler, name: str) -> None:
        self._scheduler = scheduler
        self._resource = ("shared", name)
        self._history = 0

    def read(self) -> None:
        scheduler = self._scheduler
        if scheduler.tracking:
            scheduler.touch(self._resource, OBSERVES)
            scheduler.remember((self._history, scheduler.now_ms))

    def write(self) -> None:
        """The writer remembers the new history, which puts it in the fingerprint."""
        scheduler = self._scheduler
        if scheduler.tracking:
            actor = scheduler.actor
            scheduler.touch(self._resource, WRITES)
            actor.seen = self._history = scheduler.registry.codes[self._history, actor.seen, scheduler.now_ms]


class Gate:
    """An actor that waits here can be chosen only while it could go on, so no step is spent on blocking."""

    __slots__ = ("_scheduler", "_waiting", "_what")

    def __init__(self, scheduler: Scheduler, what: Callable[[], str]) -> None:
        self._scheduler = scheduler
        self._what = what
        self._waiting: dict[Actor, Callable[[], object]] = {}

    def wait(self, is_open: Callable[[], object], timeout_ms: int | None = None) -> bool:
        """A scheduling point. False if the time ran out."""
        scheduler = self._scheduler
        actor = scheduler.actor
        timer = 0
        if timeout_ms != 0:
            self._waiting[actor] = is_open
        if timeout_ms:
            timer = scheduler.after(timeout_ms, lambda: self._expire(actor))
        if timeout_ms == 0 or is_open():
            scheduler.point()
        else:
            scheduler.block(self._what())
        self._waiting.pop(actor, None)
        if timer:
            scheduler.cancel(timer)
        return bool(is_open())

    def changed(self) -> None:
        scheduler = self._scheduler
        for actor, is_open in self._waiting.items():
            if is_open():
                scheduler.ready |= actor.bit
            else:
                scheduler.ready &= ~actor.bit
                actor.waits_for = self._what()

    def _expire(self, actor: Actor) -> None:
        del self._waiting[actor]
        self._scheduler.wake(actor)


def ms_of(seconds: float | None) -> int | None:
    """Rounded up, so that a loop which waits for what is left of a deadline gets there."""
    if seconds is None:
        return None
    return max(1, math.ceil(seconds * 1000 - 0.001)) if seconds > 0 else 0
