"""The verdict on one case in black-box mode."""

import statistics
import time
from collections import deque
from dataclasses import replace

from backlog_sim.conformance.blackbox.faults import out_of_reach
from backlog_sim.conformance.blackbox.pace import Pace, paces
from backlog_sim.conformance.blackbox.recorder import timeline
from backlog_sim.conformance.blackbox.take import Take
from backlog_sim.conformance.history.judge import judge
from backlog_sim.conformance.history.read import HistoryError
from backlog_sim.conformance.latitude import loosened
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.engine.failure import Failure
from backlog_sim.harness.stepped import Puppets
from backlog_sim.run.runner import Result
from backlog_sim.scenario.errors import listed
from backlog_sim.scenario.types import Scenario


class BlackBox:
    """Keeps, from case to case, how fast the machine is."""

    def __init__(self) -> None:
        self._start_times_ms = deque([30.0], maxlen=9)

    def run(self, adapter: AdapterProcess, scenario: Scenario) -> Result:
        """Never exhaustive. An `AdapterError` escapes."""
        if reason := out_of_reach(scenario, adapter.hello):
            return Result(scenario, "skipped", reason=reason, excuse="unsupported")
        started, result = time.perf_counter(), Result(scenario, "skipped")
        for count, pace in enumerate(paces(statistics.median_high(self._start_times_ms)), 1):
            result = self._take(adapter, scenario, pace)
            result = replace(result, executions=count, seconds=time.perf_counter() - started)
            if result.excuse != "inconclusive":
                break
        return result

    def _take(self, adapter: AdapterProcess, scenario: Scenario, pace: Pace) -> Result:
        with Puppets(adapter.directory) as puppets:
            take = Take(adapter, loosened(scenario), puppets, pace)
            try:
                take.play()
            except TimeoutError as error:
                take.stage.traffic.drain()
                return Result(scenario, "skipped", reason=str(error), excuse="inconclusive")
        self._start_times_ms += take.stage.start_times_ms
        try:
            doubt, failure = _findings(take)
        except HistoryError as error:
            return Result(scenario, "skipped", reason=str(error), excuse="inconclusive")
        if failure is not None:
            return Result(scenario, "failed", failure=failure)
        if doubt is not None:
            reason = f"{doubt.message}. That breaks no rule for certain, and timing may be why"
            return Result(scenario, "skipped", reason=reason, excuse="inconclusive")
        if unchecked := _unchecked(take):
            reason = f"{listed(unchecked)} cannot be checked without seams. The rest broke no rule"
            return Result(scenario, "skipped", reason=reason, excuse="unsupported")
        return Result(scenario, "passed")


def _findings(take: Take) -> tuple[Failure | None, Failure | None]:
    """What a slow machine could explain, and what it could not."""
    recorder, patient = take.stage.recorder, take.pace.patient
    history = recorder.history()
    if (mismatch := judge(history)) is not None:
        allowed = [f"The model would have allowed: {answer}" for answer in mismatch.allowed]
        details = (*allowed, *timeline(history, mismatch.line))
        place, event = recorder.places[mismatch.line - 1], recorder.lines[mismatch.line - 1]["event"]
        failure = Failure("model", mismatch.message, mismatch.rule, place, details=details)
        # Only strict says that a kill is sent before its call returns (H3).
        return (failure, None) if take.core and event == "alive" and not patient else (None, failure)
    unmet = None if take.scenario.schedule else take.unmet
    certain = take.broken or (take.stage.late if patient else None) or (unmet if take.exact else None)
    certain = certain and replace(certain, details=(*certain.details, *timeline(history)))
    return take.stage.late or unmet or take.stage.stray, certain


def _unchecked(take: Take) -> list[str]:
    scenario = take.scenario
    unchecked = [f"`{verb}`" for verb in sorted(take.unseen)]
    unchecked += ["`schedule`"] * bool(scenario.schedule)
    return unchecked + ["tables on different hosts"] * (len(set(scenario.backlogs.values())) > 1)
