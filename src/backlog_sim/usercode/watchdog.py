"""Stops an actor that leaves the simulation: one that starts a real thread, blocks for real, or spins."""

import ctypes
import functools
import signal
import sys
import threading
import time
from types import FrameType
from typing import Any, Self

from backlog_sim.engine.executor import Execution
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.tasks import Abort
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.sources import in_debugger, packages_under, stack_of

TICK_SECONDS = 0.1
IDLE_SHARE = 0.05
"""A thread that uses less of a tick than this is waiting, and not working."""
_THREAD_STARTS = frozenset(["_thread.start_new_thread", "_thread.start_joinable_thread"])
_AUDITS_THREADS = sys.version_info >= (3, 12)
_REAL_THREAD = "started a real thread, which the search cannot schedule: use `world.start`"
_watching: list["Watchdog"] = []


class Stuck(BaseException):
    """Ends the search. Shrinking would wait for the watchdog again in each execution."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution


class Watchdog:
    """It charges a working thread by CPU time and a waiting one by ticks, so a busy machine costs neither.

    It breaks in with SIGURG, which is ignored by default, and leaves SIGALRM to pytest-timeout.
    """

    def __init__(self, limit_seconds: float | None) -> None:
        self.scene: UserExecution | None = None
        self._limit = limit_seconds
        self._watched = threading.get_ident()
        self._signals = hasattr(signal, "SIGURG") and threading.current_thread() is threading.main_thread()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="backlog-sim watchdog", daemon=True)
        self._overdue: tuple[UserExecution, int] | None = None
        self._previous: Any = None
        self._profiler = threading.getprofile()
        self._known = {*threading.enumerate(), self._thread}

    def __enter__(self) -> Self:
        if _AUDITS_THREADS:
            _hear_of_threads()
        else:
            threading.setprofile(self._on_new_thread)
        if self._limit is not None:
            if self._signals:
                self._previous = signal.signal(signal.SIGURG, self._on_signal)
            self._thread.start()
        _watching.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watching.remove(self)
        if not _AUDITS_THREADS:
            threading.setprofile(self._profiler)
        self.scene = None
        if self._limit is not None:
            self._stop.set()
            if self._signals:
                signal.signal(signal.SIGURG, self._previous or signal.SIG_DFL)
            self._thread.join()

    def follow(self, scene: UserExecution) -> None:
        self.scene = scene
        if not _AUDITS_THREADS:
            scene.scheduler.on_teardown(lambda: self._look_for_threads(scene))

    def _look_for_threads(self, scene: UserExecution) -> None:
        """An execution can be over before a thread that it started has come to `_on_new_thread`."""
        for thread in threading.enumerate():
            # A dummy stands for a thread that `threading` did not start, and may be an old one.
            if thread not in self._known and type(thread).__name__ != "_DummyThread":
                _end_search(
                    scene, Failure("crash", f"an actor {_REAL_THREAD}", details=(f"It is {thread.name}.",))
                )

    def _on_new_thread(self, *_: object) -> None:
        """Runs in the new thread, at no fixed point of the execution, so the failure cannot be shrunk."""
        sys.setprofile(self._profiler)
        scene, starter = self.scene, self._frame()
        if scene is None or threading.current_thread() is self._thread or in_debugger(starter):
            self._known.add(threading.current_thread())
            return
        if (actor := scene.scheduler.actor) is not None:
            _end_search(scene, Failure("crash", f"{actor.name} {_REAL_THREAD}", details=(stack_of(starter),)))

    def _place(self) -> tuple[UserExecution, int] | None:
        scene = self.scene
        return None if scene is None or scene.ended else (scene, scene.scheduler.steps)

    def _cpu_seconds(self) -> float:
        if sys.platform == "linux":
            return time.clock_gettime(time.pthread_getcpuclockid(self._watched))
        return time.process_time()

    def _watch(self) -> None:
        assert self._limit is not None
        place, charged, cpu = None, 0.0, 0.0
        while not self._stop.wait(TICK_SECONDS):
            before, place = place, self._place()
            used = -cpu + (cpu := self._cpu_seconds())
            if place is None or place != before or _is_excused(self._frame()):
                charged = 0.0
                continue
            charged += used if used > TICK_SECONDS * IDLE_SHARE else TICK_SECONDS
            if charged >= self._limit:
                charged, self._overdue = 0.0, place
                self._break_in(place[0])

    def _frame(self) -> FrameType | None:
        return sys._current_frames().get(self._watched)

    def _break_in(self, scene: UserExecution) -> None:
        if self._signals:
            signal.pthread_kill(self._watched, signal.SIGURG)
            return
        # This lands only once the thread runs Python code again, so the stack is shown now.
        failure = self._condemn(scene, self._frame())
        print(failure.message, *failure.details, sep="\n", file=sys.stderr)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._watched), ctypes.py_object(Abort))

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        overdue, self._overdue = self._overdue, None
        if overdue is None:
            if callable(self._previous):
                self._previous(number, frame)
        elif overdue == self._place() and overdue[0].is_running:
            scene = overdue[0]
            if scene.scheduler.verdict.escaped is not None:  # it was told to unwind, and is stuck again
                scene.abandon()
            self._condemn(scene, frame)
            raise Abort

    def _condemn(self, scene: UserExecution, frame: FrameType | None) -> Failure:
        scheduler = scene.scheduler
        message = (
            f"{scheduler.actor.name} has not come to a scheduling point in {self._limit:g} s: "
            "it spins, or it is blocked on something real"
        )
        advice = (
            "Only one actor runs at a time, so no other can end its wait. Give it the world's lock, event, "
            "condition or queue, and `virtual_time=True` for `time.sleep`. If it is just slow, raise "
            "`stuck_after`."
        )
        earlier = (
            [f"It was being unwound because {scheduler.verdict.failure.message}"]
            if scheduler.verdict.failure
            else []
        )
        failure = Failure("livelock", message, details=(*earlier, advice, stack_of(frame)))
        _end_search(scene, failure)
        return failure


def _end_search(scene: UserExecution, failure: Failure) -> None:
    scheduler = scene.scheduler
    scene.note("leaves the simulation")
    scheduler.verdict.escaped = scheduler.verdict.escaped or Stuck(
        Execution(scheduler.log, failure, None, scheduler.verdict.marks, False)
    )
    scheduler.verdict.over = True


def _is_excused(frame: FrameType | None) -> bool:
    """Someone is at a debugger's prompt, or a module is being imported."""
    return in_debugger(frame) or not packages_under(frame).isdisjoint(["importlib", "_frozen_importlib"])


@functools.cache
def _hear_of_threads() -> None:
    """An audit hook leaves `threading` as it is. It cannot be removed, so there is one for good."""
    sys.addaudithook(_audit)


def _audit(event: str, _: object) -> None:
    if event in _THREAD_STARTS:
        for scene in [watchdog.scene for watchdog in _watching]:
            if scene is not None and scene.is_running and not in_debugger(sys._getframe()):
                scene.forbid(f"{scene.scheduler.actor.name} {_REAL_THREAD}", sys._getframe())
