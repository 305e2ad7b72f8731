"""A Python test's trace as a page."""

from collections.abc import Sequence
from typing import Any

from backlog_sim.report.html import MOST_STEPS, render
from backlog_sim.report.look import clip
from backlog_sim.report.trace.tests import Step, TestTrace
from backlog_sim.scenario.errors import printable

MOST_LANES = 24
"""Further ones share the last."""
MOST_ACTORS = 60
_STATUS = {
    "wait": ("waiting", "quiet"),
    "end": ("ended", "good"),
    "exit": ("ended", "good"),
    "preempted": ("preempted", "bad"),
}


def page(trace: TestTrace, command: str, notes: Sequence[str] = ()) -> str:
    rows = every = list(trace.steps.values())
    if len(rows) > MOST_STEPS:
        rows = [row for row in rows if row.key][-MOST_STEPS:]
    names = list(dict.fromkeys(row.lane for row in rows if row.lane))
    lanes = names if len(names) <= MOST_LANES else [*names[: MOST_LANES - 1], "others"]
    details = trace.closing.failure.get("details")
    return render(
        "test.html",
        header=trace.header,
        closing=trace.closing,
        message=str(trace.closing.failure.get("message", "")),
        details=list(map(str, details)) if isinstance(details, list) else [],
        rows=rows,
        omitted=trace.closing.omitted + len(every) - len(rows),
        lanes=lanes,
        column={name: min(number, len(lanes) - 1) for number, name in enumerate(names)},
        types=("line", "wait", "preempted", "lag", "call", "return", "fold"),
        states=_states(rows),
        command=command,
        notes=notes,
    )


def _states(rows: Sequence[Step]) -> dict[str, Any]:
    """For each row, where every thread, task and process was last seen."""
    pool: dict[tuple[str, ...], int] = {}
    latest: dict[tuple[str, str], int] = {}
    places: dict[tuple[str, str], str] = {}
    steps = []
    for row in rows:
        if row.lane:
            actor = row.lane, row.who
            place = places[actor] = row.place or places.get(actor, "")
            status, tone = _STATUS.get(row.type, ("ran", "busy"))
            name = row.lane if row.who == row.lane else f"{row.who} in {row.lane}"
            detail = clip(f"{place} {row.text.strip()}".strip(), 160)
            item = "actors", printable(name), status, tone, printable(detail)
            latest[actor] = pool.setdefault(item, len(pool))
        steps.append(list(latest.values())[-MOST_ACTORS:])
    return {"items": list(pool), "steps": steps}
