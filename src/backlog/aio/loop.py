"""The `Loop` seam on asyncio: waits cost no thread, and steps that may block share a few."""

import asyncio
import contextvars
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

from backlog.aio.alarms import Alarms
from backlog.seams import Poller, Process

WORKERS = 4
"""For each of the two pools."""


class AsyncioLoop:
    def __init__(self, poller: Poller) -> None:
        self._watch = getattr(poller, "watch", None)  # without it, a wait lasts its whole interval
        self._alarms = Alarms()
        self._pools = _pools()
        self._pid = os.getpid()

    async def wait(self, process: Process | None, interval_ms: int) -> None:
        loop = asyncio.get_running_loop()
        woken = loop.create_future()
        with ExitStack() as watching:
            if process is not None and self._watch is not None:
                with suppress(OSError):  # out of descriptors: the alarm still ends the wait
                    descriptor = watching.enter_context(self._watch(process))
                    loop.add_reader(descriptor, _wake, woken)
                    watching.callback(loop.remove_reader, descriptor)
            self._alarms.set(interval_ms, partial(_wake_from_thread, woken))
            await woken

    async def call(self, step: Callable[[], object], urgent: bool) -> None:
        if os.getpid() != self._pid:  # a fork has none of the threads, and the step only refuses (R6)
            step()
            return
        job = self._pools[urgent].submit(contextvars.copy_context().run, step)
        cancelled = None
        while True:
            woken = asyncio.get_running_loop().create_future()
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
        self._pools = _pools()  # a pool starts threads when it is used, and ends them when it is dropped


def _pools() -> list[ThreadPoolExecutor]:
    return [ThreadPoolExecutor(WORKERS, name) for name in ("backlog-step", "backlog-urgent")]


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)


def _wake_from_thread(woken: asyncio.Future[None], *_: object) -> None:
    if not woken.done():
        with suppress(RuntimeError):  # the loop has closed
            woken.get_loop().call_soon_threadsafe(_wake, woken)
