"""Reads what is new in a stream, in bounded time and memory however much that is."""

from collections.abc import Callable
from typing import NamedTuple

from backlog.seams import Piece

EXCERPT_BYTES = 256 << 10
"""Of more than this, only the end is kept."""
COUNTED_BYTES = 64 << 20
"""The most that one excerpt passes over and still counts the lines of."""
_BLOCK_BYTES = 1 << 20

Read = Callable[[int, int], Piece]
"""Reads one stream, given an offset and a limit."""


class Position(NamedTuple):
    offset: int = 0
    line: int = 0
    """How many lines end before the offset. Unless `exact`, there may be more."""
    exact: bool = True
    rewritten: bool = False


class Excerpt(NamedTuple):
    start: Position
    data: bytes
    restarted: bool = False
    """The command has truncated the stream, so what was read before is no longer part of it (S6)."""

    @property
    def end(self) -> Position:
        offset, line, exact, rewritten = self.start
        return Position(offset + len(self.data), line + self.data.count(b"\n"), exact, rewritten)


def read_excerpt(read: Read, since: Position) -> Excerpt:
    """The stream from `since` to its end, or the last `EXCERPT_BYTES` of that."""
    data, size, rewritten = read(since.offset, EXCERPT_BYTES)
    restarted = since.offset > 0 and (size < since.offset or rewritten != since.rewritten)
    offset, line, exact, _ = Position() if restarted else since
    start = max(offset, size - EXCERPT_BYTES)
    if start - offset > COUNTED_BYTES:
        exact = False
    else:
        for at in range(offset, start, _BLOCK_BYTES):
            line += read(at, min(_BLOCK_BYTES, start - at)).data.count(b"\n")
    if restarted or start != offset:
        data = read(start, EXCERPT_BYTES).data
    return Excerpt(Position(start, line, exact, rewritten), data, restarted)
