"""The last lines of one stream, as the page shows them (L7)."""

import codecs
import copy
from collections import deque
from typing import NamedTuple

from backlog.live.excerpt import Excerpt, Position
from backlog.live.masking import Masking
from backlog.stages.terminal import Terminal

LINES_KEPT = 400
LINE_CHARS = 4000
TAIL_CHARS = 64 << 10
LEAD_IN_BYTES = 32 << 10
"""Not shown after a gap, since it could be the rest of a token that began in the gap. None is this long."""

_Decoder = codecs.getincrementaldecoder("utf-8")


class Lines(NamedTuple):
    first: int = 0
    """How many earlier lines were cut. Unless `exact`, there may be more."""
    lines: tuple[str, ...] = ()
    """Each with its line feed, if it has ended."""
    exact: bool = True


class Tail:
    """Masks secrets before the terminal, which can overwrite part of one, and after, as it can join one."""

    def __init__(self, masking: Masking, start: Position = Position()) -> None:  # noqa: B008
        self._masking = masking
        self._begin(start)
        self.shown = Lines()

    def _begin(self, position: Position) -> None:
        self.position = position
        self._decoder = _Decoder("replace")
        self._before, self._terminal, self._after = self._masking.stream(), Terminal(), self._masking.stream()
        self._ended: deque[str] = deque(maxlen=LINES_KEPT)
        self._ended_count = position.line
        self._open = ""
        self._finished = False

    def add(self, excerpt: Excerpt, *, last: bool) -> None:
        """Takes an excerpt that overlaps what was added before, follows it, or leaves a gap."""
        start, data, restarted = excerpt
        if restarted or start.offset > self.position.offset:
            self._begin(start)
            if start.offset:
                lead_in, data = self._decoder.decode(data[:LEAD_IN_BYTES]), data[LEAD_IN_BYTES:]
                self._before.cut()
                self._ended_count += self._before.feed(lead_in).count("\n")
                self._open = "…"
        else:
            data = data[self.position.offset - start.offset :]
            if not data and (self._finished or not last):
                return
        self.position = max(self.position, excerpt.end)
        self.write(self._decoder.decode(data, last), last=last)

    def write(self, text: str, *, last: bool) -> None:
        self._finished = last
        text = self._before.finish(text) if last else self._before.feed(text)
        ended, self._open = _split(self._open + self._after.feed(self._terminal.feed(text)))
        self._ended.extend(ended)
        self._ended_count += len(ended)
        chars = sum(map(len, self._ended))
        while chars > TAIL_CHARS:
            chars -= len(self._ended.popleft())

        after, row = copy.copy(self._after), self._terminal.line  # a copy, since the row can still change
        unsettled, open = _split(self._open + (after.finish(row) if last else after.feed(row)))
        unsettled += [open] if open else []
        lines = (*self._ended, *unsettled)[-LINES_KEPT:]
        self.shown = Lines(self._ended_count + len(unsettled) - len(lines), lines, self.position.exact)


def _split(text: str) -> tuple[list[str], str]:
    """The lines that have ended and the rest, each cut to its last `LINE_CHARS`."""
    *ended, rest = [
        line if len(line) <= LINE_CHARS else "…" + line[-LINE_CHARS:] for line in text.split("\n")
    ]
    return [line + "\n" for line in ended], rest
