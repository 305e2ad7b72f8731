"""A Python test's failing execution as rows that stand alone: with source text, and with no code to run."""

from backlog_sim.engine.shrink import Counterexample
from backlog_sim.report.interleaving import Row, is_interleaving, rows_of, without_routine
from backlog_sim.report.timeline import timeline_of

MOST_STEPS = 5_000
"""Of a longer execution, only what bears on the failure is kept, and of that the end."""


def steps_of(found: Counterexample) -> tuple[list[Row], int]:
    """The rows, and how many were left out. A row is `key` if a short timeline would show it."""
    log = found.execution.log
    if is_interleaving(log):
        rows = list(rows_of(log, found.preempted, found.deviations))
        brief = {id(row) for row in without_routine(rows)}
        rows = [row._replace(key=id(row) in brief) for row in rows]
    else:
        lanes, every = timeline_of(found)
        rows = []
        for row in every:
            lane = "" if row.lane is None else lanes[row.lane].name
            rows.append(
                Row(row.time_ms, lane, lane, str(row.source or ""), row.text, row.kind, not row.routine)
            )
    kept = rows if len(rows) <= MOST_STEPS else [row for row in rows if row.key][-MOST_STEPS:]
    return kept, len(rows) - len(kept)
