"""Results as one JSON object, for other programs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backlog_sim.engine.failure import Failure
from backlog_sim.report.causes import likely_causes
from backlog_sim.report.conformance import implementation_of, statuses
from backlog_sim.report.summary import coverage
from backlog_sim.report.terminal import failure_text
from backlog_sim.run.runner import Result

VERSION = 1


@dataclass(frozen=True)
class ReportEntry:
    """A result, with what a report says of it besides."""

    result: Result
    command: str = ""
    """The shell command that reproduces its failure."""
    trace: Path | None = None
    told: str = ""
    """Its failure report as a shard wrote it. A merged result has no execution to make one from."""

    @property
    def report(self) -> str:
        return self.told or failure_text(self.result, self.command)


def document(entries: Sequence[ReportEntry]) -> dict[str, Any]:
    results = [entry.result for entry in entries]
    whole: dict[str, Any] = {"version": VERSION, "scenarios": [_fields(entry) for entry in entries]}
    if causes := likely_causes(results):
        whole["causes"] = causes
    if (who := implementation_of(results)) is None:
        return whole
    found = statuses(results)
    rules = [
        {"rule": row.rule.id, "verdict": row.verdict, "cases": row.cases, **found[row.rule.id]._asdict()}
        for row in coverage(results)
    ]
    return whole | {"implementation": who._asdict(), "rules": rules}


def failure_fields(failure: Failure) -> dict[str, Any]:
    line, column = failure.place or (None, None)
    fields = {"kind": failure.kind, "rule": failure.rule, "message": failure.message}
    fields |= {"line": line, "column": column, "details": list(failure.details)}  # type: ignore[dict-item]
    return fields | dict(zip(("expected", "actual"), failure.compared or (), strict=False))


def _fields(entry: ReportEntry) -> dict[str, Any]:
    result, scenario = entry.result, entry.result.scenario
    fields: dict[str, Any] = {
        "file": scenario.file,
        "name": scenario.name,
        "case": scenario.case,
        "rules": list(scenario.rules),
        "verdict": result.verdict,
        "executions": result.executions,
        "exhaustive": result.exhaustive,
        "seconds": round(result.seconds, 4),
    }
    if result.bound is not None:
        fields["preemptions"] = result.bound
    if result.verdict == "skipped":
        fields |= {"reason": result.reason, "excuse": result.excuse}
    if result.failure is not None:
        fields |= {
            "failure": failure_fields(result.failure),
            "schedule": result.schedule or None,
            "replay": entry.command or None,
            "trace": entry.trace and str(entry.trace),
            "report": entry.report,
        }
    return fields
