"""What all system calls share: their type, their scheduling points and their errors."""

import os
from collections.abc import Generator
from typing import TypeAlias, TypeVar

from backlog_sim.engine.waiting import Wait

T = TypeVar("T")
Syscall: TypeAlias = Generator[Wait, None, T]
"""A call that can block. It yields what it waits for, and acts once it is resumed."""

TURN = Wait(lambda: True, "its turn")
"""The scheduling point before an effect that cannot block."""
FORK = Wait(lambda: True, "its turn")
"""The one before a fork, which Linux abandons if a signal is pending: no child escapes a group's kill."""


def never() -> bool:
    return False


def os_error(number: int, filename: str | None = None) -> OSError:
    """An instance of the subclass that Python raises for this errno."""
    text = os.strerror(number)
    return OSError(number, text) if filename is None else OSError(number, text, filename)


class Unsupported(Exception):
    """Something that exists on a real system and is not simulated."""

    def __init__(self, what: str, advice: str) -> None:
        super().__init__(what, advice)
        self.what = what
        self.advice = advice

    @property
    def cause(self) -> str:
        """What the test did, for the summary."""
        if self.what.startswith("the program "):
            return f"started {self.what}"
        return f"started a process that uses {self.what}"

    @property
    def advice_sentence(self) -> str:
        return f"{self.advice[:1].upper()}{self.advice[1:]}."

    def __str__(self) -> str:
        return f"{self.what} is not simulated: {self.advice}"
