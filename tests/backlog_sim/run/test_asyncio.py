"""The asyncio form, under the same scenarios and checks as the blocking one."""

from dataclasses import replace

import pytest

from backlog.aio import driver
from backlog.calls import Calls
from backlog.table import Table
from backlog_sim.run.runner import run_scenario
from backlog_sim.scenario.errors import ScenarioError
from backlog_sim.scenario.load import load_file
from tests.backlog_sim.playing import bundled, scenario_of
from tests.backlog_sim.scenario.helpers import ROOT


def failures(name):
    results = map(run_scenario, load_file(ROOT / "scenarios" / "asyncio" / f"{name}.yaml"))
    return [result.failure for result in results if result.failure]


def test_every_scenario_has_the_same_outcomes_in_both_forms():
    scenarios = [
        scenario
        for scenario in bundled()
        if not scenario.asyncio and "at: any" not in scenario.source  # those strike in different places
    ]
    assert len(scenarios) > 100
    for scenario in scenarios:
        blocking, awaited = run_scenario(scenario), run_scenario(replace(scenario, asyncio=True))
        assert (awaited.failure, awaited.exhaustive) == (None, True), scenario.file
        assert awaited.outcomes.keys() == blocking.outcomes.keys(), scenario.file


def test_a_cancellation_that_forgets_a_verdict_in_hand_is_caught(monkeypatch):
    monkeypatch.setattr(driver.Driver, "_unwind", lambda self: self._waits.close())
    assert len(failures("cancelled-run")) == 1  # only where the window closes in the cancelled step
    assert failures("cancelled-harvest")
    assert failures("cancelled-wait")


def test_a_cancellation_that_leaves_the_command_running_is_caught(monkeypatch):
    monkeypatch.setattr(Calls, "abandon", lambda *_: None)
    assert len(failures("cancelled-run")) == 5


def test_a_kept_result_that_is_delivered_twice_is_caught(monkeypatch):
    def take_and_leave(table, member, exit, taken):
        return member if member.result else take(table, member, exit, taken)

    take = Table._take
    monkeypatch.setattr(Table, "_take", take_and_leave)
    assert [failure.rule for failure in failures("cancelled-harvest")] == ["O3"]


def test_a_kept_result_that_survives_a_release_is_caught(monkeypatch):
    def forgetting(table, takens):
        table.released.clear()
        return put_back(table, takens)

    put_back = Table.put_back
    monkeypatch.setattr(Table, "put_back", forgetting)
    scenario = load_file(ROOT / "scenarios/release/release-against-a-failed-harvest.yaml")[0]
    assert run_scenario(replace(scenario, asyncio=True)).failure


def test_a_thread_cannot_be_interrupted_in_a_clean_up():
    with pytest.raises(ScenarioError, match="only a task can be cancelled there"):
        scenario_of("{programs: {a: []}, actors: {x: [{run: a}]}, faults: [{at: remove, interrupt: true}]}")
