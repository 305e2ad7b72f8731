"""Folding a line that comes many times in a row."""

import re
from collections.abc import Callable
from operator import eq

from backlog.stages import elision

_LEAST_REPEATS = 3
_LEAST_BYTES = 80
"""More than a marker, so that folding never makes text longer."""
_RUNS = re.compile(rb"\A\x01+|\x01{%d,}|\x01+\Z" % _LEAST_REPEATS)


class Folder:
    """Passes text on to `text`, and each fold to `fold` with the bytes and lines that it stands for."""

    def __init__(self, text: Callable[[str], None], fold: Callable[[str, int, int], None]) -> None:
        self._text = text
        self._fold = fold
        self._line: str | None = None
        self._repeats = 0
        self._mid_line = False

    def lines(self, block: str) -> None:
        """Takes text that ends with a line break."""
        lines = block.split("\n")[:-1]
        previous: list[str | None] = [self._line, *lines]
        if self._mid_line:
            previous[1], self._mid_line = None, False
        passed = 0
        for run in _RUNS.finditer(bytes(map(eq, lines, previous))):
            start, end = run.span()
            if start and end < len(lines) and (end - start) * (len(lines[start]) + 1) < _LEAST_BYTES:
                continue
            self._pass("\n".join([*lines[passed:start], ""]))
            self._line, self._repeats, passed = lines[start], self._repeats + end - start, end
        self._pass("\n".join([*lines[passed:], ""]) if passed else block)
        self._line = previous[-1]

    def unfinished(self, text: str) -> None:
        """Takes part of a line, which is never folded."""
        self._pass(text)
        self._flush()
        self._line, self._mid_line = None, True

    def _pass(self, text: str) -> None:
        if text:
            self._flush()
            self._text(text)

    def _flush(self) -> None:
        line, count, self._repeats = f"{self._line}\n", self._repeats, 0
        if count >= _LEAST_REPEATS and count * len(line) >= _LEAST_BYTES:
            size_bytes = count * len(line.encode())
            self._fold(elision.marker(size_bytes, elision.repeats(count))[1:], size_bytes, count)
        elif count:
            self._text(line * count)
