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
from backlog_sim.engine.registry import OBSERVES, WRITES
from backlog_sim.engine.tasks import Interrupted
from backlog_sim.harness.seams import FakeSeams


class Cancelled(CancelledError, Interrupted):
    """A simulated cancellation."""


def awaited(table: Backlog, seams: FakeSeams, name: str) -> tuple[Any, Callable[..., Any]]:
    """Stand-ins for the table and for `ExecTool`, which make each call through the asyncio form."""
    front = AwaitedTable(table, seams, name)

    def tool(_: Backlog, owner: str, scope: str) -> Awaited:
        return Awaited(AsyncExecTool(front.table, owner, scope), front.finish)

    return Awaited(front.table, front.finish), tool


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


class AwaitedTable:
    """An `AsyncBacklog`, whose calls and whose tools' calls are made by `finish`."""

    def __init__(self, table: Backlog, seams: FakeSeams, name: str) -> None:
        self.table = AsyncBacklog._over(table, FakeLoop(seams))
        self._scheduler = seams.scheduler
        self._cell = "undelivered", name
        self._tracking = seams.scheduler.state.tracking and seams.machine.cancels_steps
        self._releases = 0

    def finish(self, call: "CoroutineType[Any, Any, Any]") -> Any:
        if self._tracking:
            # A release cuts off the shelves of the calls in flight, so each remembers when it began.
            self._releases += call.__name__ in ("release", "close")
            self._scheduler.state.remember(self._releases)
            self._note_shelves()
        try:
            call.send(None)
        except StopIteration as done:
            return done.value
        finally:
            if self._tracking and not self._scheduler.verdict.over:
                self._note_shelves()
        raise RuntimeError(f"{call.__qualname__} awaited something other than its loop seam")

    def _note_shelves(self) -> None:
        """Results that wait for a cancelled task are state that the table's own fingerprint lacks."""
        scheduler, shelves = self._scheduler, self.table._undelivered._stocked
        rows = frozenset([(owner, row) for owner, shelf in shelves.items() for row in shelf.rows.values()])
        changed = scheduler.state.store(self._cell, (self._releases, rows))
        scheduler.state.touch(self._cell, WRITES if changed else OBSERVES)


class Awaited:
    """Makes an object's coroutine methods look like blocking ones."""

    def __init__(self, target: object, finish: Callable[[Any], Any]) -> None:
        self.target = target
        self._finish = finish

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.target, name)
        if name.startswith("_"):
            return found
        return lambda *args, **options: self._finish(found(*args, **options))
