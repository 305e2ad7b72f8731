"""Workers that are real threads, of which one runs at a time.

A switch costs some 20 times a greenlet's. In return each actor has its own `threading.local` values, owns
its re-entrant locks, and is seen as a thread by tracers and debuggers. The first actor runs on the thread
that started the execution, so that it may set signal handlers.
"""

import _thread
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import Any

from backlog_sim.engine.pool import PooledThread, ThreadPool
from backlog_sim.engine.tasks import Abort
from backlog_sim.engine.verdict import Verdict
from backlog_sim.engine.workers import Handover, Life, Worker

# Taken now, since a program may have the methods of locks intercepted.
_acquire, _release = _thread.LockType.acquire, _thread.LockType.release
LOOK_SECONDS = 0.05
GRACE_LOOKS = 20
"""How long a thread that is blocked for real may hold up a search that must end."""


class ThreadWorker:
    __slots__ = ("_error", "_lock", "_pool", "abandoned", "on_exit")

    def __init__(self, pool: "Threads", lock: "_thread.LockType | None" = None) -> None:
        self._pool = pool
        self._lock = lock or _thread.allocate_lock()
        """It is released to let the thread run."""
        _acquire(self._lock, False)
        self._error: type[BaseException] | None = None
        self.on_exit: Callable[[], object] = bool
        """Called once nothing more of its actor can run, such as the finalizer of a thread-local value."""
        self.abandoned = False

    def switch(self, life: Life | None, /) -> None:
        pool = self._pool
        caller = pool.current
        if life is not None and self is pool.first:
            pool.current = self
            target, life = pool.around(life)
            pool.current = pool.main
            if target is not pool.main:
                target.switch(life)
        elif caller._lock is pool.main._lock:
            self._switch_from_main(caller, life)
        else:
            self._resume(life)
            _acquire(caller._lock)
            caller._wake()

    def throw(self, error: type[BaseException], /) -> None:
        self._error = error
        self.switch(None)

    def _switch_from_main(self, caller: "ThreadWorker", life: Life | None) -> None:
        """Ctrl-C and a test's timeout strike this thread, whichever is running."""
        pool, looks = self._pool, 0
        try:
            self._resume(life)
            while not _acquire(caller._lock, True, LOOK_SECONDS):
                if pool.verdict.escaped is not None:
                    raise Abort
        except BaseException as error:
            pool.verdict.escape(error)
            while pool.current._lock is not caller._lock and (looks := looks + 1) <= GRACE_LOOKS:
                with suppress(BaseException):
                    _acquire(caller._lock, True, LOOK_SECONDS)
            if looks > GRACE_LOOKS:
                pool.abandon(pool.current)
            _acquire(caller._lock, True, LOOK_SECONDS)
            pool.current = pool.main
        caller._wake()

    def _resume(self, life: Life | None) -> None:
        self._pool.current = self
        if life is None:
            _release(self._lock)
        else:
            self._pool.real.run(partial(self._run, life))

    def _run(self, life: Life, thread: PooledThread) -> None:
        pool = self._pool
        if pool.exiting is not None:
            pool.await_exit()
        target, next_life = Context().run(pool.around, life)
        if self.abandoned:
            self.on_exit()
            return
        if thread.stay():
            self.on_exit()
        else:
            pool.exiting = self, thread
        assert isinstance(target, ThreadWorker)
        target._resume(next_life)

    def _wake(self) -> None:
        pool = self._pool
        if self.abandoned:
            raise Abort
        if pool.exiting is not None:
            pool.await_exit()
        if pool.current is not self:  # `main` was resumed, and shares its thread with this, the first actor
            pool.current = self
            raise Abort
        if self._error is not None:
            error, self._error = self._error, None
            raise error


class Threads:
    __slots__ = ("_on_abandon", "around", "current", "exiting", "first", "main", "real", "verdict")

    def __init__(
        self,
        verdict: Verdict,
        real: ThreadPool,
        around: Callable[[Life], Handover],
        on_abandon: Callable[[Worker], None],
    ) -> None:
        """`around` is called on each actor's thread, to run its life."""
        self.verdict = verdict
        self.real = real
        real.begin_execution()
        self.around = around
        self.main: Any = ThreadWorker(self)
        self.current: ThreadWorker = self.main
        self.first: ThreadWorker | None = None
        self.exiting: tuple[ThreadWorker, PooledThread] | None = None
        self._on_abandon = on_abandon

    def take(self) -> Worker:
        if self.first is None:
            self.first = ThreadWorker(self, self.main._lock)
            return self.first
        return ThreadWorker(self)

    def give_back(self, worker: Worker) -> None:
        """Whether its thread serves again is known only once it has handed over."""

    def await_exit(self) -> None:
        """Waits until the thread that has just handed over is gone, so that its finalizers race nothing."""
        if self.exiting is not None:
            (worker, thread), self.exiting = self.exiting, None
            thread.join()
            worker.on_exit()

    def abandon(self, worker: ThreadWorker) -> None:
        """Gives up on a thread that will not unwind. It never takes a step again."""
        worker.abandoned = True
        self._on_abandon(worker)
