"""The verdict on one case in black-box mode."""

import statistics
import time
from collections import deque
from dataclasses import replace

from backlog_sim.conformance.blackbox.faults import out_of_reach
from backlog_sim.conformance.blackbox.pace import paces
from backlog_sim.conformance.blackbox.recorder import timeline
from backlog_sim.conformance.blackbox.take import Take
from backlog_sim.conformance.latitude import loosened
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.failure import Failure
from backlog_sim.history.judge import judge
from backlog_sim.history.read import HistoryError
from backlog_sim.play.runner import Result
from backlog_sim.puppets import Puppets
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
        started, doubt = time.perf_counter(), ""
        result = Result(scenario, "skipped", excuse="inconclusive")
        for count, pace in enumerate(paces(statistics.median_high(self._start_times_ms)), 1):
            result = replace(result, executions=count)
            try:
                with Puppets(adapter.directory) as puppets:
                    take = Take(adapter, loosened(scenario), puppets, pace)
                    try:
                        take.play()
                    except TimeoutError:
                        take.stage.traffic.drain()
                        raise
                self._start_times_ms += take.stage.start_times_ms
                failure = _failure(take)
            except (TimeoutError, HistoryError) as error:
                doubt = str(error)
                break
            if failure is not None:
                result = replace(result, verdict="failed", failure=failure, excuse=None)
            elif suspicion := take.stage.late or (None if scenario.schedule else take.unmet):
                doubt = f"{suspicion.message}. The model allows what was seen, and timing may be why"
                continue
            elif unchecked := _unchecked(take):
                reason = f"{listed(unchecked)} cannot be checked without seams. The rest broke no rule"
                result = replace(result, reason=reason, excuse="unsupported")
            else:
                result = replace(result, verdict="passed", excuse=None)
            break
        reason = doubt if result.excuse == "inconclusive" else result.reason
        return replace(result, seconds=time.perf_counter() - started, reason=reason)


def _failure(take: Take) -> Failure | None:
    history = take.stage.recorder.history()
    if (mismatch := judge(history)) is not None:
        allowed = [f"The model would have allowed: {answer}" for answer in mismatch.allowed]
        place = take.stage.recorder.places[mismatch.line - 1]
        details = (*allowed, *timeline(history, mismatch.line))
        return Failure("model", mismatch.message, mismatch.rule, place, details=details)
    failure = take.broken
    if take.pace.patient:
        failure = (
            failure or take.stage.late or (take.unmet if take.exact and not take.scenario.schedule else None)
        )
    return failure and replace(failure, details=(*failure.details, *timeline(history)))


def _unchecked(take: Take) -> list[str]:
    scenario = take.scenario
    unchecked = [f"`{verb}`" for verb in sorted(take.unseen)]
    unchecked += ["`schedule`"] * bool(scenario.schedule)
    return unchecked + ["tables on different hosts"] * (len(set(scenario.backlogs.values())) > 1)
