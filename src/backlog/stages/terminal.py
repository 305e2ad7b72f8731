"""Text as a terminal would show it: no escape codes, and the last state of a line that was redrawn.

The cursor moves within its row only, so the output has the same lines as the input and is never longer.
"""

import re

WIDTH = 4096
"""Characters in a row. A longer line goes on in the next row, out of reach of `\\r`, which bounds memory."""

# Each sequence has one ESC, at its start, and a bounded length. So only the last one can be unfinished.
_CSI = r"\[[0-?]{0,64}[ -/]{0,4}"
_STRING = r"[\]PX^_][^\x07\x1b\n]{0,4096}"
_MOVE = r"\[[0-9]{0,4}[CDGK]"
_UNFINISHED = re.compile(rf"\x1b(?:{_CSI}|{_STRING}|[ -/]{{0,4}})\Z")
_IGNORED = re.compile(rf"\x1b(?:\[[0-9;]{{0,64}}m|(?!{_MOVE})(?:{_CSI}[@-~]|{_STRING}|[ -/]{{0,4}}[0-~]|))")
_MOVES = re.compile(rf"(\r(?:\x1b\[2?K)?|\x08|\x1b{_MOVE})")
_C0 = bytes([*range(0x08), 0x0B, 0x0C, *range(0x0E, 0x1B), *range(0x1C, 0x20), 0x7F])
_C1 = re.compile(rb"\xc2[\x80-\x9f]")


class Terminal:
    """One stream. All that `feed` has returned, followed by `line`, is the same however it was chunked."""

    def __init__(self) -> None:
        self.line = ""
        """The row that the cursor is in, as it looks now. Later text can still change it."""
        self._column = 0
        self._unfinished = ""

    def feed(self, text: str) -> str:
        """Returns the text that can no longer change."""
        text, self._unfinished = self._unfinished + text, ""
        if (last := text.rfind("\x1b")) >= 0:
            if _UNFINISHED.match(text, last):
                text, self._unfinished = text[:last], text[last:]
            text = _IGNORED.sub("", text)
        text = _without_controls(text)
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        if not ("\r" in text or "\x1b" in text or "\x08" in text):
            return self._write(text)
        first, *rest = _MOVES.split(text)
        done = [self._write(first)]
        for move, after in zip(rest[::2], rest[1::2], strict=True):
            if move[0] == "\r":
                self.line, self._column = self.line if move == "\r" else "", 0
            else:
                self._move(move)
            if after:
                done.append(self._write(after))
        return "".join(done)

    def _move(self, move: str) -> None:
        line, column = self.line, self._column
        kind, number = ("D", 1) if move == "\x08" else (move[-1], int(move[2:-1] or 0))
        if kind != "K":
            steps = number or 1
            target = steps - 1 if kind == "G" else column + steps if kind == "C" else column - steps
            self._column = max(0, min(target, len(line) + 1, WIDTH))  # a jump past the end is one space
        elif number == 0:
            self.line = line[:column]
        elif number == 1:
            self.line = line[column + 1 :].rjust(len(line))
        elif number == 2:
            self.line = ""

    def _write(self, text: str) -> str:
        if "\n" not in text:
            return self._overwrite(text)
        first, last = text.index("\n"), text.rindex("\n") + 1
        done = self._overwrite(text[:first]) + self.line + text[first:last]
        self.line, self._column = "", 0
        return done + self._overwrite(text[last:])

    def _overwrite(self, text: str) -> str:
        if not text:
            return ""
        line, start = self.line, self._column
        self._column = end = start + len(text)
        self.line = line = line[:start].ljust(start) + text + line[end:]
        if end <= WIDTH:
            return ""
        wrapped = (end - 1) // WIDTH * WIDTH
        self.line, self._column = line[wrapped:], end - wrapped
        return line[:wrapped]


def _without_controls(text: str) -> str:
    """On bytes, where deleting is many times faster."""
    data = text.encode(errors="replace").translate(None, _C0)
    return (_C1.sub(b"", data) if b"\xc2" in data else data).decode()
