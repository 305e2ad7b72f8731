"""`queue.Queue`, for actors. It raises the standard library's own exceptions."""

import queue
from collections import deque
from collections.abc import Callable
from typing import Generic, NoReturn, TypeVar

from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.shared import Shared, ms_of

T = TypeVar("T")
_SHUT_DOWN: type[Exception] = getattr(queue, "ShutDown", RuntimeError)  # new in Python 3.13


class Queue(Generic[T]):
    def __init__(self, execution: UserExecution, name: str, maxsize: int) -> None:
        self.name = name
        self.maxsize = maxsize
        self._execution = execution
        self._shared = Shared(execution.scheduler, name)
        self._gate = Gate(execution.scheduler)
        self._items: deque[T] = deque()
        self._unfinished = 0
        self._shut = False

    def put(self, item: T, block: bool = True, timeout: float | None = None) -> None:
        timeout_ms = _ms_of(block, timeout) if self.maxsize > 0 else None
        if not self._begin(f"room in {self.name}", lambda: self._shut or not self._is_full(), timeout_ms):
            self._refuse("full", queue.Full())
        if self._shut:
            self._refuse("shut down", _SHUT_DOWN())
        self._items.append(item)
        self._unfinished += 1
        self._changed(f"puts an item in {self.name}")

    def get(self, block: bool = True, timeout: float | None = None) -> T:
        if not self._begin(
            f"an item in {self.name}", lambda: self._shut or self._items, _ms_of(block, timeout)
        ):
            self._refuse("empty", queue.Empty())
        if not self._items:
            self._refuse("shut down", _SHUT_DOWN())
        item = self._items.popleft()
        self._changed(f"gets an item from {self.name}")
        return item

    def put_nowait(self, item: T) -> None:
        self.put(item, block=False)

    def get_nowait(self) -> T:
        return self.get(block=False)

    def task_done(self) -> None:
        self._look()
        if not self._unfinished:
            self._refuse("without tasks", ValueError("task_done() called too many times"))
        self._unfinished -= 1
        self._changed(f"finishes a task of {self.name}")

    def join(self) -> None:
        self._begin(f"the tasks of {self.name} to be done", lambda: not self._unfinished, None)
        self._end(f"joins {self.name}")

    def shutdown(self, immediate: bool = False) -> None:
        self._look()
        self._shut = True
        if immediate:
            self._unfinished = max(0, self._unfinished - len(self._items))
            self._items.clear()
        self._changed(f"shuts {self.name} down")

    def qsize(self) -> int:
        self._look()
        size = len(self._items)
        self._end(f"finds {size} in {self.name}")
        return size

    def empty(self) -> bool:
        return not self.qsize()

    def full(self) -> bool:
        size = self.qsize()
        return 0 < self.maxsize <= size

    def _is_full(self) -> bool:
        return 0 < self.maxsize <= len(self._items)

    def _look(self) -> None:
        self._execution.enter()
        self._execution.scheduler.point()
        self._shared.read()

    def _begin(self, what: str, is_open: Callable[[], object], timeout_ms: int | None) -> bool:
        self._execution.enter()
        self._shared.read()  # whether the actor can be chosen depends on it
        opened = self._gate.wait(Wait(is_open, what, timeout_ms))
        self._shared.read()
        return opened

    def _changed(self, text: str) -> None:
        self._shared.write()
        self._gate.changed()
        self._end(text)

    def _end(self, text: str) -> None:
        self._execution.note(text)
        self._execution.leave()

    def _refuse(self, state: str, error: Exception) -> NoReturn:
        self._end(f"finds {self.name} {state}")
        raise error


def _ms_of(block: bool, timeout: float | None) -> int | None:
    if block and timeout is not None and timeout < 0:
        raise ValueError("'timeout' must be a non-negative number")
    return ms_of(timeout) if block else 0
