"""Seams mode: searches a scenario over a foreign table, and says what the findings mean for it."""

from collections.abc import Callable
from dataclasses import replace

from backlog_sim.conformance.dialogue import Dialogue, Inconsistent
from backlog_sim.conformance.foreign import Foreign, Lost
from backlog_sim.conformance.portability import counted_fault, counted_turn, loosened
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.engine.search import Plan
from backlog_sim.run.runner import Result, run_scenario
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.types import Scenario

Start = Callable[[], AdapterProcess]
"""Gives the adapter's process, a new one if the last has stopped."""
Progress = Callable[[int], object] | None

SECOND_LOOK = 40
"""Executions that a passing search spends on testing the assumption in `dialogue.py`."""
WITHOUT_ASSUMPTION = 3_000
"""The most executions once that assumption has proved false."""


def run_seams(start: Start, scenario: Scenario, plan: Plan, progress: Progress = None) -> Result:
    """Raises `AdapterError` if the adapter goes wrong."""
    loose = loosened(scenario)
    result = _search(start, loose, plan, progress)
    if result.failure is not None and result.failure.kind in ("expect", "outcome"):
        why = counted_fault(loose) or (None if _holds_in_any_order(loose) else counted_turn(loose))
        if why is not None:
            differs = result.failure.message
            result = _search(start, loose, plan, progress, expecting=False)
            if result.verdict == "passed":
                result = _inconclusive(result, f"no rule is broken, but {differs}; {why}")
    elif plan.shard is None:
        result = unless_a_fault_is_idle(result)
    return replace(result, scenario=scenario)


def unless_a_fault_is_idle(whole: Result) -> Result:
    """Another implementation need not make the call that a fault names, but then its pass shows nothing."""
    if whole.verdict == "passed" and whole.exhaustive:
        for index, (fault, place) in enumerate(whole.scenario.faults):
            if ("fault", index) not in whole.marks:
                why = f"it makes no `{fault.at}` call that the fault on line {place.line} matches"
                return _inconclusive(whole, why)
    return whole


def probe_seams(start: Start, scenario: Scenario, plan: Plan) -> Result:
    """Holds the table to the rules alone, and to none of the scenario's expectations."""
    result = _search(start, scenario, plan, None, expecting=False)
    if result.failure is not None and result.failure.kind == "budget":  # a probe is only ever a sample
        return _inconclusive(result, result.failure.message)
    return result


def _search(
    start: Start, scenario: Scenario, plan: Plan, progress: Progress, expecting: bool = True
) -> Result:
    link = start()
    hello = link.hello
    scenario = scenario if expecting else replace(scenario, outcomes=())

    def once(foreign: Foreign, plan: Plan) -> Result:
        backend = Backend(
            foreign,
            profile=hello.profile,
            closes=hello.has("close"),
            reaches_all=False,
            observer=None if expecting else lambda step, result: None,
        )
        try:
            result = run_scenario(scenario, backend, plan, progress)
        except Lost as lost:
            raise lost.error from None
        foreign.dialogue.finish()
        return result

    dialogue, budget = Dialogue(link), plan.max_executions
    doubt = "it shrinks if an `unlock` after a mere look at the table has `changed` false"
    try:
        result = once(Foreign(dialogue, hello), plan)
        covered = result.exhaustive or result.bound is not None
        if result.verdict == "passed" and covered and len(scenario.actors) > 1:
            again = once(
                Foreign(dialogue, hello, merging=False),
                replace(plan, max_executions=SECOND_LOOK, deepens=False),
            )
            kept = again if again.counterexample is not None else result
            result = replace(kept, executions=result.executions + again.executions)
    except Inconsistent:
        link.stop()  # it has been sent answers to what it did not ask
        link = start()
        doubt = "its calls share something outside the lock, so no orders can be merged"
        plan = replace(plan, max_executions=min(plan.max_executions, WITHOUT_ASSUMPTION), deepens=False)
        try:
            result = once(Foreign(Dialogue(link), hello, merging=False, assuming=False), plan)
        except Inconsistent as error:
            advice = "It may use no clock, random number or request id, and must keep nothing over a `reset`."
            link.fail(error.message, *error.details, advice)
    if result.failure is not None and result.failure.kind == "schedule":
        return _inconclusive(result, result.failure.message)
    if result.failure is not None and result.failure.kind == "budget":
        failure = replace(result.failure, message=f"{result.failure.message}; {doubt}")
        if plan.max_executions < budget:  # the bound was ours, and not one that the user can raise
            return _inconclusive(result, failure.message)
        return replace(result, failure=failure)
    return result


def _holds_in_any_order(scenario: Scenario) -> bool:
    """Whether its `schedule` only picks one case of a claim about all, as a pasted one does."""
    if not scenario.schedule:
        return True
    return run_scenario(replace(scenario, schedule=()), Backend(reaches_all=False)).verdict == "passed"


def _inconclusive(result: Result, reason: str) -> Result:
    skipped = Result(result.scenario, "skipped", reason=reason, excuse="inconclusive")
    return replace(skipped, executions=result.executions, seconds=result.seconds)
