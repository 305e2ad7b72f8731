"""Keeps the threads of a search on one CPU. Only one runs at a time, so a switch then wakes no other CPU."""

import ctypes
import os
import sys
from contextlib import suppress

from backlog_sim.engine.pool import ThreadPool

PERIOD, UNPINNED = 400, 10
"""In executions. For the last few of each period they may move, so that searches side by side spread out."""
_libc = ctypes.CDLL(None)


class Affinity:
    """New threads take both settings over from the one that starts them."""

    def __init__(self, pool: ThreadPool) -> None:
        self.allowed: set[int] | None = None
        """The CPUs that it had, while it is pinned."""
        self._pool = pool
        self._policy: int | None = None

    def before_execution(self, number: int) -> None:
        """The first is never pinned: what it imports may count the CPUs, and start threads for good."""
        if number % PERIOD == 1 and sys.platform == "linux":
            with suppress(OSError):
                self.allowed = os.sched_getaffinity(0)
                if os.sched_getscheduler(0) == os.SCHED_OTHER:
                    self._policy = os.SCHED_OTHER
                # A woken thread would otherwise preempt its waker, only to wait for the GIL.
                self._set({_libc.sched_getcpu()}, os.SCHED_BATCH)
        elif number % PERIOD == PERIOD - UNPINNED:
            self.restore()

    def restore(self) -> None:
        if self.allowed is not None:
            with suppress(OSError):
                self._set(self.allowed, os.SCHED_OTHER)
        self.allowed = self._policy = None

    def _set(self, cpus: set[int], policy: int) -> None:
        for thread in (0, *[each.native_id for each in self._pool.threads]):
            os.sched_setaffinity(thread, cpus)
            if self._policy is not None:
                os.sched_setscheduler(thread, policy, os.sched_param(0))
