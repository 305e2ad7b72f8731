"""Stops an actor that leaves the simulation: one that blocks for real, or spins.

It stops counting in a debugger or an import.
Off the main thread it can stop a spin, but for a blocked actor it only prints the stack.
"""

import _thread
import ctypes
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple, Self

from backlog_sim.engine.executor import Execution
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.search import Findings
from backlog_sim.engine.shrink import Counterexample
from backlog_sim.engine.tasks import Abort
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.patching import real, thread_id
from backlog_sim.usercode.sources import is_excused, source_of, stack_of

TICK_SECONDS = 0.1
WAITED_TICKS = 3
"""A line that takes this many may be waiting for another actor, on something real."""
IDLE_SHARE = 0.05
"""A thread that uses less of a tick than this is waiting, and not working."""
# Taken now, since tests mock them, and the watchdog must not show in what they count.
_start_thread, _new_lock = real(_thread.start_new_thread), real(_thread.allocate_lock)
_acquire, _release = _thread.LockType.acquire, _thread.LockType.release
_process_time, _current_frames = real(time.process_time), real(sys._current_frames)
_clock_gettime = real(getattr(time, "clock_gettime", None))


class Stuck(BaseException):
    """Ends the search. Shrinking would wait for the watchdog again in each execution."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution

    def findings(self, executions: int) -> Findings:
        deviations = dict(enumerate(self.execution.choices))
        return Findings(executions, False, Counterexample(self.execution, deviations, 0, False))


class _Place(NamedTuple):
    """While this stays the same, one step is still being taken."""

    execution: UserExecution
    running_id: int
    progress: int

    def frame(self) -> FrameType | None:
        frames: dict[int, FrameType] = _current_frames()
        return frames.get(self.running_id)


class Watchdog:
    """It charges a working thread by CPU time and a waiting one by ticks, so a busy machine costs neither.

    It breaks in with SIGURG, which is ignored by default, and leaves SIGALRM to pytest-timeout.
    """

    def __init__(self, limit_seconds: float | None) -> None:
        self.execution: UserExecution | None = None
        self.id = 0
        """Of its thread, which `threading` does not list."""
        self._limit = limit_seconds
        self._watched = thread_id()
        self._signals = hasattr(signal, "SIGURG") and threading.current_thread() is threading.main_thread()
        self._stop, self._gone = _new_lock(), _new_lock()
        self._overdue: _Place | None = None
        self._working = False
        self._previous: Any = None

    def __enter__(self) -> Self:
        if self._limit is not None:
            if self._signals:
                self._previous = signal.signal(signal.SIGURG, self._on_signal)
            _acquire(self._stop)
            _acquire(self._gone)
            self.id = _start_thread(self._run, ())
        return self

    def __exit__(self, *_: object) -> None:
        self.execution = None
        if self._limit is not None:
            _release(self._stop)
            if self._signals:
                signal.signal(signal.SIGURG, self._previous or signal.SIG_DFL)
            _acquire(self._gone)

    def suits(self, limit_seconds: float | None) -> bool:
        """Whether it is idle, and would watch the calling thread with that limit."""
        return (self.execution, self._limit, self._watched) == (None, limit_seconds, thread_id())

    def _run(self) -> None:
        try:
            self._watch()
        finally:
            _release(self._gone)

    def _place(self) -> _Place | None:
        if (execution := self.execution) is None or execution.ended:
            return None
        return _Place(execution, execution.running_id, execution.progress)

    def _cpu_seconds(self, place: _Place | None) -> float:
        """The place picks the clock, so only readings at one place may be compared."""
        if sys.platform == "linux" and place and place.running_id == self._watched:
            return float(_clock_gettime(time.pthread_getcpuclockid(self._watched)))
        return float(_process_time())

    def _watch(self) -> None:
        assert self._limit is not None
        place, charged, cpu, source, unmoved = None, 0.0, 0.0, "", 0
        while not _acquire(self._stop, True, TICK_SECONDS):
            before, place = place, self._place()
            used = -cpu + (cpu := self._cpu_seconds(place))
            if place is None or place != before or is_excused(place.frame(), ()):
                charged, source = 0.0, ""
                continue
            working = used > TICK_SECONDS * IDLE_SHARE
            charged += used if working else TICK_SECONDS
            source, still = source_of(place.frame()), source
            unmoved = unmoved + 1 if source == still else 0
            if unmoved >= WAITED_TICKS:
                place.execution.waited_outside = source
            if charged >= self._limit:
                charged, self._overdue, self._working = 0.0, place, working
                self._break_in(place, working)

    def _break_in(self, place: _Place, working: bool) -> None:
        running = place.running_id
        if self._signals and running == self._watched:
            signal.pthread_kill(self._watched, signal.SIGURG)
            return
        # This lands only once the thread runs Python code again, so the stack is shown now.
        failure = self._condemn(place.execution, place.frame())
        if running == self._watched:
            print(failure.message, *failure.details, sep="\n", file=sys.stderr)
        elif not working:
            return  # the search leaves it behind. An exception that cannot land would hang Python 3.11
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(running), ctypes.py_object(Abort))

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        overdue, self._overdue = self._overdue, None
        if overdue is None:
            if callable(self._previous):
                self._previous(number, frame)
        elif overdue == self._place() and overdue.execution.is_running:
            execution = overdue.execution
            if execution.scheduler.verdict.escaped is not None:  # it was told to unwind, and is stuck again
                execution.abandon()
            self._condemn(execution, frame)
            raise Abort

    def _condemn(self, execution: UserExecution, frame: FrameType | None) -> Failure:
        scheduler = execution.scheduler
        message = (
            f"{scheduler.actor.name} has not come to a scheduling point in {self._limit:g} s: "
            "it spins, or it is blocked on something real"
        )
        advice = (
            f"Only one actor runs at a time, so no other can end its wait. {execution.if_blocked} "
            "If it is just slow, raise `stuck_after`."
        )
        earlier = (
            [f"It was being unwound because {scheduler.verdict.failure.message}"]
            if scheduler.verdict.failure
            else []
        )
        cause = "ran for long without a scheduling point" if self._working else "blocked on something real"
        failure = Failure("livelock", message, details=(*earlier, advice, stack_of(frame)), cause=cause)
        execution.note("leaves the simulation")
        scheduler.verdict.escape(
            Stuck(Execution(scheduler.log, failure, None, scheduler.verdict.marks, False))
        )
        return failure


_kept: list[Watchdog] = []


@contextmanager
def kept_watching(limit_seconds: float | None) -> Iterator[None]:
    """Meanwhile `watching` needs no new thread."""
    with Watchdog(limit_seconds) as watchdog:
        try:
            _kept.append(watchdog)
            yield
        finally:
            _kept.clear()


@contextmanager
def watching(limit_seconds: float | None) -> Iterator[Watchdog]:
    if _kept and _kept[-1].suits(limit_seconds):
        yield _kept[-1]
    else:
        with Watchdog(limit_seconds) as watchdog:
            yield watchdog
