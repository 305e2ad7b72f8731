"""A real Ctrl-C, or the alarm of a test's timeout, must end a search and never become its verdict."""

import _signal  # type: ignore[import-not-found]  # `signal` takes long to try each handler as an enum
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType

from backlog_sim.engine.workers import idle

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGALRM")]
_raised: list[BaseException] = []


def heed_interrupts() -> None:
    """For a loop inside `heeding_interrupts`, which might otherwise run on for hours."""
    if _raised:
        raise _raised[0]


@contextmanager
def heeding_interrupts() -> Iterator[None]:
    """Raises on leaving whatever a handler of those signals raised inside, if that was lost on the way.

    It is lost when it strikes an actor whose cleaning up then fails, or yields to another actor that does:
    the world was left halfway through a step, so that failure means nothing. Python itself drops it when
    it strikes a finalizer.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with ExitStack() as stack:
        stack.callback(_raise_and_forget)
        for number in _SIGNALS:
            if callable(handler := _signal.getsignal(number)):
                stack.callback(_signal.signal, number, handler)
                _signal.signal(number, partial(_remember, handler))
        yield


def _remember(
    handler: Callable[[int, FrameType | None], object], number: int, frame: FrameType | None
) -> None:
    try:
        handler(number, frame)
    except BaseException as error:
        _raised.append(error)
        raise


def _raise_and_forget() -> None:
    if _raised:
        # It may have killed an idle one. A new list, since the old scheduler can still add to its own.
        idle.greenlets = []
        error = _raised[0]
        _raised.clear()
        raise error
