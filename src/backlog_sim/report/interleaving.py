"""The timeline of unmodified code: a narrow lane for each thread and process, beside its source lines.

An execution has hundreds of lines, so only those are shown at which something happened: a wait, an effect on
a process, an error, and the last before a switch and the first after it.
"""

import linecache
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from backlog_sim.engine.events import Event
from backlog_sim.harness.prefix import turn_of
from backlog_sim.report.look import TextStyle, clip, count
from backlog_sim.scenario.errors import printable
from backlog_sim.spec.describe import describe_event

MOST_ROWS = 40
FEW_ROWS = 20
"""Past this many, the starting, joining and ending of threads is left out."""
MOST_LANES = 12
"""Further ones share the last."""
LINES_BEFORE, LINES_AFTER = 3, 2
"""How many of a thread's lines are shown before it is preempted, and after it resumes."""


class Row(NamedTuple):
    time_ms: int
    lane: str
    who: str
    """The lane, or the asyncio task in it."""
    place: str
    text: str
    kind: str
    """`line`, `note`, `wait`, a thread's `start` or `end`, `preempted` or `lag`."""
    key: bool = False
    """It is at a deviation from the plain schedule. `steps_of` sets it on all that a short timeline shows."""


def is_interleaving(log: Sequence[Event]) -> bool:
    return bool(log) and log[0].kind == "stdlib"


def interleaving_lines(
    log: Sequence[Event], preempted: Collection[int], deviations: Collection[int], look: TextStyle
) -> list[str]:
    rows = list(rows_of(log, preempted, deviations))
    rows = rows if look.whole else without_routine(rows)
    shown = set(range(len(rows))) if look.whole else _nearest_to_deviations(rows)
    rows_shown = [rows[index] for index in sorted(shown)]
    lanes = list(dict.fromkeys(row.lane for row in rows_shown if row.lane))
    names, lanes = lanes, lanes[:MOST_LANES]
    who_width = min(max([len(row.who) for row in rows_shown], default=0), 18)
    place_width = min(max([len(row.place) for row in rows_shown], default=0), 24)
    ms_width = max([2, *[len(f"{row.time_ms:,}") for row in rows_shown]])
    margin = " " * (ms_width + 3)
    lines = [
        f"{margin}{'│ ' * n}╷ {printable(', '.join(names[n:]) if n == MOST_LANES - 1 else name)}"
        for n, name in enumerate(lanes)
    ]
    if lines:
        lines[-1] = f"{'ms':>{ms_width + 2}}{lines[-1][ms_width + 2 :]}"
    time_ms, before = None, -1
    for index in sorted(shown):
        row = rows[index]
        if index != before + 1:
            lines.append(f"{margin}{'┊ ' * len(lanes)} … {count(index - before - 1, 'more step')}")
        before = index
        at = min(names.index(row.lane), MOST_LANES - 1) if row.lane else None
        symbol = {"preempted": "~", "wait": "○"}.get(row.kind, "●")
        graph = " ".join([symbol if n == at else "│" for n in range(len(lanes))])
        when, time_ms = f"{row.time_ms:,}" if row.time_ms != time_ms else "", row.time_ms
        mark = "~" if row.kind in ("preempted", "lag") else " "
        place = row.place if len(row.place) <= place_width else "…" + row.place[1 - place_width :]
        who = clip(row.who, who_width) if row.who else ""
        line = f"{mark} {when:>{ms_width}} {graph}  {who:{who_width}}  {place:{place_width}}  {row.text}"
        lines.append(
            look.paint(
                clip(printable(line.rstrip()), look.width), **({"fg": "yellow"} if mark == "~" else {})
            )
        )
    return lines


