"""What a scenario may say of `backlog` and not of another implementation, because the rules leave it free."""

import re
from dataclasses import replace
from typing import Any

from backlog_sim.conformance.calls import steps_of
from backlog_sim.harness.script import Fault
from backlog_sim.run.compiled import FINALLY
from backlog_sim.scenario.types import Pattern, Scenario, Step

_OUR_MARKER = re.compile(r"\n\[\.\.\. \d+ bytes left out \.\.\.\]\n")
_WORDED = ("detail", "stdout_path", "stderr_path")
_FIXED_IN_NUMBER = ("scratch", "spawn")
_REPEATABLE = ("poll", "read", "kill", "remove", "sink")


def loosened(scenario: Scenario) -> Scenario:
    """Without the expectations of our own wording, and of counts and times that are ours alone.

    The invariants still judge what those stood for: a cut (S5), the polls of a window (W2), one line (T4).
    """
    odd_what = any(not step.what.isprintable() or "  " in step.what for step in steps_of(scenario))

    def loosen(actor: str, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        # A close waits for deaths at an interval of its own, but not at all if it can kill nothing (R5).
        may_wait = not any(
            fault in (Fault("kill"), Fault("kill", actor=actor)) for fault, _ in scenario.faults
        )
        closed, kept = False, []
        for step in steps:
            closed = closed or step.verb == "close"
            free = _counts_freely(step) or (step.verb == "now" and closed and may_wait)
            if step.expect is None or free or (odd_what and step.verb == "status" and _is_text(step.expect)):
                kept.append(replace(step, expect=None))
            else:
                kept.append(replace(step, expect=_unworded(step.expect)))
        return tuple(kept)

    outcomes: list[Pattern] = []
    for outcome in map(_unworded, scenario.outcomes):
        if all(outcome.value != other.value for other in outcomes):
            outcomes.append(outcome)
    actors = {name: loosen(name, steps) for name, steps in scenario.actors.items()}
    return replace(scenario, actors=actors, final=loosen(FINALLY, scenario.final), outcomes=tuple(outcomes))


def counted_fault(scenario: Scenario) -> str | None:
    """Why its results may rightly differ for an implementation that makes more calls or fewer."""
    for fault, place in scenario.faults:
        if _is_free(fault.at, fault.nth):
            return (
                f"the fault on line {place.line} counts `{fault.at}` calls, whose number the rules leave free"
            )
    for step in steps_of(scenario):
        if step.verb == "calls" and step.name and step.arg not in _FIXED_IN_NUMBER and scenario.outcomes:
            return f"line {step.place.line} counts `{step.arg}` calls, whose number the rules leave free"
    return None


def counted_turn(scenario: Scenario) -> str | None:
    """The same, for its `schedule`."""
    for turn, place in scenario.schedule:
        if turn.steps is not None or (turn.until and _is_free(turn.until, turn.nth)):
            return f"the schedule on line {place.line} counts steps, whose number the rules leave free"
    return None


def _is_free(seam: str, nth: int | None) -> bool:
    return nth is not None and (seam == "lock" or (nth > 1 and seam in _REPEATABLE))


def _counts_freely(step: Step) -> bool:
    if step.verb != "calls" or step.arg in _FIXED_IN_NUMBER or step.expect is None:
        return False
    return not (step.expect.value == 0 and step.arg in ("read", "sink", "kill"))


def _is_text(pattern: Pattern) -> bool:
    return isinstance(pattern.value, str)


def _unworded(pattern: Pattern) -> Pattern:
    return pattern._replace(value=_without_wording(pattern.value))


def _without_wording(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_wording(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: _without_wording(item) for key, item in value.items() if not _is_wording(key, item)}


def _is_wording(key: str, value: object) -> bool:
    if not isinstance(value, str):
        return False
    return key in _WORDED or (key in ("stdout", "stderr") and bool(_OUR_MARKER.search(value)))
