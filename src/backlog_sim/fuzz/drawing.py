"""Runs Hypothesis so that a seed alone decides what it draws."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis.strategies import SearchStrategy

from backlog_sim.fuzz.strategies import Document
from backlog_sim.run.compiled import CompiledScenario
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.load import load_text
from backlog_sim.scenario.types import Scenario

T = TypeVar("T")


def for_each(
    strategy: SearchStrategy[T], test: Callable[[T], None], count: int, seed_: int, shrink: bool
) -> None:
    """Stops when `test` raises, and raises that again. With `shrink`, its last call had the least example."""
    fixed = settings(
        settings.get_profile("default"),  # and not whichever the user has loaded
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    seed(seed_)(fixed(given(strategy)(test)))()


def scenario_of(document: Document) -> Scenario:
    """Reads a generated document as a file with that content would be read."""
    (scenario,) = load_text(json.dumps(document, ensure_ascii=False), "generated.yaml")
    return scenario


def lenient(scenario: Scenario, backend: Backend) -> CompiledScenario:
    """Compiles the scenario so that only the rules judge it: a generated step may rightly give an error."""
    return CompiledScenario(scenario, replace(backend, observer=lambda step, result: None))
