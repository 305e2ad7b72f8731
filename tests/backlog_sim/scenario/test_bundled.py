"""The scenarios that ship with the project."""

import re

import pytest

from backlog_sim.scenario.load import load_file
from backlog_sim.scenario.verbs import VERBS
from backlog_sim.spec.rules import RULES
from tests.backlog_sim.scenario.helpers import BUNDLED

BEYOND_THE_FORMAT = {"H7", "R6", "L6", "L7", "V2", "V3", "V4", "V5", "V9"}


@pytest.fixture(scope="module")
def scenarios():
    return [scenario for path in BUNDLED for scenario in load_file(path)]


def steps_of(scenario):
    return [step for steps in (*scenario.actors.values(), scenario.final) for step in steps]


def test_they_show_every_rule_that_the_format_can_express(scenarios):
    assert RULES.keys() - {rule for scenario in scenarios for rule in scenario.rules} <= BEYOND_THE_FORMAT


def test_they_use_every_verb(scenarios):
    used = {re.sub("^until_.*", "until", step.verb) for scenario in scenarios for step in steps_of(scenario)}
    assert used == VERBS.keys()


def test_core_scenarios_show_a_core_rule_and_make_no_strict_call(scenarios):
    """conformance/test_core.py runs them on a table that keeps only the core rules."""

    def is_portable(scenario):
        return any(RULES[rule].profile == "core" for rule in scenario.rules) and not any(
            s.budget or s.verb in ("close", "stop", "wait", "peek") for s in steps_of(scenario)
        )

    core = [scenario for scenario in scenarios if scenario.profile == "core"]
    assert core
    assert [scenario.file for scenario in core if not is_portable(scenario)] == []
