"""Timers on a clock that freezegun leaves alone. The loop's own never fire while time is frozen."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable

IDLE_S = 0.25


def _now_s() -> float:
    return time.clock_gettime(time.CLOCK_MONOTONIC)


class Alarms:
    """Calls back at given times. One thread serves all the alarms, and ends soon after the last."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._ringing = False

    def set(self, delay_ms: int, ring: Callable[[], object]) -> None:
        due_s = _now_s() + delay_ms / 1000
        # Taken as a `Mutex` is, since Ctrl-C could leave it held in `with`. It is not one, which green
        # threads would all own at once.
        [_] = map(self._changed.acquire, [True])
        try:
            if not self._ringing:
                threading.Thread(target=self._ring_all, name="backlog-alarms", daemon=True).start()
                self._ringing = True
            if not self._due or due_s < self._due[0][0]:
                # Before the push, and to all: Ctrl-C can skip a notice, or leave a woken waiter listed.
                self._changed.notify_all()
            heapq.heappush(self._due, (due_s, next(self._order), ring))
        finally:
            self._changed.release()

    def _ring_all(self) -> None:
        while ring := self._await_next():
            ring()

    def _await_next(self) -> Callable[[], object] | None:
        with self._changed:
            while self._due or self._changed.wait(IDLE_S) or self._due:
                left_s = self._due[0][0] - _now_s()
                if left_s <= 0:
                    return heapq.heappop(self._due)[2]
                self._changed.wait(left_s)
            self._ringing = False
            return None
