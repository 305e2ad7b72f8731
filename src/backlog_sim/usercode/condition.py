"""`threading.Condition`, for actors."""

from collections.abc import Callable
from typing import TypeVar

from backlog_sim.engine.tasks import Actor
from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.lock import Lock
from backlog_sim.usercode.shared import ms_of

T = TypeVar("T")


class Condition:
    def __init__(self, execution: UserExecution, name: str, lock: Lock) -> None:
        self.name = name
        self.acquire = lock.acquire
        self.release = lock.release
        self.locked = lock.locked
        self._execution = execution
        self._lock = lock
        self._gate = Gate(execution.scheduler)
        self._waiters: list[Actor] = []

    def __enter__(self) -> bool:
        return self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def wait(self, timeout: float | None = None) -> bool:
        return self._wait(ms_of(timeout))

    def wait_for(self, predicate: Callable[[], T], timeout: float | None = None) -> T:
        scheduler, left_ms = self._execution.scheduler, ms_of(timeout)
        while not (result := predicate()):
            before_ms = scheduler.clock.now_ms
            self._wait(left_ms)
            if left_ms is not None and (left_ms := left_ms - (scheduler.clock.now_ms - before_ms)) <= 0:
                return predicate()
        return result

    def notify(self, n: int = 1) -> None:
        self._holder("notify")
        del self._waiters[: max(n, 0)]
        self._gate.changed()
        self._execution.note(f"notifies {self.name}")

    def notify_all(self) -> None:
        self.notify(len(self._waiters))

    def _wait(self, timeout_ms: int | None) -> bool:
        execution, actor = self._execution, self._holder("wait")
        self._waiters.append(actor)
        execution.note(f"waits on {self.name}")
        depth = self._lock._suspend()
        notified = self._gate.wait(
            Wait(lambda: actor not in self._waiters, f"{self.name} to be notified", timeout_ms)
        )
        execution.resume()
        execution.note(f"is woken by {self.name}" if notified else f"gives up on {self.name}")
        self._lock._restore(depth)
        # As with threads, one that has timed out can use up a notification until it has the lock again.
        if actor in self._waiters:
            self._waiters.remove(actor)
        return notified

    def _holder(self, verb: str) -> Actor:
        actor = self._execution.enter()
        if not self._lock._is_owned():
            raise RuntimeError(f"cannot {verb} on un-acquired lock")
        return actor
