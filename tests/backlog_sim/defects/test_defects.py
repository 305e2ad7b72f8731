"""Each seeded defect is caught, under its own rule, and each check catches some defect by itself."""

from dataclasses import replace
from pathlib import Path

import pytest

from backlog import Command, Ended
from backlog_sim.defects import DEFECTS
from backlog_sim.engine.reduction import ReducedSearch
from backlog_sim.fuzz.drawing import lenient
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.run.runner import plan_for, run_scenario
from backlog_sim.scenario.load import load_file
from backlog_sim.spec.check import kills, live, results, runs, scratch, window
from backlog_sim.spec.rules import RULES
from tests.backlog_sim.playing import bundled

ROOT = Path(__file__).parents[3]
INVARIANTS = (window, scratch, kills, results, live, runs)


def claiming(rule):
    return [scenario for scenario in bundled() if rule in scenario.rules]


def violations(name, with_model):
    """What the checks say of the defect, with no help from the files' expectations."""
    defect = DEFECTS[name]
    for scenario in sorted(bundled(), key=lambda scenario: defect.rule not in scenario.rules):
        cast = lenient(replace(scenario, outcomes=()), defect.backend())
        yield from (
            e.failure for e in ReducedSearch(CheckedExecutor(cast, with_model=with_model)) if e.failure
        )


@pytest.mark.parametrize("defect", DEFECTS.values(), ids=list(DEFECTS))
def test_a_defect_is_caught_under_the_rule_that_it_breaks(defect):
    """A check names the rule, or an expectation fails in a scenario that is about it."""
    backend = defect.backend()
    for scenario in claiming(defect.rule):
        failure = run_scenario(
            scenario, backend, replace(plan_for(scenario, backend), shrink_budget=0)
        ).failure
        if failure and (failure.rule == defect.rule or failure.kind in ("expect", "outcome")):
            return
    pytest.fail(f"no scenario of {defect.rule} catches it")


def test_spawning_before_entry_fails_the_halt_race_on_h3():
    (scenario,) = load_file(ROOT / "scenarios/halt/halt-race.yaml")
    result = run_scenario(scenario, DEFECTS["spawn-before-entry"].backend())
    assert (result.failure.kind, result.failure.rule) == ("invariant", "H3")
    assert result.counterexample.preemptions == 1


BY_AN_INVARIANT = {
    window: "no-last-look one-poll-short zero-polls-waits killed-command-waited-out halt-waits-for-deaths "
    "grace-for-each sink-under-lock",
    scratch: "scratch-by-pid-and-id failed-start-leaves-files close-leaves-kept-output",
    kills: "scope-ignores-case scope-as-prefix halt-skips-window halt-stops-at-refusal spawn-before-entry "
    "forgets-survivors grace-never-kills release-does-not-kill release-only-kills release-skips-window "
    "release-needs-a-sound-table close-does-not-release hand-over-undoes-release",
    results: "signal-as-minus-one harvest-by-scope double-delivery harvest-in-window output-read-before-exit "
    "bad-bytes-dropped cut-loses-the-tail unreadable-is-empty result-in-own-tail status-spans-lines",
    live: "reads-without-a-sink stream-starved unbounded-preview offset-moves-on-failed-read "
    "offsets-lost-at-hand-over cursors-shared",
    runs: "failed-run-stays no-safe-point-in-wave steer-lost frozen-twice",
}


@pytest.mark.parametrize(
    ("check", "name"),
    [
        pytest.param(check, name, id=name)
        for check, names in BY_AN_INVARIANT.items()
        for name in names.split()
    ],
)
def test_an_invariant_fires_with_the_model_and_the_others_off(monkeypatch, check, name):
    for other in INVARIANTS:
        if other is not check:
            monkeypatch.setattr(other, "KINDS", ())
    assert any(f.kind == "invariant" and f.rule == DEFECTS[name].rule for f in violations(name, False))


BY_THE_MODEL = """
    scope-as-prefix id-reused one-code-for-all background-is-detached signal-as-minus-one
    refused-wait-not-killed
    interrupt-leaves-command hand-over-undoes-release harvest-by-scope double-delivery harvest-in-window
    released-never-removed halt-lingers halt-counts-refusals halt-drops-results spawn-before-entry
    halt-mark-ignored any-owner-reaches stop-halts-the-scope interrupted-wait-kills peek-consumes
    release-does-not-kill release-skips-window harvest-swallows-poison enrol-after-close runs-not-listed
    halt-does-not-mark stopping-told-once stopping-when-absent halted-run-unlisted leave-removes-a-command
    tail-dropped failed-call-harvests result-in-own-tail status-lists-all
"""


@pytest.mark.parametrize("name", BY_THE_MODEL.split())
def test_the_model_refuses_a_defect_with_the_invariants_off(monkeypatch, name):
    for check in INVARIANTS:
        monkeypatch.setattr(check, "KINDS", ())
    assert any(failure.kind == "model" for failure in violations(name, True))


def test_a_faulty_table_works_on_real_processes():
    with DEFECTS["signal-as-minus-one"].table() as table:
        assert table.run("alice", "lab", "dies", Command.shell("kill -9 $$")).exit == Ended(-1)


def test_no_defect_of_a_strict_rule_is_marked_core():
    assert {defect.profile for defect in DEFECTS.values() if RULES[defect.rule].profile == "strict"} == {
        "strict"
    }
