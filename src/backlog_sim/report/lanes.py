"""A timeline as text.

Only one thing happens in a row, so its words may run over the lanes to their right. That lets lanes be
narrow when there are many. Past the point where their names no longer fit, each row names its lane instead.
"""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich.cells import cell_len

from backlog_sim.report.look import PLAIN, TextStyle, clip, count
from backlog_sim.report.timeline import Timeline, TimelineRow

MOST_ROWS = 90
_HEAD, _TAIL, _AROUND = 15, 45, 4
_WIDEST_LANE, _LEAST_TEXT = 32, 30
_STYLES: dict[str, dict[str, Any]] = {
    "call": {"bold": True},
    "return": {"bold": True},
    "preempted": {"fg": "yellow"},
    "fold": {"dim": True},
}


def timeline_lines(
    timeline: Timeline, look: TextStyle = PLAIN, seq: Callable[[int], int] | None = None
) -> list[str]:
    """With `seq`, which numbers an event by its index, the rows carry those numbers."""
    rows = list(timeline.rows) if look.whole else _abridged([row for row in timeline.rows if not row.routine])
    margins = _margins(rows, seq)
    names = [clip(name if kind == "actor" else f"[{name}]", 24) for name, kind in timeline.lanes]
    room = look.width - cell_len(margins[0])
    starts = _starts(names, timeline.rows, room)
    who = 0 if starts else max(map(cell_len, names), default=0) + 2
    heading = _overlay(list(zip(starts, names, strict=True))) if starts else "who".ljust(who) + "what"
    lines = [look.paint(margins[0] + heading, bold=True)]
    for row, margin in zip(rows, margins[1:], strict=True):
        if isinstance(row, int):
            cut = f"⋮ {count(row, 'row')} left out: --full-timeline shows all"
            lines.append(margin + look.paint(cut, dim=True))
            continue
        style = {"fg": "red", "bold": True} if row.failing else _STYLES.get(row.kind, {})
        start = 0 if row.lane is None else starts[row.lane] if starts else who
        for number, text in enumerate(_pieces(row, max(room - start, _LEAST_TEXT))):
            if starts:
                left = _overlay([(at, "│") for at in starts if at < start], start)
            else:
                left = _overlay([(0, "" if row.lane is None or number else names[row.lane])], start)
            end = start + cell_len(text)
            right = _overlay([(at - end, "│") for at in starts if at > end])
            gutter = " " * cell_len(margin) if number else margin
            lines.append(
                look.paint(gutter, **(style if row.failing or row.kind == "preempted" else {}))
                + look.paint(left, dim=bool(starts))
                + look.paint(text, **style)
                + look.paint(right, dim=True)
            )
    return lines


def _pieces(row: TimelineRow, room: int) -> list[str]:
    indent = "  " * min(row.depth, 4)
    text = {"preempted": f"~ {row.text} ~", "fold": f"… {row.text}"}.get(row.kind, row.text)
    mark = " ◀ fails here" if row.failing and row.kind != "failure" else ""
    pieces = textwrap.wrap(text, room, initial_indent=indent, subsequent_indent=indent + "  ", max_lines=6)
    *first, last = pieces or [""]
    return [*first, last + mark] if len(last + mark) <= room else [*first, last, indent + " " + mark]


def _abridged(rows: Sequence[TimelineRow]) -> list[TimelineRow | int]:
    """The start, the end, and what surrounds each mark. A number stands for so many rows left out."""
    if len(rows) <= MOST_ROWS:
        return list(rows)
    kept = {*range(_HEAD), *range(len(rows) - _TAIL, len(rows))}
    marked = [at for at, row in enumerate(rows) if row.failing or row.kind == "preempted"]
    for at in marked[-10:]:
        kept.update(range(max(at - _AROUND, 0), min(at + _AROUND + 1, len(rows))))
    shown: list[TimelineRow | int] = []
    after = 0
    for at in sorted(kept):
        shown += [*rows[after : at + 1]] if at - after < 3 else [at - after, rows[at]]
        after = at + 1
    return shown


def _margins(rows: Sequence[TimelineRow | int], seq: Callable[[int], int] | None) -> list[str]:
    """For the heading and then each row: the mark, the numbers, and the time where it changes."""
    table = [("", "seq", "ms", "line"), *_cells(rows, seq)]
    used = [column for column in (1, 2, 3) if any(cells[column] for cells in table[1:])]
    widths = {column: max([cell_len(cells[column]) for cells in table]) for column in used}
    return [
        f"{cells[0]:2}" + "".join([" " * (widths[c] - cell_len(cells[c])) + cells[c] + "  " for c in used])
        for cells in table
    ]


def _cells(
    rows: Sequence[TimelineRow | int], seq: Callable[[int], int] | None
) -> Iterator[tuple[str, str, str, str]]:
    before = None
    for row in rows:
        if isinstance(row, int):
            before = None
            yield "", "", "", ""
            continue
        source = str(row.source or "")
        yield (
            "✗" if row.failing else "~" if row.kind == "preempted" else "",
            "" if seq is None or row.kind in ("fold", "failure") else str(seq(row.index)),
            "" if row.time_ms == before else str(row.time_ms),
            clip(source if source.isprintable() else ascii(source).strip("'"), 40),
        )
        before = row.time_ms


def _starts(names: Sequence[str], rows: Sequence[TimelineRow], room: int) -> list[int]:
    """The column at which each lane begins, or none if they do not fit."""
    needs = [0] * len(names)
    for row in rows:
        if row.lane is not None:
            needs[row.lane] = max(needs[row.lane], 2 * row.depth + len(row.text) + 2)
    for widest in range(_WIDEST_LANE, 0, -1):
        starts = [0]
        for name, need in zip(names[:-1], needs, strict=False):
            starts.append(starts[-1] + max(cell_len(name) + 2, min(need, widest)))
        if starts[-1] + _LEAST_TEXT <= room:
            return starts[: len(names)]
    return []


def _overlay(parts: Sequence[tuple[int, str]], width: int = 0) -> str:
    line = ""
    for column, text in parts:
        line += " " * (column - cell_len(line)) + text
    return line + " " * (width - cell_len(line))
