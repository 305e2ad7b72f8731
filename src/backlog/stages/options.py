"""Which stages are on."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from backlog.errors import invalid
from backlog.stages.budget import LEAST_BUDGET
from backlog.stages.redact import Redactor
from backlog.values import Word, check_callback, check_count


@dataclass(frozen=True, slots=True, kw_only=True)
class Stages:
    """Every stage is off unless it is given. It holds no run's state, so tools may share one."""

    sieve: bool = False
    """Show output as a terminal would, with repeated lines folded."""
    budget: int | None = None
    """The most characters in a whole result, as JSON. What is cut can be read back with `exec_read`."""
    redactor: Redactor | None = None
    clock: Callable[[], float] | None = None
    """Gives seconds since the epoch, as `time.time` does."""
    stamp_every_s: float = 60
    repeats: int | None = None
    """After so many turns with the same calls and results, the watchdog takes its next step."""
    silence_s: float | None = None
    """A command that has written nothing for so long says so. It needs the clock."""
    transcripts: Word | None = None
    """The directory for each run's transcript."""
    extended: bool = False
    """The arguments `timeout`, `input` and `new`; a signal's number; a backgrounded command's output."""

    def __post_init__(self) -> None:
        for name in ("sieve", "extended"):
            if not isinstance(getattr(self, name), bool):
                raise invalid(f"use {name}", getattr(self, name), "Give True or False.")
        if self.budget is not None:
            check_count(self.budget, "budget", LEAST_BUDGET)
        if not isinstance(self.redactor, Redactor | None):
            raise invalid("use the redactor", type(self.redactor), "Give a Redactor.")
        if self.clock is not None:
            check_callback(self.clock, "the clock", "nothing, such as time.time")
        _check_seconds(self.stamp_every_s, "stamp_every_s")
        if self.repeats is not None:
            check_count(self.repeats, "repeats", 2)
        if self.silence_s is not None:
            _check_seconds(self.silence_s, "silence_s")
            if self.clock is None:
                raise invalid("use silence_s", self.silence_s, "Give a clock too, such as time.time.")
        if not isinstance(self.transcripts, str | os.PathLike | None) or self.transcripts == "":
            raise invalid("use transcripts", self.transcripts, "Give the path of a directory.")

    @classmethod
    def standard(cls, **changes: Any) -> Self:
        """A good set: all but transcripts, which need a directory. Keywords change any of it."""
        good: dict[str, Any] = {"sieve": True, "budget": 8000, "repeats": 3, "extended": True}
        if "redactor" not in changes:
            good["redactor"] = Redactor()
        if changes.get("clock", time.time) is not None:
            good |= {"clock": time.time, "silence_s": 120}
        return cls(**good | changes)


def _check_seconds(value: object, name: str) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise invalid(f"use {name}", value, "Give a number of seconds above 0.")
