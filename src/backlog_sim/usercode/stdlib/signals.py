"""Signal handlers. They are simulated, so a real Ctrl-C or a test's timeout still ends the search."""

import _signal  # type: ignore[import-not-found]
import _thread
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.tasks import Interrupted
from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.calls import never
from backlog_sim.simos.signals import HARMLESS, UNCATCHABLE, signal_name
from backlog_sim.usercode.patching import real, table
from backlog_sim.usercode.shared import ms_of
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.state import ExecutionState

_getsignal = real(_signal.getsignal)


def real_handlers() -> dict[int, Any]:
    return {number: _getsignal(number) for number in range(1, signal.NSIG)}


class Signals:
    """Those of the process under test, in one execution."""

    def __init__(self, execution: ExecutionState[SimThread]) -> None:
        self.handlers: dict[int, Any] = {}
        """Those set in this execution."""
        self.wakeup_fd = -1
        self.delivered = 0
        self._execution = execution
        self._alarm = self._due_ms = self._interval_ms = 0

    def handler(self, number: int) -> Any:
        return self.handlers.get(number, self._execution.search.real_handlers.get(number))

    def deliver(self, number: int) -> None:
        """The main thread runs the handler at its next scheduling point, or breaks off its wait for it."""
        execution, handler = self._execution, self.handler(number)
        if not callable(handler):
            if handler != signal.SIG_IGN and number not in HARMLESS:
                message = (
                    f"the test's own process is killed by {signal_name(number)}, which it does not handle"
                )
                execution.scheduler.fail(Failure("crash", message))
            return
        self.delivered += 1
        if (end := execution.system.host.fds.get(self.wakeup_fd)) is not None and end.can_write(1):
            with suppress(OSError):
                end.write(bytes([number]))
        main = execution.main
        main.signals.append(partial(self._run, main, handler, number))
        if main.frame is not None:
            execution.scheduler.wake(main.actor)

    def set_timer(self, seconds: float, interval: float) -> tuple[float, float]:
        clock = self._execution.scheduler.clock
        left = max(self._due_ms - clock.now_ms, 0) / 1000, self._interval_ms / 1000
        clock.cancel(self._alarm)
        self._due_ms, self._interval_ms = 0, ms_of(interval) or 0
        if ms := ms_of(seconds):
            self._due_ms, self._alarm = clock.now_ms + ms, clock.after(ms, self._ring)
            self._execution.go_concurrent()
        return left

    def timer(self) -> tuple[float, float]:
        return max(self._due_ms - self._execution.scheduler.clock.now_ms, 0) / 1000, self._interval_ms / 1000

    def _ring(self) -> None:
        self.set_timer(self._interval_ms / 1000, self._interval_ms / 1000)
        self.deliver(signal.SIGALRM)

    def _run(self, main: SimThread, handler: Any, number: int) -> None:
        main.note(f"handles {signal_name(number)}")
        if handler is signal.default_int_handler:
            raise Interrupted  # told apart from a real Ctrl-C
        handler(number, next(self._execution.places.frames(sys._getframe()), None))


def _set_handler(thread: SimThread, _: Any, number: int, handler: Any, /) -> Any:
    signals, process = thread.execution.part(Signals), thread.process
    if process.is_host and thread is not thread.execution.main:
        raise ValueError("signal only works in main thread of the main interpreter")
    if not 0 < number < signal.NSIG:
        raise ValueError("signal number out of range")
    if not callable(handler) and handler not in (signal.SIG_DFL, signal.SIG_IGN):
        raise TypeError("signal handler must be signal.SIG_IGN, signal.SIG_DFL, or a callable object")
    if number in UNCATCHABLE:
        raise OSError(22, os.strerror(22))
    if not process.is_host and callable(handler):
        thread.refuse("set a signal handler in a simulated program", "Use a list of steps with `on_term`.")
    before = signals.handler(number)
    if process.is_host:
        signals.handlers[number] = handler
    process.set_disposition(number, "catch" if callable(handler) else "ignore" if handler else "default")
    return before


def _set_wakeup_fd(thread: SimThread, _: Any, fd: int, /, **options: object) -> int:
    if thread is not thread.execution.main:
        raise ValueError("set_wakeup_fd only works in main thread of the main interpreter")
    signals = thread.execution.part(Signals)
    before, signals.wakeup_fd = signals.wakeup_fd, fd
    return before


def _raise(thread: SimThread, _: Any, number: int = signal.SIGINT, /) -> None:
    os.kill(thread.process.pid, number)


def _set_timer(thread: SimThread, _: Any, which: int, seconds: float, interval: float = 0.0, /) -> Any:
    if which != signal.ITIMER_REAL or not thread.process.is_host:
        thread.refuse("set a timer of CPU time, or one in a simulated program", "Use a `threading.Timer`.")
    return thread.execution.part(Signals).set_timer(seconds, interval)


def _pause(thread: SimThread, _: Any) -> None:
    signals = thread.execution.part(Signals)
    before = signals.delivered
    holds = (lambda: signals.delivered != before) if thread is thread.execution.main else never
    thread.wait(thread.execution.system.gate, Wait(holds, "a signal"))


HANDLERS = table(
    (_signal, "signal", _set_handler),
    (_signal, "getsignal", lambda thread, real, number: thread.execution.part(Signals).handler(number) or 0),
    (_signal, "set_wakeup_fd", _set_wakeup_fd),
    (_signal, "siginterrupt", lambda thread, _, number, flag: None),
    (_signal, "raise_signal", _raise),
    (_signal, "pthread_kill", lambda thread, _, ident, number: _raise(thread, _, number)),
    (_thread, "interrupt_main", _raise),
    (
        _signal,
        "alarm",
        lambda thread, _, seconds: round(_set_timer(thread, _, signal.ITIMER_REAL, seconds)[0]),
    ),
    (_signal, "setitimer", _set_timer),
    (_signal, "getitimer", lambda thread, _, which: thread.execution.part(Signals).timer()),
    (_signal, "pause", _pause),
)
