"""Searches one scenario and gives its verdict, also for a search that ran in shards."""

import time
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

from backlog_sim.engine.executor import Execution
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.search import Findings, Plan
from backlog_sim.engine.shrink import Counterexample
from backlog_sim.run import schedule
from backlog_sim.run.budget import Deepened, deepen, out_of_budget, with_fixed_ties
from backlog_sim.run.compiled import CompiledScenario
from backlog_sim.run.drive import mark_of
from backlog_sim.run.forecast import excess_of_polls
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.types import Place, Scenario

Verdict = Literal["passed", "failed", "skipped"]
Excuse = Literal["unsupported", "inconclusive", "known failure"]
SCHEDULE_BUDGET = 300
"""Executions spent on checking that a `schedule:` block reproduces its failure."""


class Implementation(NamedTuple):
    """Another implementation, as its adapter's `hello` describes it."""

    name: str
    profile: str
    mode: str


@dataclass(frozen=True)
class Result:
    scenario: Scenario
    verdict: Verdict
    executions: int = 0
    """How many the search started, pruned ones included."""
    exhaustive: bool = False
    seconds: float = 0.0
    failure: Failure | None = None
    counterexample: Counterexample | None = None
    """The shrunk execution, unless it is the search as a whole that failed."""
    schedule: str = ""
    """A `schedule:` block that was tried, and brings the failure about again."""
    outcomes: dict[Hashable, tuple[str, ...]] = field(default_factory=dict)
    """The named results as JSON text, each with choices that reach them."""
    marks: frozenset[Hashable] = frozenset()
    reason: str = ""
    """Why it was skipped."""
    excuse: Excuse | None = None
    """The kind of skip, where another implementation is judged."""
    replayed: Execution | None = None
    """The one execution of a replay, whether or not it failed."""
    implementation: Implementation | None = None
    bound: int | None = None
    """It passed on every schedule with up to this many preemptions, and no more was asked."""


def plan_for(scenario: Scenario, backend: Backend, seed: int = 0, max_executions: int | None = None) -> Plan:
    """The search that the file asks for. `max_executions` replaces its budget."""
    asked = scenario.search
    plan = Plan(asked.strategy, max_executions or asked.max_executions, asked.sample, seed, backend.reduce)
    return replace(plan, preemptions=asked.preemptions, shards_agree=True)


def run_scenario(
    scenario: Scenario,
    backend: Backend | None = None,
    plan: Plan | None = None,
    progress: Callable[[int], object] | None = None,
) -> Result:
    """Searches the scenario, by default with the plan that `plan_for` gives."""
    backend = backend or Backend()
    if scenario.profile == "strict" and backend.profile == "core":
        reason = "the scenario is strict, and the implementation is core"
        return Result(scenario, "skipped", reason=reason, excuse="unsupported")
    plan = plan or plan_for(scenario, backend)
    started = time.perf_counter()
    if plan.replay is None and (excess := excess_of_polls(scenario)):
        return Result(scenario, "failed", seconds=time.perf_counter() - started, failure=excess)
    compiled, tally = CompiledScenario(scenario, backend), Tally(progress)
    found = tally.search(compiled, plan)
    failure, block = None, ""
    unfinished = not (found.counterexample or found.exhaustive or found.bound is not None)
    if unfinished and plan.strategy == "exhaustive" and not plan.sample and plan.replay is None:
        deepened = deepen(partial(tally.search, compiled), plan) if plan.deepens else Deepened(None, 0)
        tied = _with_fixed_ties(scenario, backend, plan, found, tally) if deepened.failed is None else None
        failure = out_of_budget(scenario, plan, found, deepened, tied)
        found = found if deepened.failed is None else replace(deepened.failed, executions=tally.executions)
    if found.counterexample is not None:
        failure = found.counterexample.execution.failure
        if plan.shrink_budget != 0 and found.counterexample.execution.choices:
            block = schedule_block(scenario, backend, plan, found.counterexample.execution)
    elif found.exhaustive and backend.reaches_all and plan.shard in (None, (1, 1)) and not plan.prefix:
        failure = unreached(scenario, found.marks)
    return Result(
        scenario,
        "passed" if failure is None else "failed",
        found.executions,
        found.exhaustive,
        time.perf_counter() - started,
        failure,
        found.counterexample,
        block,
        found.outcomes,
        frozenset(found.marks),
        replayed=None if plan.replay is None else found.latest,
        bound=found.bound,
    )


class Tally:
    """Tells `progress` one running count for several searches."""

    def __init__(self, progress: Callable[[int], object] | None) -> None:
        self.executions = 0
        self._progress = progress

    def search(self, compiled: CompiledScenario, plan: Plan) -> Findings:
        before, tell = self.executions, self._progress
        found = compiled.executor().search(plan, tell and (lambda executions: tell(before + executions)))
        self.executions += found.executions
        return found


