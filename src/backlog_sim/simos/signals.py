"""What a signal does to a process, by its number and the process's disposition."""

import signal
from typing import Literal

Disposition = Literal["default", "ignore", "catch"] | int
"""A number stands for a handler that exits at once with that code."""

LAST_SIGNAL = 64
UNCATCHABLE = frozenset({signal.SIGKILL, signal.SIGSTOP})
HARMLESS = frozenset({signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH})
"""Ignored by default."""
STOPPING = frozenset({signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU})
DUMPING = frozenset(
    {signal.SIGQUIT, signal.SIGILL, signal.SIGABRT, signal.SIGFPE, signal.SIGSEGV, signal.SIGBUS}
)
"""The process must run to act on one of these, so a later signal can end it first. No core is dumped."""

NUMBERS = {name[3:]: int(number) for name, number in signal.Signals.__members__.items()}
"""By name, without the SIG."""
_NAMES = {int(number): number.name for number in signal.Signals}


def signal_name(number: int) -> str:
    return _NAMES.get(number) or f"signal {number}"
