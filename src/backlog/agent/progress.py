"""What a tool remembers of its backgrounded commands: their age, their silence, and what it has shown."""

import copy
from collections.abc import Callable
from typing import NamedTuple

from backlog.errors import BacklogError
from backlog.names import MemberId
from backlog.stages.clock import elapsed_s
from backlog.stages.options import Stages
from backlog.stages.redact import RedactedStream
from backlog.values import Output

Offsets = tuple[int, int]


class Cursor(NamedTuple):
    """How much of each stream a model has been shown, and the masking at that place."""

    offsets: Offsets = (0, 0)
    masking: tuple[RedactedStream | None, ...] = (None, None)


class Progress:
    """Calls may race. Each field is replaced whole, so at worst some output is shown twice."""

    def __init__(self, id: MemberId, stages: Stages, peek: Callable[..., Output], started_s: float | None):
        self.started_s = started_s
        self.cursor = Cursor()
        self._id = id
        self._stages = stages
        self._peek = peek
        self._last_change: tuple[Offsets, float | None] = (0, 0), started_s

    def peek(self, start: Offsets) -> Output | None:
        """None if another call has collected the command."""
        try:
            return self._peek(self._id, start=start)
        except BacklogError:
            return None

    def fork(self, cursor: Cursor) -> tuple[RedactedStream | None, ...]:
        """Masking that goes on from the cursor, and leaves it as it is."""
        redactor = self._stages.redactor
        if redactor is None:
            return cursor.masking
        return tuple([copy.copy(each) or RedactedStream(redactor) for each in cursor.masking])

    def silent_s(self, now_s: float, output: Output | None = None) -> int | None:
        """How long it is known to have written nothing, if that is long. Output is noticed only here."""
        if self._stages.silence_s is None:
            return None
        seen, since_s = self._last_change
        if (output := output or self.peek(seen)) is None:
            return None
        if output.end != seen or since_s is None:
            self._last_change = output.end, now_s
            return None
        silent_s = elapsed_s(since_s, now_s)
        return int(silent_s) if silent_s >= self._stages.silence_s else None
