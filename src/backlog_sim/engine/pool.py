"""The real threads of one search. To start one and end it costs as much as a dozen switches.

So a thread serves again in a later execution, if Python keeps nothing for it that a new thread would lack.
One that has used a `threading.local`, say, really ends, and its values are finalized as they would be.
"""

import _signal  # type: ignore[import-not-found]  # `signal` takes long to turn each number into an enum
import _thread
import ctypes
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

# Taken now, since a program may have the methods of locks intercepted.
_acquire, _release = _thread.LockType.acquire, _thread.LockType.release
_thread_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))
_ThreadState = ctypes.c_size_t * 38
"""As many words as `PyThreadState` has, up to the last that may hold a thread's own values."""
MOST_THREADS = 32

Start = Callable[[Callable[[], None]], Any]
"""Starts a real thread, as `_thread` does."""
Job = Callable[["PooledThread"], None]


class PooledThread:
    __slots__ = ("_handle", "_job", "_lock", "_pool", "_settings", "_state", "_stays", "id", "native_id")

    def __init__(self, pool: "ThreadPool", job: Job) -> None:
        self._pool = pool
        self._job: Job | None = job
        self._lock = _thread.allocate_lock()
        _acquire(self._lock)
        self._handle: Any = None
        if sys.version_info >= (3, 13):
            self._handle = pool.start(self._serve)
        else:
            pool.start(self._serve)

    def give(self, job: Job | None) -> None:
        """None ends it."""
        self._job = job
        _release(self._lock)

    def stay(self) -> bool:
        """Its job calls this last. False if it is to end instead."""
        pool, words = self._pool, self._pool.words_of_locals
        self._stays = (
            bool(words)
            and len(pool.threads) < MOST_THREADS
            and not any(map(self._state.__getitem__, words))
            and _settings() == self._settings
        )
        if self._stays:
            pool.threads.append(self)
        return self._stays

    def join(self) -> None:
        """Waits until it is gone, thread-local values and all."""
        while self._handle is None:  # its starter has yet to store it
            _acquire(self._lock, True, 0.0001)
        if sys.version_info >= (3, 13):
            self._handle.join()
        else:
            _acquire(self._handle)

    def _serve(self) -> None:
        if sys.version_info < (3, 13):
            gone = _thread._set_sentinel()  # type: ignore[attr-defined]
            _acquire(gone)
            self._handle = gone
        self.id, self.native_id = _thread.get_ident(), _thread.get_native_id()
        self._state, self._settings = _ThreadState.from_address(_thread_state()), _settings()
        while self._job is not None:
            self._stays = False
            self._run()
            if not self._stays:
                return
            _acquire(self._lock)

    def _run(self) -> None:
        job, self._job = self._job, None  # an idle thread must not keep its last execution alive
        assert job is not None
        job(self)


class ThreadPool:
    def __init__(self, start: Start) -> None:
        self.start = start
        self.threads: list[PooledThread] = []
        """Those that wait for a job, the longest first."""
        self.words_of_locals: tuple[int, ...] = ()
        self._rested = 0

    def begin_execution(self) -> None:
        """No thread serves two actors of one execution, which would then have the same real id."""
        self._rested = len(self.threads)

    def run(self, job: Job) -> None:
        if self._rested:
            self._rested -= 1
            self.threads.pop(0).give(job)
        else:
            self.words_of_locals = _words_of_locals(self.start)
            PooledThread(self, job)

    def close(self) -> None:
        threads, self.threads, self._rested = self.threads, [], 0
        for thread in threads:
            thread.give(None)
        for thread in threads:
            thread.join()


def _settings() -> tuple[object, ...]:
    return (
        sys.gettrace(),
        sys.getprofile(),
        sys.get_asyncgen_hooks(),
        sys.get_coroutine_origin_tracking_depth(),
        _signal.pthread_sigmask(_signal.SIG_BLOCK, ()),
    )


@cache
def _words_of_locals(start: Start) -> tuple[int, ...]:
    """Where Python keeps a thread's own values differs by version, so one is watched as it gets some."""
    found: list[int] = []

    def watch(thread: PooledThread) -> None:
        before = thread._state[:]
        local: Any = _thread._local()
        with_local = thread._state[:]
        local.text = repr([[]])  # this uses the dict in which C code keeps its values
        if with_local != before:
            found.extend([index for index, word in enumerate(thread._state[:]) if word and not before[index]])
        _release(done)

    done = _thread.allocate_lock()
    _acquire(done)
    thread = PooledThread(ThreadPool(start), watch)
    _acquire(done)
    thread.join()
    return tuple(found)
