"""Holding the table: the lock, poisoning (R3), re-entry (R4) and forks (R6)."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from backlog.errors import BacklogError, unusable
from backlog.seams import Lock

T = TypeVar("T")
Args = TypeVarTuple("Args")


class Guard:
    def __init__(self, lock: Lock) -> None:
        self.lock = lock
        self.poisoned = False
        self._pid = os.getpid()
        self._queued: deque[Callable[[], object]] = deque()

    @property
    def inherited(self) -> bool:
        """Whether this is a forked child's copy, whose lock may be held by a thread that is not here."""
        return os.getpid() != self._pid

    def apply(self, transition: Callable[[*Args], T], *args: *Args, even_poisoned: bool = False) -> T:
        """Makes one transition with the table held."""
        if self.inherited:
            raise unusable("it belongs to the process that this one was forked from", "Make a new Backlog.")
        if self.lock.held_by_caller():
            raise unusable(
                "this thread already holds it",
                "From a finalizer or a signal handler, call only release, halt or close.",
            )
        own = None
        try:
            with self.lock:
                if self.poisoned and not even_poisoned:
                    raise _poisoned()
                try:
                    return transition(*args)
                except Exception as error:
                    self.poisoned = True
                    raise _poisoned() from error
                finally:
                    if self._queued:  # taken before the unlock, or another thread's call might do the waiting
                        own, self._queued = self._queued, deque()
        finally:
            if own:
                _run(own)
            if self._queued:  # from the very moment of the unlock
                _run(self._queued)

    def defer(self, call: Callable[[*Args], object], *args: *Args) -> bool:
        """Queues the call for the unlock if it interrupted its own thread's transition."""
        if self.inherited or not self.lock.held_by_caller():
            return False
        self._queued.append(lambda: call(*args))
        return True


def _run(queued: deque[Callable[[], object]]) -> None:
    while queued:
        # Another thread may have emptied the queue, and a queued call has nobody to raise to.
        with suppress(IndexError, BacklogError):
            queued.popleft()()


def _poisoned() -> BacklogError:
    return unusable("an error escaped while it was held", "Close this Backlog and make a new one.")
