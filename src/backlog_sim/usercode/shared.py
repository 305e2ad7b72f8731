"""What actors share, as the search sees it, and how they wait for it to change.

We cannot look inside people's objects. So all of those together are one `Shared`, which every stretch of
their code is taken to write, and whose state is the whole history of those stretches. Every order of them is
tried. The search saves only on steps in which none of their code runs.
"""

import math
from collections.abc import Callable

from backlog_sim.engine.registry import OBSERVES, WRITES
from backlog_sim.engine.scheduler import Kernel
from backlog_sim.engine.tasks import Actor


class Shared:
    __slots__ = ("_history", "_kernel", "_resource")

    def __init__(self, kernel: Kernel, name: str) -> None:
        self._kernel = kernel
        self._resource = ("shared", name)
        self._history = 0

    def read(self) -> None:
        kernel = self._kernel
        if kernel.tracking:
            kernel.touch(self._resource, OBSERVES)
            kernel.remember((self._history, kernel.now_ms))

    def write(self) -> None:
        """The writer remembers the new history, which puts it in the fingerprint."""
        kernel = self._kernel
        if kernel.tracking:
            actor = kernel.actor
            kernel.touch(self._resource, WRITES)
            actor.seen = self._history = kernel.registry.codes[self._history, actor.seen, kernel.now_ms]


class Gate:
    """An actor that waits here can be chosen only while it could go on, so no step is spent on blocking."""

    __slots__ = ("_kernel", "_waiting", "_what")

    def __init__(self, kernel: Kernel, what: Callable[[], str]) -> None:
        self._kernel = kernel
        self._what = what
        self._waiting: dict[Actor, Callable[[], object]] = {}

    def wait(self, is_open: Callable[[], object], timeout_ms: int | None = None) -> bool:
        """A scheduling point. False if the time ran out."""
        kernel = self._kernel
        actor = kernel.actor
        timer = 0
        if timeout_ms != 0:
            self._waiting[actor] = is_open
        if timeout_ms:
            timer = kernel.after(timeout_ms, lambda: self._expire(actor))
        if timeout_ms == 0 or is_open():
            kernel.point()
        else:
            kernel.block(self._what())
        self._waiting.pop(actor, None)
        if timer:
            kernel.cancel(timer)
        return bool(is_open())

    def changed(self) -> None:
        kernel = self._kernel
        for actor, is_open in self._waiting.items():
            if is_open():
                kernel.ready |= actor.bit
            else:
                kernel.ready &= ~actor.bit
                actor.waits_for = self._what()

    def _expire(self, actor: Actor) -> None:
        del self._waiting[actor]
        self._kernel.wake(actor)


def ms_of(seconds: float | None) -> int | None:
    """Rounded up, so that a loop which waits for what is left of a deadline gets there."""
    if seconds is None:
        return None
    return max(1, math.ceil(seconds * 1000 - 0.001)) if seconds > 0 else 0
