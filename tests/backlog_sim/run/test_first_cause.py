"""A failure leads with the rule that was broken first, and a run's failures with the likeliest."""

import sys
from dataclasses import replace

import pytest

from backlog import Backlog
from backlog.aio import loop
from backlog.guard import Guard
from backlog_sim import explore
from backlog_sim.defects import DEFECTS
from backlog_sim.run.runner import plan_for, run_scenario
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.load import load_file
from tests.backlog_sim.commanding import SCENARIOS, cli, report
from tests.backlog_sim.playing import play


def first_failure(name, backend=None):
    backend = backend or Backend()
    for scenario in load_file(SCENARIOS / f"{name}.yaml"):
        if failure := run_scenario(
            scenario, backend, replace(plan_for(scenario, backend), shrink_budget=0)
        ).failure:
            return failure
    pytest.fail(f"{name} passes")


@pytest.mark.parametrize(
    ("defect", "name"),
    [
        ("id-reused", "window/ids"),
        ("one-code-for-all", "faults/no-scratch-space"),
        ("background-is-detached", "window/still-a-member"),
        ("refused-wait-not-killed", "faults/look-refused"),
        ("released-never-removed", "release/released-unread"),
        ("runs-not-listed", "runs/mixed-members"),
        ("any-owner-reaches", "ownership/out-of-reach"),
        ("stop-halts-the-scope", "halt/stop-one"),
    ],
)
def test_a_wrong_answer_is_put_down_to_the_rule_that_it_departs_from(defect, name):
    assert first_failure(name, DEFECTS[defect].backend()).rule == DEFECTS[defect].rule


def test_an_expectation_that_is_wrong_blames_no_rule():
    failure = play("{programs: {a: []}, actors: {alice: [{run: a, expect: {exit_code: 1}}]}}").failure
    assert (failure.kind, failure.rule) == ("expect", None)


def test_a_replay_names_the_same_rule():
    (found,) = report("run", SCENARIOS / "window/ids.yaml", "--defect", "id-reused")
    (again,) = report("run", SCENARIOS / "window/ids.yaml", "--defect", "id-reused", "--replay", "plain")
    assert found["failure"]["rule"] == again["failure"]["rule"] == "A3"


def test_the_summary_names_the_likeliest_cause_and_its_failures_come_first():
    files = [
        SCENARIOS / f"{name}.yaml"
        for name in ("faults/kill-refused", "halt/scope-boundaries", "halt/left-behind-next-door")
    ]
    said = cli("run", *files, "--defect", "scope-as-prefix", "--quiet").stdout
    assert "The failures point most to rule A2: A scope covers whole segments." in said
    assert said.split("Rule ")[1].startswith("A2 is broken")


class Broken:
    def __del__(self):
        raise ValueError("in a finalizer")


def test_an_ignored_exception_fails_the_execution_in_which_it_arose(monkeypatch):
    hook, release = sys.unraisablehook, Backlog.release
    monkeypatch.setattr(Backlog, "release", lambda *arguments: Broken() and release(*arguments))
    failure = play("{actors: {alice: [{release: alice}]}}").failure
    assert (failure.kind, "ValueError: in a finalizer" in failure.message) == ("crash", True)
    with pytest.raises(AssertionError, match="in a finalizer"):
        explore(lambda world: bool(Broken()))
    assert sys.unraisablehook is hook


def test_a_call_that_is_put_off_and_forgotten_breaks_r4(monkeypatch):
    defer = Guard.defer
    monkeypatch.setattr(Guard, "defer", lambda guard, *call: guard._queued.clear() or defer(guard, *call))
    assert first_failure("release/calls-with-the-table-held").rule == "R4"


def test_a_kill_that_shares_the_pool_of_other_steps_breaks_h3(monkeypatch):
    monkeypatch.setattr(
        loop.AsyncioLoop, "_new_pools", lambda self: [self._new_pool(loop.WORKERS, "one")] * 2
    )
    assert first_failure("asyncio/full-pool").rule == "H3"


def test_a_clean_up_that_is_left_to_the_collector_is_seen(monkeypatch):
    def drive(waits, poller):
        try:
            while True:
                if (wait := next(waits))[1]:
                    poller.wait(*wait)
        except StopIteration as done:
            return done.value

    monkeypatch.setattr("backlog.backlog.drive", drive)
    assert first_failure("window/interrupted").rule == "W7"
