"""What a viewer is sent."""

from dataclasses import dataclass

from backlog.names import MemberId
from backlog.values import Ending, Lost, Stream


@dataclass(frozen=True, slots=True)
class Text:
    """Whole characters of a running command's output. `line` is how many lines ended before them."""

    run: str
    member: MemberId
    stream: Stream
    text: str
    line: int


@dataclass(frozen=True, slots=True)
class Result:
    """A command's ending and the tail of its output. One that settled in its window has no `member`."""

    run: str
    member: MemberId | None
    what: str
    exit: Ending
    lost: Lost | None
    stdout: str
    stderr: str
    lines: tuple[int, int]
    """How many lines ended before `stdout` and `stderr` begin, in the result's own text (S5)."""


Frame = Text | Result