def rows_of(log: Sequence[Event], preempted: Collection[int], deviations: Collection[int]) -> Iterator[Row]:
    time_ms, choice, last, key = 0, -1, "", False
    tasks: dict[str, str] = {}
    pending: dict[str, Row] = {}
    """The line that each thread has come to. It is a row once the thread is seen to run it."""
    for event in log:
        lane = turn_of(event.who).name if event.who[:1] != "=" else ""
        who = tasks.get(lane) or lane
        if event.kind == "time":
            if event.data > time_ms and last == "=lag":
                yield Row(
                    event.data,
                    "",
                    "",
                    "",
                    f"{event.data - time_ms} ms pass while work is held up",
                    "lag",
                    True,
                )
            time_ms = event.data
        elif event.kind == "turn":
            choice += event.data
            key = key or (event.data and choice in deviations)
            if event.data and choice in preempted and last in pending and pending[last].kind == "line":
                stopped = pending[last]
                yield stopped._replace(text=f"is preempted at: {stopped.text}", kind="preempted", key=True)
            last = event.who if event.who == "=lag" else lane or last
            if lane in pending and pending[lane].kind == "line":
                pending[lane] = pending[lane]._replace(time_ms=time_ms, key=bool(key))
                key = False
        elif event.kind == "task":
            tasks[lane] = event.data
        elif event.kind == "step":
            if lane in pending and pending[lane].kind == "line" and pending[lane].place != event.data:
                yield pending[lane]
            number = event.data.rpartition(":")[2]
            source = linecache.getline(event.job, int(number)).strip() if event.job else ""
            if lane not in pending or pending[lane].place != event.data:
                pending[lane] = Row(time_ms, lane, who, event.data, source, "line" if event.data else "shown")
        elif lane and event.kind != "stdlib":
            if lane in pending and pending[lane].kind == "line":
                yield pending[lane]._replace(time_ms=time_ms)
                pending[lane] = pending[lane]._replace(kind="shown")
            kind = event.job if event.kind == "note" and event.job in ("wait", "start", "end") else "note"
            yield Row(time_ms, lane, who, "", f"  {describe_event(event)}", kind, bool(key))
            key = False


def without_routine(rows: list[Row]) -> list[Row]:
    """Keeps a plain line only if a note follows it, or a preemption or the end is near."""
    kept = set()
    for index, row in enumerate(rows):
        if row.kind == "line" and not row.key and index != len(rows) - 1:
            continue
        before = LINES_BEFORE if row.kind == "preempted" or index == len(rows) - 1 else row.kind != "line"
        near = [*range(max(index - before, 0), index + 1)]
        near += range(index, min(index + (LINES_AFTER + 2) * row.key, len(rows)))
        kept.update([other for other in near if rows[other].lane == row.lane])
    for index in [index for index, row in enumerate(rows) if row.kind == "preempted"]:
        resumed = [other for other in range(index + 1, len(rows)) if rows[other].lane == rows[index].lane]
        kept.update(resumed[:LINES_AFTER])
        if resumed:  # what the others did last, before it went on
            kept.update(range(max(resumed[0] - LINES_BEFORE, index), resumed[0]))
    rows = _with_polls_folded([rows[index] for index in sorted(kept)])
    if len(rows) > FEW_ROWS:
        chores = {
            index
            for index, row in enumerate(rows[:-1])
            if row.kind == "start" or row.text.endswith("to finish")
        }
        chores |= {
            index - 1 for index in chores if rows[index - 1].kind == "line" and not rows[index - 1].key
        }
        rows = [row for index, row in enumerate(rows) if index not in chores and row.kind != "end"]
    return rows


def _with_polls_folded(rows: list[Row]) -> list[Row]:
    """A thread that waits again and again, while nothing else happens, gets its first wait and its last."""
    folded: list[Row] = []
    for lane, group in groupby(rows, lambda row: row.kind in ("line", "wait") and not row.key and row.lane):
        run = list(group)
        waits = [index for index, row in enumerate(run) if row.kind == "wait"]
        if lane and len(waits) > 3:
            more = run[waits[1]]._replace(text=f"  … and {len(waits) - 2:,} more waits")
            run[waits[0] + 1 : waits[-2] + 1] = [more]
        folded += run
    return folded


def _nearest_to_deviations(rows: list[Row]) -> set[int]:
    centres = [*[index for index, row in enumerate(rows) if row.key][-MOST_ROWS:], len(rows) - 1]
    if len(rows) <= MOST_ROWS:
        return set(range(len(rows)))
    near = {
        index
        for centre in centres
        for index in range(max(centre - MOST_ROWS, 0), min(centre + MOST_ROWS, len(rows)))
    }
    return set(
        sorted(near, key=lambda index: (min(abs(index - centre) for centre in centres), -index))[:MOST_ROWS]
    )
