"""Calls that wait are generators of their waits, so that a thread or an event loop can drive one logic."""

from collections.abc import Generator
from typing import TypeVar

from backlog.seams import Poller, Process

T = TypeVar("T")
Wait = tuple[Process | None, int]
"""The arguments of one `Poller.wait`."""
Waits = Generator[Wait, None, T]
"""Closing one before its end is an interruption (W7)."""
ENTERED: Wait = (None, 0)
"""No wait: a command is now a member, and nothing has blocked. An event loop goes this far itself (H3)."""


def drive(waits: Waits[T], poller: Poller) -> T:
    try:
        while True:
            if (wait := next(waits)) is not ENTERED:
                poller.wait(*wait)
    except StopIteration as done:
        result: T = done.value
        return result
    finally:
        waits.close()
