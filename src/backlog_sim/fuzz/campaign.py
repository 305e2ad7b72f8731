"""Searches generated scenarios until one breaks an invariant or the model, and shrinks it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from hypothesis import assume
from hypothesis.errors import Flaky, Unsatisfiable

from backlog_sim.conformance.adapter import Adapter
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.interrupts import heed_interrupts, heeding_interrupts
from backlog_sim.engine.reduction import ReducedSearch
from backlog_sim.fuzz.drawing import for_each, lenient, scenario_of
from backlog_sim.fuzz.strategies import Document, scenarios
from backlog_sim.fuzz.themes import THEMES
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.run.subject import Backend

EXAMPLES = 1_000
EXECUTIONS = 200
"""The budget for each scenario. Few preemptions come first, so more scenarios beat longer searches."""


@dataclass
class Campaign:
    scenarios: int = 0
    """How many were tried, up to the first that failed. Shrinking is not counted."""
    exhausted: int = 0
    """How many of them passed a search of every schedule."""
    executions: int = 0
    document: Document | None = None
    failure: Failure | None = None


class _Found(Exception):
    pass


def _for_core(document: Document) -> Document:
    """Only the strict profile survives equal pids (S3) and a sink that throws (L5)."""
    tables = {name: {"host": table["host"]} for name, table in document.get("backlogs", {}).items()}
    faults = [fault for fault in document.get("faults", []) if fault["at"] != "sink"]
    core = {"profile": "core", **document, "backlogs": tables, "faults": faults}
    return {key: value for key, value in core.items() if value or key not in ("backlogs", "faults")}


def run_campaign(
    backend: Backend | Adapter,
    seed: int = 0,
    examples: int = EXAMPLES,
    max_executions: int = EXECUTIONS,
    themes: Sequence[str] = tuple(THEMES),
    shrink: bool = True,
    progress: Callable[[Campaign], object] = lambda campaign: None,
) -> Campaign:
    """An adapter must be in seams mode. Scenarios that it does not support are not counted."""
    found = Campaign()

    def search(document: Document) -> None:
        if isinstance(backend, Backend):
            executor = CheckedExecutor(lenient(scenario_of(document), backend))
            graph = ReducedSearch(executor)
            failure = next((e.failure for e in islice(graph, max_executions) if e.failure), None)
            exhausted, executions = graph.done, executor.executions
        else:
            if backend.hello is not None and backend.hello.profile == "core":
                document = _for_core(document)
            result = backend.probe(scenario_of(document), max_executions)
            assume(result.excuse != "unsupported")
            failure, exhausted, executions = result.failure, result.exhaustive, result.executions
        heed_interrupts()  # a failure that Ctrl-C caused is none
        if found.failure is None:
            found.scenarios += 1
            found.exhausted += exhausted and failure is None
            found.executions += executions
        progress(found)
        if failure is not None:
            found.document, found.failure = document, failure
            raise _Found

    # A foreign table may fail once and not again. Its failure is kept all the same.
    with heeding_interrupts(), suppress(_Found, Flaky, Unsatisfiable):
        for_each(scenarios(themes), search, examples, seed, shrink)
    return found
