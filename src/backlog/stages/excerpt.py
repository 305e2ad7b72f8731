"""What is kept of a stream that may be over its budget: the head, the tail and the errors (V2, V3).

While text comes in, a budget's worth of each is stored. Only at the end is it known how much room this stream
has beside the rest of the result, and then rows are chosen from the three until that room is full.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from backlog.stages import elision
from backlog.stages.budget import cost
from backlog.stages.error_lines import error_places

_ROW_CHARS = 160
_ROW = re.compile(rf"[^\n]{{0,{_ROW_CHARS - 1}}}\n|[^\n]{{1,{_ROW_CHARS}}}")
"""The unit that is shown or left out: a line, or part of a long one."""
_ERROR_ROWS = 3
_ROWS_AFTER_ERROR = 2
_MOST_PLACES = 100
"""How many errors of each sign are looked at in one piece, once there are more than could be shown."""


class _Piece(NamedTuple):
    """Text, and the bytes and lines of the stream that it is or, if it is a marker, stands for."""

    start: int
    end: int
    line: int
    next_line: int
    starts_line: bool
    text: str
    is_marker: bool = False

    def followed_by(self, text: str) -> "_Piece":
        end, next_line = self.end + len(text.encode()), self.next_line + text.count("\n")
        starts_line = self.text[-1] == "\n" if self.text else self.starts_line
        return _Piece(self.end, end, self.next_line, next_line, starts_line, text)


_NOTHING = _Piece(0, 0, 1, 1, True, "")


class _Error(NamedTuple):
    rows: list[_Piece]
    around: list[_Piece]


class Excerpt:
    """With no budget, it keeps everything."""

    def __init__(self, budget: int | None) -> None:
        self._budget = budget
        self._head: list[_Piece] = []
        self._tail: deque[_Piece] = deque()
        self._last = _NOTHING
        self._chars = self._tail_chars = 0
        self._kinds: set[bytes] = set()
        self._errors: tuple[list[_Error], list[_Error]] = [], []
        """The first of each kind, and those that differ from an earlier one only in their numbers."""
        self._error_chars = [0, 0]

    def add(self, text: str) -> None:
        self._keep(self._last.followed_by(text))

    def add_marker(self, text: str, size_bytes: int, lines: int) -> None:
        start, _, line, _, starts_line, *_ = self._last.followed_by("")
        self._keep(_Piece(start, start + size_bytes, line, line + lines, starts_line, text, is_marker=True))

    def whole(self) -> str | None:
        """All of the text, unless it has more characters than the budget."""
        if self._budget is not None and self._chars > self._budget:
            return None
        return "".join([piece.text for piece in self._head])

    def within(self, room: int, ref: str | None) -> str:
        """As much as costs `room` at most. Markers point to the offload `ref`."""
        last = self._last
        head = list(_first(room, chain.from_iterable(map(_rows, self._head))))
        ends = (reversed(list(_rows(piece, len(piece.text) - room))) for piece in reversed(self._tail))
        tail = list(_first(room, chain.from_iterable(ends)))
        errors = [*self._errors[0], *self._errors[1]]

        longest = _marker(last.end, last.next_line, last.next_line + 1, elision.LONGEST_REF)
        choice = _Choice(last.end, cost(longest))
        choice.take_run(tail, room * 25 // 100)
        choice.take_run(head, room * 35 // 100)
        choice.take_each([error.rows for error in errors], room * 85 // 100)
        choice.take_each([error.around for error in errors if error.rows[0].start in choice.rows], room)
        choice.take_each([error.rows for error in errors], room)
        choice.take_run(tail, (choice.cost + room) // 2)
        choice.take_run(head, room)
        choice.take_run(tail, room)

        shown, before = [], _NOTHING
        for row in [*sorted(choice.rows.values()), last.followed_by("")]:
            if row.start > before.end:
                if row.is_marker:  # it speaks of the line above, which is gone
                    continue
                marker = _marker(row.start - before.end, before.next_line, row.line - row.starts_line, ref)
                shown.append(marker[1:] if before.text[-1:] in ("", "\n") else marker)
            shown.append(row.text)
            before = row
        return "".join(shown)

    def _keep(self, piece: _Piece) -> None:
        if self._budget is None or self._chars <= self._budget:
            self._head.append(piece)
        self._last = piece
        self._chars += len(piece.text)
        if self._budget is None:
            return
        self._tail.append(piece)
        self._tail_chars += len(piece.text)
        while self._tail_chars - len(self._tail[0].text) >= self._budget:
            self._tail_chars -= len(self._tail.popleft().text)
        if not piece.is_marker and self._error_chars[0] < self._budget:
            self._keep_errors(piece, self._budget)

    def _keep_errors(self, piece: _Piece, budget: int) -> None:
        text, done = piece.text, 0
        for place in error_places(text, None if self._error_chars[1] < budget else _MOST_PLACES):
            if place < done:
                continue
            start = max(text.rfind("\n", 0, place) + 1, place - _ROW_CHARS)
            done = text.find("\n", place, place + _ROW_CHARS) + 1 or place + _ROW_CHARS
            kind = text[start:done].encode().translate(None, b"0123456789")
            repeated = kind in self._kinds
            if self._error_chars[repeated] < budget:
                self._kinds.add(kind)
                self._error_chars[repeated] += done - start
                self._errors[repeated].append(_error_at(piece, start))


class _Choice:
    """The rows to show, and their cost with a marker for each gap."""

    def __init__(self, size_bytes: int, marker_cost: int) -> None:
        self.rows: dict[int, _Piece] = {}
        self.cost = cost("") + marker_cost
        self._marker_cost = marker_cost
        self._starts, self._ends = {size_bytes}, {0}

    def take_run(self, rows: Iterable[_Piece], room: int) -> None:
        all(self._take([row], room) for row in rows)

    def take_each(self, groups: Iterable[list[_Piece]], room: int) -> None:
        for rows in groups:
            self._take(rows, room)

    def _take(self, rows: list[_Piece], room: int) -> bool:
        """All of the rows, which are in order, or none."""
        rows = [row for row in rows if row.start not in self.rows]
        total, end = self.cost, 0
        for row in rows:
            gaps = 1 - (row.start == end or row.start in self._ends) - (row.end in self._starts)
            total, end = total + cost(row.text) - cost("") + gaps * self._marker_cost, row.end
        if rows and total > room:
            return False
        self.cost = total
        for row in rows:
            self.rows[row.start] = row
            self._starts.add(row.start)
            self._ends.add(row.end)
        return True


def _marker(size_bytes: int, line: int, last_line: int, ref: str | None) -> str:
    return elision.marker(size_bytes, elision.in_offload(ref, line, last_line) if ref else "")


def _rows(piece: _Piece, place: int = 0) -> Iterator[_Piece]:
    """The piece's rows, from the one that holds this character."""
    if piece.is_marker:
        yield piece
        return
    place = max(place, 0)
    place -= (place - piece.text.rfind("\n", 0, place) - 1) % _ROW_CHARS
    row = piece._replace(end=piece.start, next_line=piece.line, text="").followed_by(piece.text[:place])
    for match in _ROW.finditer(piece.text, place):
        yield (row := row.followed_by(match[0]))


def _first(chars: int, rows: Iterable[_Piece]) -> Iterator[_Piece]:
    for row in rows:
        if (chars := chars - len(row.text)) < 0:
            return
        yield row


def _error_at(piece: _Piece, place: int) -> _Error:
    rows = list(islice(_rows(piece, place), _ERROR_ROWS + _ROWS_AFTER_ERROR))
    count = next((n for n, row in enumerate(rows[:_ERROR_ROWS], 1) if row.text[-1] == "\n"), _ERROR_ROWS)
    before = list(islice(_rows(piece, place - 1), bool(place)))
    around = [row for row in before if row.start < rows[0].start] + rows[count : count + _ROWS_AFTER_ERROR]
    return _Error(rows[:count], around)