def _with_fixed_ties(
    scenario: Scenario, backend: Backend, plan: Plan, found: Findings, tally: Tally
) -> Findings | None:
    """The search with `ties: processes_first`, if the file would pass with that and nothing else changed."""
    whole = plan.deepens and plan.shard in (None, (1, 1)) and not plan.prefix
    if not whole or (fixed := with_fixed_ties(scenario, found)) is None:
        return None
    tied = tally.search(CompiledScenario(fixed, backend), replace(plan, shrink_budget=0, try_first=None))
    if tied.counterexample is not None or not (tied.exhaustive or tied.bound is not None):
        return None
    return None if tied.exhaustive and backend.reaches_all and unreached(fixed, tied.marks) else tied


def unreached(scenario: Scenario, marks: Collection[Hashable]) -> Failure | None:
    """Judges a whole exhaustive search. For one in shards, pass the marks of them all."""
    if scenario.schedule and scenario.schedule_is_optional:  # it picks a few of the file's orders
        return None
    narrowed = ("The `schedule` leaves out some orders, and may be why.",) if scenario.schedule else ()
    for index, outcome in enumerate(scenario.outcomes):
        if ("outcome", index) not in marks:
            advice = "If it cannot happen, remove it. If it should, the scenario does not set it up."
            message = "no schedule reaches this entry of `outcomes`"
            return Failure("unreached", message, place=outcome.place, details=(advice, *narrowed))
    for index, (fault, place) in enumerate(scenario.faults):
        if ("fault", index) not in marks:
            advice = f"No schedule makes a `{fault.at}` call that it matches, so it tests nothing."
            return Failure("unreached", "this fault never fired", place=place, details=(advice, *narrowed))
    for step in (step for outer in scenario.steps for step in outer.with_inner()):
        for index in range(len(step.script.interruptions) if step.script else 0):
            if mark_of(step, index) not in marks:
                message = f"no schedule brings this run to entry {index + 1} of its `interruptions`"
                return Failure("unreached", message, place=step.place, details=narrowed)
    return None


def schedule_block(scenario: Scenario, backend: Backend, plan: Plan, execution: Execution) -> str:
    """The shortest form that, pasted into the file, fails as the execution did or reaches its outcome.

    A failure's block is optional, since the mended table may not make the calls that the faulty one made.
    """
    failure = execution.failure
    optional = failure is not None
    if failure is not None and failure.kind in ("diverged", "schedule", "livelock"):
        return ""
    if any(fault.at == "any" for fault, _ in scenario.faults):
        return ""  # only the replay token can say where that struck
    if optional and scenario.schedule and not scenario.schedule_is_optional:
        return ""  # the file fixes its own order, and what it expects may hold in no other
    check = Plan(max_executions=SCHEDULE_BUDGET, reduce=plan.reduce, shrink_budget=0)
    for turns in schedule.candidates(execution.log, execution.unfinished):
        pasted = replace(scenario, schedule=tuple([(turn, Place(1, 1)) for turn in turns]))
        pasted = replace(pasted, schedule_is_optional=optional)
        found = CompiledScenario(pasted, backend).executor().search(check)
        again = found.counterexample and found.counterexample.execution.failure
        if failure is None:
            if again is None and list(found.outcomes) == [execution.outcome]:
                return schedule.as_yaml(turns, optional)
        elif again and again.signature == failure.signature:
            return schedule.as_yaml(turns, optional)
    return ""


def combine(shards: Sequence[Result], reaches_all: bool = True) -> Result:
    """The whole search's result, from that of every shard or of all up to one that failed.

    No shard alone can tell that an outcome is never reached or that a fault never fires.
    """
    telling = next(
        (shard for verdict in ("failed", "skipped") for shard in shards if shard.verdict == verdict), None
    )
    whole = replace(
        telling or shards[0],
        executions=sum([shard.executions for shard in shards]),
        exhaustive=all(shard.exhaustive for shard in shards),
        bound=shards[0].bound if len({shard.bound for shard in shards}) == 1 else None,
        seconds=sum([shard.seconds for shard in shards]),
        outcomes={key: way for shard in reversed(shards) for key, way in shard.outcomes.items()},
        marks=frozenset().union(*[shard.marks for shard in shards]),
    )
    if telling is not None:
        return replace(whole, exhaustive=False, bound=None)
    failure = unreached(whole.scenario, whole.marks) if whole.exhaustive and reaches_all else None
    return whole if failure is None else replace(whole, verdict="failed", failure=failure)
