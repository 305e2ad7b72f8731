"""The `Loop` seam on asyncio: waits cost no thread, and steps that may block share a few."""

import asyncio
import contextvars
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial

from backlog.aio.alarms import Alarms
from backlog.seams import Poller, Process

WORKERS = 4
"""The most threads in each of the two pools."""


class AsyncioWaiter:
    """Goes on watching a process from one wait to the next: starting afresh costs as much as a poll."""

    def __init__(
        self, watch: Callable[[Process], AbstractContextManager[int]] | None, alarms: Alarms
    ) -> None:
        self._watch = watch
        self._alarms = alarms
        self._watched: Process | None = None
        self._watching = ExitStack()

    async def wait(self, process: Process | None, interval_ms: int) -> None:
        loop = asyncio.get_running_loop()
        self._woken = woken = loop.create_future()
        if process is not self._watched:
            self.close()
            if process is not None and self._watch is not None:
                with suppress(OSError):  # out of descriptors: the alarm still ends the wait
                    descriptor = self._watching.enter_context(self._watch(process))
                    loop.add_reader(descriptor, self._ended)
                    self._watching.callback(loop.remove_reader, descriptor)
                    self._watched = process
        self._alarms.set(interval_ms, partial(_wake_from_thread, woken))
        await woken

    def close(self) -> None:
        self._watched = None
        self._watching.close()

    def _ended(self) -> None:
        """If this falls between two waits, the second watches anew, and so hears of it at once."""
        self.close()
        _wake(self._woken)


class AsyncioLoop:
    def __init__(self, poller: Poller) -> None:
        self._watch = getattr(poller, "watch", None)  # without it, a wait lasts its whole interval
        self._alarms = Alarms()
        self._pools = self._new_pools()
        self._pid = os.getpid()

    def waiter(self) -> AsyncioWaiter:
        return AsyncioWaiter(self._watch, self._alarms)

    async def call(self, step: Callable[[], object], urgent: bool) -> None:
        if os.getpid() != self._pid:  # a fork has none of the threads, and the step only refuses (R6)
            step()
            return
        job = self._pools[urgent].submit(contextvars.copy_context().run, step)
        cancelled = None
        while True:
            woken = self._new_future()
            job.add_done_callback(partial(_wake_from_thread, woken))
            try:
                await woken
                break
            except asyncio.CancelledError as error:
                cancelled = error
                if job.done() or (not urgent and job.cancel()):
                    break
        if cancelled is not None:
            raise cancelled
        job.result()

    def close(self) -> None:
        # A pool starts threads when it is used, and ends them when it is dropped.
        self._pools = self._new_pools()

    def _new_pools(self) -> list[ThreadPoolExecutor]:
        return [self._new_pool(WORKERS, name) for name in ("backlog-step", "backlog-urgent")]

    # The simulator replaces these two.

    def _new_pool(self, workers: int, name: str) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(workers, name)

    def _new_future(self) -> asyncio.Future[None]:
        return asyncio.get_running_loop().create_future()


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)


def _wake_from_thread(woken: asyncio.Future[None], *_: object) -> None:
    if not woken.done():
        with suppress(RuntimeError):  # the loop has closed
            woken.get_loop().call_soon_threadsafe(_wake, woken)
