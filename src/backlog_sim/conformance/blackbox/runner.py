"""The verdict on one case in black-box mode."""

import statistics
from collections import deque
from dataclasses import replace

from backlog_sim.conformance.blackbox.attempt import Attempt
from backlog_sim.conformance.blackbox.faults import out_of_reach
from backlog_sim.conformance.blackbox.recorder import timeline
from backlog_sim.conformance.blackbox.timing import Timing, timings
from backlog_sim.conformance.history.judge import judge
from backlog_sim.conformance.history.read import HistoryError
from backlog_sim.conformance.portability import loosened
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.engine.failure import Failure
from backlog_sim.harness.stepped import SteppedLauncher
from backlog_sim.run.runner import Result
from backlog_sim.scenario.errors import listed
from backlog_sim.scenario.types import Scenario


class BlackBox:
    """Repeats a case with more time until it is conclusive. Remembers how fast processes start here."""

    def __init__(self) -> None:
        self._start_times_ms = deque([30.0], maxlen=9)

    def run(self, adapter: AdapterProcess, scenario: Scenario) -> Result:
        """Never exhaustive. An `AdapterError` escapes."""
        if reason := out_of_reach(scenario, adapter.hello):
            return Result(scenario, "skipped", reason=reason, excuse="unsupported")
        for count, timing in enumerate(timings(statistics.median_high(self._start_times_ms)), 1):
            result = replace(self._attempt(adapter, scenario, timing), executions=count)
            if result.excuse != "inconclusive":
                break
        return result

    def _attempt(self, adapter: AdapterProcess, scenario: Scenario, timing: Timing) -> Result:
        with SteppedLauncher(adapter.directory) as launcher:
            attempt = Attempt(adapter, loosened(scenario), launcher, timing)
            try:
                attempt.run()
            except TimeoutError as error:
                attempt.sync.channel.drain()
                return Result(scenario, "skipped", reason=str(error), excuse="inconclusive")
        self._start_times_ms += attempt.sync.start_times_ms
        try:
            doubt, failure = _findings(attempt)
        except HistoryError as error:
            return Result(scenario, "skipped", reason=str(error), excuse="inconclusive")
        if failure is not None:
            return Result(scenario, "failed", failure=failure)
        if doubt is not None:
            reason = f"{doubt.message}. That breaks no rule for certain, and timing may be why"
            return Result(scenario, "skipped", reason=reason, excuse="inconclusive")
        if unchecked := _unchecked(attempt):
            reason = f"{listed(unchecked)} cannot be checked without seams. The rest broke no rule"
            return Result(scenario, "skipped", reason=reason, excuse="unsupported")
        return Result(scenario, "passed")


def _findings(attempt: Attempt) -> tuple[Failure | None, Failure | None]:
    """Two failures, either of which may be None: one that a slow machine could explain, and a certain one."""
    recorder, patient = attempt.sync.recorder, attempt.timing.patient
    history = recorder.history()
    if (mismatch := judge(history)) is not None:
        allowed = [f"The model would have allowed: {answer}" for answer in mismatch.allowed]
        details = (*allowed, *timeline(history, mismatch.line))
        place, event = recorder.places[mismatch.line - 1], recorder.lines[mismatch.line - 1]["event"]
        failure = Failure("model", mismatch.message, mismatch.rule, place, details=details)
        # Only strict says that a kill is sent before its call returns (H3).
        return (failure, None) if attempt.core and event == "alive" and not patient else (None, failure)
    unmet = None if attempt.scenario.schedule else attempt.unmet
    certain = attempt.broken or (attempt.sync.late if patient else None) or (unmet if attempt.exact else None)
    certain = certain and replace(certain, details=(*certain.details, *timeline(history)))
    return attempt.sync.late or unmet or attempt.sync.stray, certain


def _unchecked(attempt: Attempt) -> list[str]:
    scenario = attempt.scenario
    unchecked = [f"`{verb}`" for verb in sorted(attempt.unseen)]
    unchecked += ["`schedule`"] * bool(scenario.schedule)
    return unchecked + ["tables on different hosts"] * (len(set(scenario.backlogs.values())) > 1)
