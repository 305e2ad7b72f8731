"""Runs a scenario that is written in a test."""

from dataclasses import replace
from functools import cache, partial
from textwrap import dedent

from backlog import Backlog
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.run.compiled import CompiledScenario
from backlog_sim.run.runner import plan_for, run_scenario
from backlog_sim.run.subject import Backend, LocalTable
from backlog_sim.scenario.bundled import bundled_folder
from backlog_sim.scenario.load import find_files, load_file, load_text


@cache
def bundled():
    """Every bundled case. Reading them takes seconds."""
    return tuple([scenario for file in find_files([bundled_folder()]) for scenario in load_file(file)])


def scenario_of(text):
    (scenario,) = load_text(dedent(text), "test.yaml")
    return scenario


def play(text, backend=None, **plan):
    scenario, backend = scenario_of(text), backend or Backend()
    return run_scenario(scenario, backend, replace(plan_for(scenario, backend), **plan))


def passes(text, **plan):
    result = play(text, **plan)
    assert result.failure is None, result.failure
    assert result.exhaustive
    return result


def executor_of(text, backend=None):
    return CheckedExecutor(CompiledScenario(scenario_of(text), backend or Backend()))


def backend_of(table: type[Backlog], **fields):
    return Backend(partial(LocalTable, table=table), **fields)
