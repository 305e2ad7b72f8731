"""A real Ctrl-C must end a search, and never become its verdict."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_raised: list[BaseException] = []


def heed_ctrl_c() -> None:
    """For a loop inside `heeding_ctrl_c`, which might otherwise run on for hours."""
    if _raised:
        raise _raised[0]


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """Raises on leaving whatever the SIGINT handler raised inside, if that was lost on the way.

    It is lost when it strikes an actor whose cleaning up then fails, or yields to another actor that does:
    the world was left halfway through a step, so that failure means nothing. Python itself drops it when
    it strikes a finalizer.
    """
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def remember(number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except BaseException as error:
            _raised.append(error)
            raise

    signal.signal(signal.SIGINT, remember)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        try:
            heed_ctrl_c()
        finally:
            _raised.clear()
