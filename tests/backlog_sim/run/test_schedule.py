"""A `schedule` that a report offers is a regression test: it fails with the defect, and passes without."""

from dataclasses import replace
from functools import cache

import pytest

from backlog_sim.defects import DEFECTS
from backlog_sim.run.runner import plan_for, run_scenario
from backlog_sim.scenario.load import load_text
from tests.backlog_sim.playing import bundled, passes, play

RACE = """
    window: {polls: 2, interval_ms: 20}
    programs: {server: [hang]}
    actors:
      alice: [run: server]
      operator: [{halt: main, as: reached}, {now: , expect: 0}]
    outcomes: [reached: 0, reached: 1]
"""


def is_free(scenario):
    return not scenario.schedule and all(fault.at != "any" for fault, _ in scenario.faults)


@cache
def most_promising_first():
    """First those that can offer a schedule, for which a failure must hang on an order that is left free."""
    return sorted(bundled(), key=lambda each: (not is_free(each), len(each.actors) == 1, len(each.source)))


def check_pasted(result, backend):
    scenario = result.scenario
    cases = load_text(f"{scenario.source}\n{result.schedule}\n", scenario.file)
    [pasted] = [case for case in cases if case.case == scenario.case]
    assert run_scenario(pasted, backend).failure.signature == result.failure.signature
    assert run_scenario(pasted).failure is None


@pytest.mark.parametrize("defect", DEFECTS.values(), ids=list(DEFECTS))
def test_the_offered_schedule_fails_with_the_defect_and_passes_without_it(defect):
    backend, caught = defect.backend(), False
    for scenario in [scenario for scenario in most_promising_first() if defect.rule in scenario.rules]:
        if caught and not is_free(scenario):
            break
        result = run_scenario(scenario, backend, replace(plan_for(scenario, backend), shrink_budget=10))
        if result.counterexample:
            caught = True
            if result.counterexample.execution.choices and is_free(scenario):
                assert result.schedule
                check_pasted(result, backend)
                break
    assert caught


def test_a_file_that_fixes_its_own_order_is_offered_no_other():
    fixed = RACE + "    schedule: [{actor: alice, until: spawn}]"
    backend = DEFECTS["halt-skips-window"].backend()
    assert play(fixed.replace("[{actor", "[if possible, {actor"), backend).schedule
    result = play(fixed, backend)
    assert result.counterexample.execution.choices
    assert result.schedule == ""


@pytest.mark.parametrize(
    ("entries", "without_if_possible"),
    [
        ("{actor: operator}", "unreached"),
        ("{actor: alice}", "expect"),  # the operator would be held back while time moves
        ("{actor: operator, until: spawn}", "schedule"),
        ("{actor: operator}, {actor: operator}", "schedule"),
        ("{kill: server}", "schedule"),
    ],
)
def test_if_possible_adds_no_failure_to_a_scenario_that_passes(entries, without_if_possible):
    assert play(RACE + f"    schedule: [{entries}]").failure.kind == without_if_possible
    passes(RACE + f"    schedule: [if possible, {entries}]")


def test_if_possible_narrows_the_search_while_it_can_be_followed():
    assert list(passes(RACE + "    schedule: [if possible, {actor: operator}]").outcomes) == [
        '{"reached": 0}'
    ]


def test_if_possible_hides_no_deadlock():
    text = """
        programs: {server: [hang]}
        actors: {alice: [until: {spawned: server}], bob: [until: {spawned: server}, run: server]}
        schedule: [if possible, {actor: alice, steps: 1}, {actor: bob}]
    """
    assert play(text).failure.kind == "deadlock"
