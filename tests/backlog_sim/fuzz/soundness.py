"""Holds the reduced search against searches that assume nothing about footprints or fingerprints."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby, islice
from random import Random
from typing import NamedTuple

from backlog_sim.defects import DEFECTS
from backlog_sim.engine.executor import Execution
from backlog_sim.engine.reduction import ReducedSearch
from backlog_sim.engine.sample import PctSearch, RandomSearch
from backlog_sim.engine.tree import TreeSearch
from backlog_sim.fuzz.drawing import for_each, lenient, scenario_of
from backlog_sim.fuzz.strategies import Document, scenarios
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.types import Scenario

Finding = tuple[Hashable, ...]
"""An outcome, a violation or a fault that fired."""
DEFECTS_TRIED = 12
BOUNDS = (0, 1, 2, 3)
SHARDS = 3


class Comparison(NamedTuple):
    whole: bool
    """Whether the plain search finished. If not, a sample stood in for the rest of it."""
    reduced_executions: int
    plain_executions: int
    outcomes: int
    violations: int
    missed: frozenset[Finding]
    invented: frozenset[Finding]
    """What only the reduced search found."""
    bounds: int
    """How many bounds on preemptions were compared."""


def comparisons(
    count: int, seed: int, budget: int
) -> Iterator[tuple[Document, str | None, Comparison | None]]:
    """Each generated scenario against `backlog`, and then against a defect that shows in it, if one does."""
    documents: list[Document] = []
    strategy = scenarios(most_steps=3, questions=True)
    for_each(strategy, lambda document: documents.append(document), count, seed, shrink=False)
    random = Random(seed)
    for document in documents:
        scenario = scenario_of(document)
        yield document, None, (sound := compare(scenario, Backend(), budget))
        tried = random.sample(list(DEFECTS.values()), DEFECTS_TRIED) if sound else []
        if defect := next((defect for defect in tried if _shows(scenario, defect.backend())), None):
            yield document, defect.name, (faulty := compare(scenario, defect.backend(), budget))
            if faulty and faulty.reduced_executions > 1:  # an objection of the model turns sleep sets off
                yield document, defect.name, compare(scenario, defect.backend(), budget, with_model=False)


def compare(scenario: Scenario, backend: Backend, budget: int, with_model: bool = True) -> Comparison | None:
    """All searches go on past failures. None if even the reduced one needs more than the budget.

    The reduced search is run whole, in shards, and under each bound that the plain one completes.
    """
    compiled = lenient(scenario, backend)
    executor = partial(CheckedExecutor, compiled, with_model=with_model)
    reduced, plain = executor(), executor()
    graph, tree = ReducedSearch(reduced), TreeSearch(plain)
    found = _findings(islice(graph, budget))
    if not graph.done:
        return None
    by_cost = {
        cost: _findings(some) for cost, some in groupby(islice(tree, budget), lambda _: tree.preemptions)
    }
    truth = frozenset().union(*by_cost.values())
    if not tree.done:
        samples = [islice(kind(executor(), 0), budget // 4) for kind in (RandomSearch, PctSearch)]
        truth |= _findings(chain(*samples))
    missed, invented = set(truth - found), set(found - truth if tree.done else ())

    def hold(name: str, theirs: frozenset[Finding], due: frozenset[Finding]) -> None:
        missed.update([(name, *finding) for finding in due - theirs])
        invented.update([(name, *finding) for finding in theirs - found])

    common = 1 + reduced.executions % 4
    if reduced.executions > common:
        hold("in shards", _in_shards(executor, None, common), found)
    bounds = [most for most in BOUNDS if most < tree.preemptions or (tree.done and most == tree.preemptions)]
    for most in bounds:
        due = frozenset().union(*[some for cost, some in by_cost.items() if cost <= most])
        hold(f"within {most}", _findings(ReducedSearch(executor(), most_preemptions=most)), due)
        if most == bounds[-1] and reduced.executions > common:
            hold(f"in shards within {most}", _in_shards(executor, most, common), due)
    outcomes, violations = (sum([entry[0] == kind for entry in found]) for kind in ("outcome", "violation"))
    counts = reduced.executions, plain.executions, outcomes, violations
    return Comparison(tree.done, *counts, frozenset(missed), frozenset(invented), len(bounds))


def _in_shards(executor: Callable[[], CheckedExecutor], most: int | None, common: int) -> frozenset[Finding]:
    searches = [ReducedSearch(executor(), most_preemptions=most) for _ in range(SHARDS)]
    return _findings(chain(*[each.shard(index, SHARDS, common) for index, each in enumerate(searches, 1)]))


def _shows(scenario: Scenario, backend: Backend) -> bool:
    sample = islice(RandomSearch(CheckedExecutor(lenient(scenario, backend)), 0), 4)
    return any(execution.failure and execution.failure.rule for execution in sample)


def _findings(executions: Iterable[Execution]) -> frozenset[Finding]:
    found: set[Finding] = set()
    for execution in executions:
        found.update([("mark", mark) for mark in execution.marks])
        if failure := execution.failure:
            found.add(("violation", failure.kind, failure.rule, failure.message))
        elif not execution.pruned:
            found.add(("outcome", execution.outcome))
    return frozenset(found)
