"""Driving a call's waits from a coroutine. All that it needs of an event loop is the `Loop` seam."""

from collections.abc import Callable
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

from backlog.seams import Process
from backlog.waits import ENTERED, Wait, Waits

T = TypeVar("T")


class Waiter(Protocol):
    async def wait(self, process: Process | None, interval_ms: int) -> None:
        """As `Poller.wait`. A cancellation raises at once."""

    def close(self) -> None:
        """Lets go of whatever it has kept from one wait to the next."""


class Loop(Protocol):
    def waiter(self) -> Waiter:
        """A new waiter, for the waits of one call."""

    async def call(self, step: Callable[[], object], urgent: bool) -> None:
        """Takes a step that may block, and raises what it raises.

        A cancellation is raised before the step starts or after it has finished, never during it. An urgent
        step is always taken, and does not queue behind those that are not.
        """

    def close(self) -> None:
        """Lets go of idle threads. Calls that are still in flight go on using the seam."""


def at_once(call: Callable[[], T]) -> Waits[T]:
    """A call that blocks but never waits, in the shape of those that do."""
    yield from ()
    return call()


class Driver(Generic[T]):
    """One call. If its caller is cancelled when the result already exists, `undo` gets that result."""

    def __init__(self, loop: Loop, waits: Waits[T], undo: Callable[[T], object] = lambda _: None) -> None:
        self._loop = loop
        self._waits = waits
        self._undo = undo
        self._wait: Wait = ENTERED
        self._result: list[T] = []
        self._to_unwind = False

    async def drive(self, *, enters: bool = False, urgent: bool = False) -> T:
        """`enters` says that the first step ends at `ENTERED`, and so is taken here."""
        waiter = self._loop.waiter()
        try:
            if enters:
                self._step()
            while not self._result:
                if self._wait is not ENTERED:
                    await waiter.wait(*self._wait)
                await self._loop.call(self._step, urgent)
        except GeneratorExit:  # the coroutine was dropped, and may not await again
            with suppress(ValueError):  # a step is still running; the waits close when it drops them
                self._unwind()
            raise
        except BaseException:
            if self._to_unwind:
                await self._loop.call(self._unwind, True)
            raise
        finally:
            waiter.close()
        return self._result[0]

    def _step(self) -> None:
        self._to_unwind = False  # waits that raise have cleaned up after themselves
        try:
            self._wait = next(self._waits)
        except StopIteration as done:
            self._result.append(done.value)
        self._to_unwind = True

    def _unwind(self) -> None:
        self._waits.close()
        if self._result:
            self._undo(self._result.pop())
