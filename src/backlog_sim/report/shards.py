"""What a shard's JSON report carries for `merge`, and putting such reports together."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from backlog_sim.conformance.seams import unless_a_fault_is_idle
from backlog_sim.engine.failure import Failure, Kind
from backlog_sim.engine.shards import MOST_SHARDS
from backlog_sim.report.json import ReportEntry
from backlog_sim.run.runner import Excuse, Implementation, Result, Verdict, combine
from backlog_sim.scenario.errors import BadInput, ScenarioError, listed, printable, printable_lines
from backlog_sim.scenario.load import load_text
from backlog_sim.scenario.types import Scenario
from backlog_sim.session import Options

VERSION = 2
"""Version 1 split a search in another way, so the two do not merge with each other."""
MOST_BYTES = 64 << 20
_Number = Annotated[int, Field(ge=1, le=MOST_SHARDS)]


class _Shard(BaseModel):
    index: _Number
    count: _Number
    options: dict[str, str | int | bool | None]
    """All that must be alike for the shards to be parts of one search."""
    sources: dict[str, str]
    marks: list[list[tuple[str, int | None]]]
    """For each case, the outcomes that it reached and the faults that it fired."""


class _Failure(BaseModel):
    kind: Kind
    message: str
    rule: str | None
    line: int | None
    column: int | None
    details: list[str]
    expected: Any = None
    actual: Any = None


class _Case(BaseModel):
    file: str
    case: int | None
    verdict: Verdict
    executions: int
    exhaustive: bool
    seconds: Annotated[float, Field(allow_inf_nan=False, ge=0, le=1e12)]
    preemptions: Annotated[int, Field(ge=0)] | None = None
    reason: str = ""
    excuse: Excuse | None = None
    failure: _Failure | None = None
    schedule: str | None = None
    replay: str | None = None
    trace: str | None = None
    report: str = ""


class _Report(BaseModel):
    file: Path
    version: int
    shard: _Shard
    scenarios: Annotated[list[_Case], Field(min_length=1)]
    implementation: Implementation | None = None


class Merged(NamedTuple):
    """The whole run, with those of its options that bear on its notes and its exit status."""

    entries: list[ReportEntry]
    defect: str | None
    fail_inconclusive: bool


def shard_fields(results: Sequence[Result], options: Options, fail_inconclusive: bool) -> dict[str, Any]:
    """What a shard adds to, and changes in, the JSON report."""
    assert options.shard is not None
    names = "seed", "defect", "strategy", "max_executions", "preemptions"
    shared = {name: getattr(options, name) for name in names}
    if fail_inconclusive:  # only if set, so that it still merges with a report that lacks the key
        shared["fail_inconclusive"] = True
    shard = {
        "index": options.shard[0],
        "count": options.shard[1],
        "options": {**shared, "adapter": options.adapter is not None},  # its path may differ by machine
        "sources": {result.scenario.file: result.scenario.source for result in results},
        "marks": [sorted(result.marks, key=repr) for result in results],
    }
    return {"version": VERSION, "shard": shard}


def merge_reports(paths: Sequence[Path]) -> Merged:
    """Raises `BadInput` unless the files are exactly the shards of one run."""
    reports = sorted(map(_read, paths), key=lambda report: report.shard.index)
    _check_whole(reports)
    first = reports[0]
    try:
        loaded = [case for file, text in first.shard.sources.items() for case in load_text(text, file)]
    except ScenarioError as error:
        raise BadInput(f"{first.file}:1:1: a scenario in it does not load:\n{error}") from None
    scenarios = {(scenario.file, scenario.case): scenario for scenario in loaded}
    adapter, defect, fail_inconclusive = map(
        first.shard.options.get, ("adapter", "defect", "fail_inconclusive")
    )
    entries = []
    for number, case in enumerate(first.scenarios):
        if (scenario := scenarios.get((case.file, case.case))) is None:
            raise BadInput(f"{first.file}:1:1: it lacks the scenario {case.file}")
        parts = [_entry(scenario, report.scenarios[number], report.shard.marks[number]) for report in reports]
        telling = next((part for part in parts if part.result.verdict == "failed"), parts[0])
        whole = combine([part.result for part in parts], reaches_all=not (adapter or defect))
        whole = unless_a_fault_is_idle(whole) if adapter else whole
        entries.append(replace(telling, result=replace(whole, implementation=first.implementation)))
    return Merged(entries, str(defect) if defect else None, bool(fail_inconclusive))


def _read(path: Path) -> _Report:
    def refused(cause: str, line: int = 1, column: int = 1) -> BadInput:
        return BadInput(printable(f"{path}:{line}:{column}: {cause}"))

    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise refused(f"it is past the limit of {MOST_BYTES >> 20} MiB")
        found = json.loads(data)
    except OSError as error:
        raise refused(f"cannot read it: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise refused(f"it is not JSON: {error.msg}", error.lineno, error.colno) from None
    except (ValueError, RecursionError):
        raise refused("it is not JSON that can be read") from None
    if not isinstance(found, dict) or "shard" not in found:
        raise refused("it is not the report of a shard; make one with `run --shard I/N --json`")
    if found.get("version") not in (1, VERSION):
        raise refused(f"it is not of version 1 or {VERSION}, which this backlog-sim reads")
    try:
        report = _Report.model_validate({**found, "file": path})
    except ValidationError as error:
        first = error.errors()[0]
        raise refused(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    shard, cases = report.shard, report.scenarios
    torn = any((case.verdict == "failed") != (case.failure is not None) for case in cases)
    if torn or len(shard.marks) != len(cases) or shard.index > shard.count:
        raise refused("its parts do not agree with each other")
    return report


def _check_whole(reports: Sequence[_Report]) -> None:
    def traits(report: _Report) -> dict[str, object]:
        return {
            "version": report.version,
            "number of shards": report.shard.count,
            "options": report.shard.options,
            "implementation": report.implementation,
            "list of cases": [(case.file, case.case) for case in report.scenarios],
            "scenario text": {file: text.splitlines() for file, text in report.shard.sources.items()},
        }

    first, seen = reports[0], Counter([report.shard.index for report in reports])
    wanted = traits(first)
    for report in reports:
        for name, value in traits(report).items():
            if value != wanted[name]:
                raise BadInput(f"{report.file}:1:1: it differs from {first.file} in its {name}")
        if seen[report.shard.index] > 1:
            raise BadInput(f"{report.file}:1:1: shard {report.shard.index} is given more than once")
    if missing := [str(index) for index in range(1, first.shard.count + 1) if index not in seen]:
        raise BadInput(
            f"{first.file}:1:1: of {first.shard.count} shards, these are missing: {listed(missing)}"
        )


def _entry(scenario: Scenario, case: _Case, marks: Sequence[tuple[str, int | None]]) -> ReportEntry:
    failure = None
    if (told := case.failure) is not None:
        place = (told.line, told.column) if told.line and told.column else None
        compared = (told.expected, told.actual) if "expected" in told.model_fields_set else None
        failure = Failure(told.kind, told.message, told.rule, place, compared, tuple(told.details))
    alike = case.model_dump(include={"verdict", "executions", "exhaustive", "seconds", "reason", "excuse"})
    result = Result(scenario, failure=failure, schedule=case.schedule or "", marks=frozenset(marks), **alike)
    result = replace(result, bound=case.preemptions)
    report = printable_lines(case.report or (told.message if told else ""))
    return ReportEntry(result, case.replay or "", Path(case.trace) if case.trace else None, report)
