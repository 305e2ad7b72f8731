"""One stream's way through the terminal and the folding, into an excerpt (V2).

It works on blocks of a fixed size, so how the text was chunked cannot matter.
"""

from backlog.stages import elision
from backlog.stages.excerpt import Excerpt
from backlog.stages.fold import Folder
from backlog.stages.terminal import Terminal

BLOCK_CHARS = 1 << 16


class Sieve:
    """Without `clean`, text is neither rendered nor folded, and is only cut to the budget."""

    def __init__(self, budget: int | None, *, clean: bool) -> None:
        self._excerpt = Excerpt(budget)
        self._terminal = Terminal() if clean else None
        self._folder = Folder(self._excerpt.add, self._excerpt.add_marker) if clean else None
        self._waiting = ""
        self._line = ""

    def feed(self, text: str) -> None:
        text = self._waiting + text
        whole = len(text) - len(text) % BLOCK_CHARS
        for start in range(0, whole, BLOCK_CHARS):
            self._block(text[start : start + BLOCK_CHARS])
        self._waiting = text[whole:]

    def gap(self, size_bytes: int, where: str) -> str:
        """Says that so much of the stream is missing here. Returns the marker."""
        self.finish()
        marker = elision.marker(size_bytes, where)
        self._excerpt.add_marker(marker, size_bytes, marker.count("\n"))
        return marker

    def finish(self) -> Excerpt:
        self._block(self._waiting)
        self._waiting = ""
        if self._terminal is not None:
            self._line += self._terminal.line
            self._terminal = Terminal()
        self._pass_unfinished()
        return self._excerpt

    def _block(self, text: str) -> None:
        text = self._line + (text if self._terminal is None else self._terminal.feed(text))
        end = text.rfind("\n") + 1
        if end:
            (self._folder.lines if self._folder else self._excerpt.add)(text[:end])
        self._line = text[end:]
        if len(self._line) >= BLOCK_CHARS:
            self._pass_unfinished()

    def _pass_unfinished(self) -> None:
        line, self._line = self._line, ""
        if self._folder is not None:
            self._folder.unfinished(line)
        elif line:
            self._excerpt.add(line)
