"""Holds the reduced search against searches that assume nothing about footprints or fingerprints."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, islice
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
            yield document, defect.name, compare(scenario, defect.backend(), budget)


def compare(scenario: Scenario, backend: Backend, budget: int) -> Comparison | None:
    """Both searches go on past failures. None if even the reduced one needs more than the budget."""
    compiled = lenient(scenario, backend)
    reduced, plain = CheckedExecutor(compiled), CheckedExecutor(compiled)
    graph, tree = ReducedSearch(reduced), TreeSearch(plain)
    found = _findings(islice(graph, budget))
    if not graph.done:
        return None
    truth = _findings(islice(tree, budget))
    if not tree.done:
        samples = [
            islice(kind(CheckedExecutor(compiled), 0), budget // 4) for kind in (RandomSearch, PctSearch)
        ]
        truth |= _findings(chain(*samples))
    invented = found - truth if tree.done else frozenset()
    outcomes, violations = (sum([entry[0] == kind for entry in found]) for kind in ("outcome", "violation"))
    counts = reduced.executions, plain.executions, outcomes, violations
    return Comparison(tree.done, *counts, truth - found, invented)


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
