"""Signal handlers. They are simulated, so a real Ctrl-C or a test's timeout still ends the search."""

import _signal  # type: ignore[import-not-found]
import _thread
import errno
import os
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from operator import index
from typing import Any

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.tasks import Interrupted
from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.calls import never, os_error
from backlog_sim.simos.process import Process
from backlog_sim.simos.signals import HARMLESS, UNCATCHABLE, signal_name
from backlog_sim.usercode.patching import real, table
from backlog_sim.usercode.shared import ms_of
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.state import ExecutionState

_getsignal = real(_signal.getsignal)
_UNEVEN = "is blocked in only some threads"
_BLOCK_IN_ALL = "Block it before any thread starts, so that all of them inherit the mask."


def real_handlers() -> dict[int, Any]:
    return dict(enumerate(map(_getsignal, range(1, signal.NSIG)), 1))


class Signals:
    """Those of the process under test, or of the Python program whose main thread is given."""

    def __init__(self, execution: ExecutionState[SimThread], main: SimThread | None = None) -> None:
        self.main = main or execution.main
        if main is not None:
            execution.part(_of_programs)[main.process] = self
        self.handlers: dict[int, Any] = {}
        """Those set in this execution."""
        self.pending: set[int] = set()
        """Those that came while every thread had them blocked."""
        self.wakeup_fd = -1
        self.delivered = 0
        self._execution = execution
        self._alarm = self._due_ms = self._interval_ms = 0

    def handler(self, number: int) -> Any:
        if not self.main.process.is_host:
            return self.handlers.get(number, int(self.main.process.dispositions.get(number) == "ignore"))
        return self.handlers.get(number, self._execution.search.real_handlers.get(number))

    def deliver(self, number: int) -> None:
        """The main thread runs the handler at its next scheduling point, or breaks off its wait for it."""
        if self.is_blocked(number):
            self.pending.add(number)
            return
        if number in self.main.blocked and self.main.frame is not None and callable(self.handler(number)):
            # Another thread takes it, so the wait goes on, and the handler runs at some later time.
            message = f"{signal_name(number)} {_UNEVEN}, and the main thread waits"
            failure = Failure(
                "unsupported", message, details=(_BLOCK_IN_ALL,), cause=f"got a signal that {_UNEVEN}"
            )
            self._execution.scheduler.fail(failure)
        self.take(number)

    def is_blocked(self, number: int) -> bool:
        """In every thread."""
        threads = self._execution.threads.values()
        return all(number in each.blocked for each in threads if each.child is None and not each.actor.done)

    def take(self, number: int) -> None:
        execution, handler = self._execution, self.handler(number)
        if not callable(handler):
            if handler != signal.SIG_IGN and number not in HARMLESS:
                message = (
                    f"the test's own process is killed by {signal_name(number)}, which it does not handle"
                )
                execution.scheduler.fail(Failure("crash", message))
            return
        self.announce(number)
        self.interrupt(partial(self.run, handler, number))

    def announce(self, number: int) -> None:
        self.delivered += 1
        if (end := self.main.process.fds.get(self.wakeup_fd)) is not None and end.can_write(1):
            with suppress(OSError):
                end.write(bytes([number]))

    def interrupt(self, action: Callable[[], object]) -> None:
        self.main.signals.append(action)
        if self.main.frame is not None:
            self._execution.scheduler.wake(self.main.actor)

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
        process = self.main.process
        if process.status is None:
            self.set_timer(self._interval_ms / 1000, self._interval_ms / 1000)
            (self.deliver if process.is_host else process.receive)(signal.SIGALRM)

    def run(self, handler: Any, number: int) -> None:
        self.main.note(f"handles {signal_name(number)}")
        if handler is signal.default_int_handler and self.main.process.is_host:
            raise Interrupted  # told apart from a real Ctrl-C
        handler(number, next(self._execution.places.frames(sys._getframe()), None))


def _of_programs(_: object) -> dict[Process, Signals]:
    return {}


def _signals(thread: SimThread) -> Signals:
    """A process that is no Python program, as in a `preexec_fn`, sees the handlers of the test."""
    return thread.execution.part(_of_programs).get(thread.process) or thread.execution.part(Signals)


