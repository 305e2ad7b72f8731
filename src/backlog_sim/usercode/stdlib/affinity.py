"""Keeps the threads of a search on one CPU. Only one runs at a time, so a switch then wakes no other CPU."""

import ctypes
import os
import sys
from contextlib import suppress

PERIOD, UNPINNED = 400, 20
"""In executions. For the first few of each period they may move, so that searches side by side spread out."""


class Affinity:
    """New threads take both settings over from the one that starts them."""

    def __init__(self) -> None:
        self.allowed: set[int] | None = None
        """The CPUs that it had, while it is pinned."""
        self._policy: int | None = None

    def before_execution(self, number: int) -> None:
        if number % PERIOD == UNPINNED and sys.platform == "linux":
            with suppress(OSError):
                self.allowed = os.sched_getaffinity(0)
                os.sched_setaffinity(0, [ctypes.CDLL(None).sched_getcpu()])
                if os.sched_getscheduler(0) == os.SCHED_OTHER:
                    # A woken thread would otherwise preempt its waker, only to wait for the GIL.
                    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                    self._policy = os.SCHED_OTHER
        elif not number % PERIOD:
            self.restore()

    def restore(self) -> None:
        if self._policy is not None:
            os.sched_setscheduler(0, self._policy, os.sched_param(0))
        if self.allowed is not None:
            os.sched_setaffinity(0, self.allowed)
        self.allowed = self._policy = None
