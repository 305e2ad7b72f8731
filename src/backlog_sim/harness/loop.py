"""The asyncio form on the simulated machine. An actor stands for a task and the threads that take its steps.

No coroutine ever suspends: where an event loop would run something else, the actor's greenlet yields.

It serves scenarios with `asyncio: true`. They cancel a task at a named seam call, are judged by the rules,
and are searched to the end, which takes a fingerprint of all state. The real loop and its pools have none,
so `stdlib=True` can only sample them: see tests/backlog/explored.
"""

from asyncio import CancelledError
from collections.abc import Callable
from types import CoroutineType
from typing import Any

from backlog import Backlog
from backlog.aio import AsyncBacklog, AsyncExecTool
from backlog.seams import Process
from backlog_sim.engine.tasks import Interrupted
from backlog_sim.harness.seams import FakeSeams


class Cancelled(CancelledError, Interrupted):
    """A simulated cancellation."""


def awaited(table: Backlog, seams: FakeSeams) -> tuple[Any, Callable[..., Any]]:
    """Stand-ins for the table and for `ExecTool`, which make each call through the asyncio form."""
    seams.machine.asyncio = True
    front = AsyncBacklog._over(table, FakeLoop(seams))
    return Awaited(front), lambda _, owner, scope: Awaited(AsyncExecTool(front, owner, scope))


class FakeLoop:
    """The `Loop` seam. An `interrupt` fault cancels the task."""

    def __init__(self, seams: FakeSeams) -> None:
        self._seams = seams
        self._machine = seams.machine

    def waiter(self) -> "FakeLoop":
        return self

    async def wait(self, process: Process | None, interval_ms: int) -> None:
        try:
            self._seams.wait(process, interval_ms)
        except Interrupted:
            raise Cancelled from None

    async def call(self, step: Callable[[], object], urgent: bool) -> None:
        if not urgent:
            self._raise_if_cancelled()
        step()
        self._raise_if_cancelled()

    def close(self) -> None:
        """It has no threads and no descriptors to let go of."""

    def _raise_if_cancelled(self) -> None:
        call = self._machine.call
        if call.cancelled:
            call.cancelled = False
            self._machine.report("interrupt", data="after a step")
            raise Cancelled


class Awaited:
    """Makes an object's coroutine methods look like blocking ones."""

    def __init__(self, target: object) -> None:
        self.target = target

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.target, name)
        if name.startswith("_"):
            return found
        return lambda *args, **options: _finish(found(*args, **options))


def _finish(call: "CoroutineType[Any, Any, Any]") -> Any:
    try:
        call.send(None)
    except StopIteration as done:
        return done.value
    raise RuntimeError(f"{call.__qualname__} awaited something other than its loop seam")