def _set_handler(thread: SimThread, _: Any, number: int, handler: Any, /) -> Any:
    signals, process = _signals(thread), thread.process
    own = signals.main.process is process
    if own and thread is not signals.main:
        raise ValueError("signal only works in main thread of the main interpreter")
    if not 0 < number < signal.NSIG:
        raise ValueError("signal number out of range")
    if not callable(handler) and handler not in (signal.SIG_DFL, signal.SIG_IGN):
        raise TypeError("signal handler must be signal.SIG_IGN, signal.SIG_DFL, or a callable object")
    if number in UNCATCHABLE:
        raise os_error(errno.EINVAL)
    if not own and callable(handler):
        thread.refuse("set a signal handler in a simulated program", "Use a list of steps with `on_term`.")
    if process.sealed:
        thread.point()
    before = signals.handler(number)
    if own:
        signals.handlers[number] = handler
        if handler == signal.SIG_IGN:
            signals.pending.discard(number)
    process.set_disposition(number, "catch" if callable(handler) else "ignore" if handler else "default")
    return before


def _set_mask(thread: SimThread, original: Any, how: int, mask: Iterable[int], /) -> Any:
    if thread.actor.done:  # the pool asks whether the real thread is as it was
        return original(how, mask)
    before, numbers = thread.blocked, frozenset(map(index, mask))
    if not all(0 < number < signal.NSIG for number in numbers):
        raise ValueError("signal number out of range")
    masks: dict[int, frozenset[int]] = {
        signal.SIG_BLOCK: before | numbers,
        signal.SIG_UNBLOCK: before - numbers,
        signal.SIG_SETMASK: numbers,
    }
    if how not in masks:
        raise os_error(errno.EINVAL)
    thread.blocked, signals = masks[how] - UNCATCHABLE, _signals(thread)
    for number in () if thread.verdict.over else sorted(signals.pending - thread.blocked):
        signals.pending.remove(number)
        signals.deliver(number)
    thread.run_handlers()
    return set(before)


def _set_wakeup_fd(thread: SimThread, _: Any, fd: int, /, **options: object) -> int:
    if thread is not _signals(thread).main:
        raise ValueError("set_wakeup_fd only works in main thread of the main interpreter")
    signals = _signals(thread)
    before, signals.wakeup_fd = signals.wakeup_fd, fd
    return before


def _kill_thread(thread: SimThread, _: Any, ident: int, number: int, /) -> None:
    """It is sent to the whole process, which is the same unless masks differ."""
    blocks = any(each.ident == ident and number in each.blocked for each in thread.execution.threads.values())
    if blocks and not _signals(thread).is_blocked(number):
        thread.refuse(f"sent one thread a signal that {_UNEVEN}", _BLOCK_IN_ALL)
    os.kill(thread.process.pid, number)


def _interrupt_main(thread: SimThread, _: Any, number: int = signal.SIGINT, /) -> None:
    """It sends no real signal, so no mask holds it back."""
    if number not in (signals := _signals(thread)).main.blocked:
        os.kill(thread.process.pid, number)
    elif callable(signals.handler(number)):
        signals.take(number)
        thread.run_handlers()


def _set_timer(thread: SimThread, _: Any, which: int, seconds: float, interval: float = 0.0, /) -> Any:
    if which != signal.ITIMER_REAL or _signals(thread).main.process is not thread.process:
        thread.refuse("set a timer of CPU time, or one in a simulated program", "Use a `threading.Timer`.")
    return _signals(thread).set_timer(seconds, interval)


def _alarm(thread: SimThread, original: Any, seconds: int, /) -> int:
    left: float = _set_timer(thread, original, signal.ITIMER_REAL, seconds)[0]
    return max(int(left + 0.5), 1) if left else 0  # 0 would say that none was set


def _pause(thread: SimThread, _: Any) -> None:
    signals = _signals(thread)
    before = signals.delivered
    holds = (lambda: signals.delivered != before) if thread is signals.main else never
    thread.wait(thread.execution.system.gate, Wait(holds, "a signal"))


HANDLERS = table(
    (_signal, "signal", _set_handler),
    (_signal, "getsignal", lambda thread, real, number: _signals(thread).handler(number) or 0),
    (_signal, "pthread_sigmask", _set_mask),
    (_signal, "sigpending", lambda thread, _: _signals(thread).pending & thread.blocked),
    (_signal, "set_wakeup_fd", _set_wakeup_fd),
    (_signal, "siginterrupt", lambda thread, _, number, flag: None),
    (_signal, "raise_signal", lambda thread, _, number: _kill_thread(thread, _, thread.ident, number)),
    (_signal, "pthread_kill", _kill_thread),
    (_thread, "interrupt_main", _interrupt_main),
    (_signal, "alarm", _alarm),
    (_signal, "setitimer", _set_timer),
    (_signal, "getitimer", lambda thread, _, which: _signals(thread).timer()),
    (_signal, "pause", _pause),
)
