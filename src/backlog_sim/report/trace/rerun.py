"""Runs a trace's scenario again: on its own schedule, or on every schedule that begins as it did."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from backlog_sim.engine.events import Event
from backlog_sim.engine.replay import from_token
from backlog_sim.report.look import clip
from backlog_sim.report.trace.lines import TraceError, TraceLine, canonical
from backlog_sim.report.trace.records import Trace, event_body
from backlog_sim.report.trace.write import failure_body
from backlog_sim.run.runner import Result
from backlog_sim.scenario.errors import ScenarioError, quote
from backlog_sim.scenario.load import load_text
from backlog_sim.scenario.types import Scenario
from backlog_sim.session import Options, Session
from backlog_sim.spec.describe import describe_event

Progress = Callable[[int], object] | None


class Rerun(NamedTuple):
    result: Result
    options: Options
    kept: Sequence[TraceLine]
    """The trace's lines with which a trace of this result begins."""
    same: bool
    """Whether it failed as the trace did."""


def replay(trace: Trace, given: Options, progress: Progress = None) -> Rerun:
    """`given` says what may be run: a trace alone never starts a process. Raises `TraceError`."""
    scenario, options = _scenario_and_options(trace, given)
    with Session(options) as session:
        result = session.run(scenario, progress)
    _check_it_ran(trace, result)
    if options.replay is None:
        return Rerun(result, options, trace.lines[:1], _fails_alike(trace, result))
    length = len(trace.events)
    if result.counterexample is not None and result.failure and result.failure.kind == "invariant":
        length = min(length, len(result.counterexample.execution.log))  # a newer check may object sooner
    _compare(trace, length, result)
    return Rerun(result, options, _kept(trace, length, result), _fails_alike(trace, result))


def fork(trace: Trace, at: int, given: Options, progress: Progress = None) -> Rerun:
    """Keeps the last choice at or before line `at`, and all before it. Raises `TraceError`."""
    if not 1 <= at <= len(trace.lines):
        raise _invalid(
            trace, f"there is no line {at} to fork at: the trace has lines 1 to {len(trace.lines)}"
        )
    if trace.header.subject != "test" and trace.closing.replay is None:
        raise _invalid(trace, "no schedule decided this failure, so there is none to fork")
    if trace.header.subject == "real":
        raise _invalid(trace, "it was made on real processes, and only a simulated trace can be forked")
    one_run = replace(given, strategy=None, max_executions=None, preemptions=None)
    scenario, options = _scenario_and_options(trace, one_run)
    choices = [
        (index, line.body["who"])
        for index, line in enumerate(trace.events)
        if line.kind == "turn" and line.body.get("data") and line.seq <= at
    ]
    length = choices[-1][0] + 1 if choices else 0
    with Session(options) as session:
        _check_it_ran(trace, first := session.run(scenario))
        _compare(trace, length, first)
        prefix = tuple([who for _, who in choices])
        session.options = options = replace(given, defect=options.defect, prefix=prefix)
        result = session.run(scenario, progress)
    return Rerun(result, options, _kept(trace, length, result), _fails_alike(trace, result))


def _scenario_and_options(trace: Trace, given: Options) -> tuple[Scenario, Options]:
    header, closing = trace.header, trace.closing
    if header.subject == "test":
        raise _invalid(
            trace, f"it is of the Python test {quote(header.name)}, which only Python can run again"
        )
    if (header.subject == "adapter") != (given.adapter is not None):
        needed = "it is of another implementation, and holds no command: give --adapter again"
        raise _invalid(trace, needed if given.adapter is None else "it was not made with --adapter")
    if (header.subject == "real") != (given.backend == "real"):
        needed = "it was made on real processes: give --backend real to start them again"
        raise _invalid(trace, needed if given.backend == "sim" else "it was not made with --backend real")
    if header.defect is not None:
        from backlog_sim.defects import DEFECTS

        if header.defect not in DEFECTS:
            raise _invalid(trace, f"this backlog-sim has no defect {quote(header.defect)}")
    options = replace(given, defect=header.defect)
    if closing.replay is not None:
        try:
            options = replace(options, replay=from_token(closing.replay))
        except ValueError:
            raise _invalid(trace, f"its schedule {quote(closing.replay)} cannot be read") from None
    elif closing.search is not None:
        seed, strategy, budget, shard, preemptions = dict(closing.search).values()
        options = replace(options, seed=seed, strategy=strategy, max_executions=budget)
        options = replace(options, shard=shard and tuple(shard), preemptions=preemptions)
    if (conflict := options.conflict()) is not None:
        raise _invalid(trace, conflict)
    return _scenario(trace), options


def _scenario(trace: Trace) -> Scenario:
    try:
        scenarios = load_text(trace.header.source, trace.header.file)
    except ScenarioError as error:
        raise _invalid(trace, "its scenario does not load", *str(error).split("\n")) from None
    for scenario in scenarios:
        if scenario.case == trace.header.case:
            return scenario
    raise _invalid(trace, "its scenario does not have the case that it names")


def _check_it_ran(trace: Trace, result: Result) -> None:
    """A skip or a broken adapter shows neither that the failure came again nor that it is gone."""
    if result.verdict == "skipped":
        raise _invalid(trace, f"its scenario is now skipped: {result.reason}")
    if result.failure is not None and result.failure.kind == "adapter" and not _fails_alike(trace, result):
        raise _invalid(trace, result.failure.message, *result.failure.details)


def _compare(trace: Trace, length: int, result: Result) -> None:
    execution = result.counterexample.execution if result.counterexample else result.replayed
    log = [] if execution is None else execution.log
    for index, line in enumerate(trace.events[:length]):
        if index < len(log) and (line.kind, canonical(line.body)) == _written(log[index]):
            continue
        now = "no further event"
        if index < len(log):
            kind, body = _written(log[index])
            now = f"{kind} {clip(body.decode(), 300)}  ({log[index].who} {describe_event(log[index])})"
        verdict = "passes" if result.failure is None else f"fails: {result.failure.message}"
        raise TraceError(
            "E_REPLAY_DIVERGED",
            trace.file,
            line.seq,
            f"the replay first differs from the trace at event {line.seq}",
            f"trace:  {line.kind} {clip(canonical(line.body).decode(), 300)}",
            f"replay: {now}",
            f"Followed to its end, the replay {verdict}.",
            "The table or the simulator has changed since the trace was made, or is not deterministic.",
        )


def _written(event: Event) -> tuple[str, bytes]:
    return event.kind, canonical(event_body(event))


def _kept(trace: Trace, length: int, result: Result) -> Sequence[TraceLine]:
    length = min(length, len(result.counterexample.execution.log) if result.counterexample else 0)
    return trace.lines[: trace.events[length - 1].seq if length else 1]


def _fails_alike(trace: Trace, result: Result) -> bool:
    """Whether kind, rule and place are the same. The message may change between versions."""
    now, then = failure_body(result.failure) if result.failure else None, trace.closing.failure
    return now is not None and all(
        now.get(key) == then.get(key) for key in ("kind", "rule", "line", "column")
    )


def _invalid(trace: Trace, cause: str, *details: str) -> TraceError:
    return TraceError("E_INVALID_ARGS", trace.file, None, cause, *details)
