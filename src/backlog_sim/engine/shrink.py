"""Makes a failing schedule simple: the fewest preemptions, then the fewest other deviations."""

from functools import partial
from itertools import islice
from typing import NamedTuple

from backlog_sim.engine.executor import Execution, Executor
from backlog_sim.engine.reduction import ReducedSearch
from backlog_sim.engine.replay import Deviations, Follower, diverged, divergence, follow
from backlog_sim.engine.tree import Prefix, TreeSearch

EVENT_BUDGET = 600_000
"""How much each of the two passes may run, so that shrinking takes seconds however long an execution is."""


class Counterexample(NamedTuple):
    execution: Execution
    deviations: Deviations
    preemptions: int
    fewest: bool
    """Whether every schedule with fewer preemptions was ruled out."""
    preempted: tuple[int, ...] = ()
    """The choices that were preemptions."""


def confirm(executor: Executor, execution: Execution) -> tuple[Execution, Follower]:
    """Runs the schedule again. If it goes another way, that is the failure to report."""
    again, follower = follow(executor, dict(enumerate(execution.choices)), lenient=True)
    failure = divergence(executor, execution.log, again.log)
    if failure is None and not fails_alike(again, execution):
        told = [e.failure.message if e.failure else "it passed" for e in (execution, again)]
        failure = diverged("its verdict", f"first: {told[0]}", f"then:  {told[1]}")
    return (again if failure is None else execution._replace(failure=failure)), follower


def shrink(
    executor: Executor, failing: Execution, reduce: bool, prefix: Prefix = (), most: int | None = None
) -> Counterexample:
    """`reduce` says that states may be cached. The choices in `prefix` stay. `most` caps each pass."""
    assert failing.failure is not None
    if failing.failure.kind == "diverged":
        return Counterexample(failing, dict(enumerate(failing.choices)), 0, False)
    budget = EVENT_BUDGET // (len(failing.log) + 50) if most is None else most
    best, follower = confirm(executor, failing)
    assert best.failure is not None
    if best.failure.kind == "diverged":
        return Counterexample(best, follower.deviations, follower.preemptions, False)
    best, follower = _drop_deviations(executor, best, follower, len(prefix), budget)

    fixed = follow(executor, dict(enumerate(prefix)), lenient=True)[1].preemptions if prefix else 0
    fewest = follower.preemptions <= fixed
    if not fewest:
        kind = partial(ReducedSearch, in_order=True) if reduce else TreeSearch
        search = kind(executor, [prefix], follower.preemptions - fixed - 1)
        simpler = next((e for e in islice(search, budget) if fails_alike(e, failing)), None)
        fewest = simpler is not None or search.done
        if simpler is not None:
            best, follower = _drop_deviations(executor, *confirm(executor, simpler), len(prefix), budget)
    return Counterexample(best, follower.deviations, follower.preemptions, fewest, tuple(follower.preempted))


def _drop_deviations(
    executor: Executor, best: Execution, follower: Follower, keep: int, budget: int
) -> tuple[Execution, Follower]:
    """Tries without runs of deviations, long runs first, for as long as that helps."""
    size = len(follower.deviations)
    while size and budget > 0:
        indices = [index for index in follower.deviations if index >= keep]
        for end in range(len(indices), 0, -size):
            dropped = set(indices[max(end - size, 0) : end])
            trial, its = follow(
                executor, {i: n for i, n in follower.deviations.items() if i not in dropped}, lenient=True
            )
            budget -= 1
            simpler = (its.preemptions, len(its.deviations)) < (
                follower.preemptions,
                len(follower.deviations),
            )
            if simpler and fails_alike(trial, best):
                best, follower = trial, its
                break
            if budget <= 0:
                break
        else:
            size //= 2
    return best, follower


def fails_alike(one: Execution, other: Execution) -> bool:
    return (
        one.failure is not None
        and other.failure is not None
        and one.failure.signature == other.failure.signature
    )
