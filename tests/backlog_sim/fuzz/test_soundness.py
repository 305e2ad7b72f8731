"""The reduced search finds what the plain one does, and the comparison notices when it would not."""

import pytest

from backlog_sim.defects import DEFECTS
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.harness.lock import TableLock
from backlog_sim.run.subject import Backend
from backlog_sim.simos.files import File
from tests.backlog_sim.fuzz.soundness import compare, comparisons
from tests.backlog_sim.playing import scenario_of

RACE = """
    window: {polls: 0, interval_ms: 10}
    programs: {server: [hang]}
    actors:
      alice: [{run: server}]
      operator: [{halt: main, as: reached}]
"""
PEEK = """
    window: {polls: 0, interval_ms: 10}
    programs: {server: [{out: a}, hang]}
    actors:
      alice: [{run: server}, {peek: server, as: seen}]
"""


def test_both_searches_reach_the_same_outcomes_and_violations_on_generated_scenarios():
    compared = [(document, defect, found) for document, defect, found in comparisons(60, 0, 120) if found]
    assert [(d, defect, f) for d, defect, f in compared if f.missed or f.invented] == []
    whole = [found for _, _, found in compared if found.whole]
    assert sum(found.outcomes > 1 for found in whole) >= 3
    assert sum(found.violations > 0 for found in whole) >= 3
    assert sum(found.reduced_executions < found.plain_executions for found in whole) >= 10


def test_the_reduction_keeps_the_race_of_a_halt_against_a_spawn():
    found = compare(scenario_of(RACE), DEFECTS["spawn-before-entry"].backend(), 1_000)
    assert (found.whole, found.missed, found.invented) == (True, frozenset(), frozenset())
    assert found.violations > 0


def unrecorded(function):
    """The same, leaving no footprint."""

    def wrapper(self, *args):
        touched = self._scheduler.state.touched.copy()
        function(self, *args)
        self._scheduler.state.touched = touched

    return wrapper


def without_footprints_of_checks(monkeypatch):
    emit = Scheduler.emit

    def quietly(self, event):
        touched = self.state.touched.copy()
        emit(self, event)
        self.state.touched = touched

    monkeypatch.setattr(Scheduler, "emit", quietly)


@pytest.mark.parametrize(("text", "owner", "name"), [(RACE, TableLock, "changed"), (PEEK, File, "write")])
def test_a_dropped_footprint_is_noticed(monkeypatch, text, owner, name):
    without_footprints_of_checks(monkeypatch)  # they would cover for the dropped one
    assert not compare(scenario_of(text), Backend(), 2_000).missed
    monkeypatch.setattr(owner, name, unrecorded(getattr(owner, name)))
    assert compare(scenario_of(text), Backend(), 2_000).missed


def test_a_fingerprint_that_leaves_out_what_actors_know_is_noticed(monkeypatch):
    fingerprint = Scheduler.fingerprint

    def forgetful(self):
        code = fingerprint(self)
        if all(actor.done for actor in self.actors[:-1]):
            for actor in self.actors:
                code ^= actor.seen
        return code

    monkeypatch.setattr(Scheduler, "fingerprint", forgetful)
    assert compare(scenario_of(PEEK), Backend(), 2_000).missed


def test_each_event_that_the_model_can_be_first_to_refuse_is_reached():
    """Whichever of the spawn and the listing comes second is the one that cannot be explained."""
    text = """
        window: {polls: 0, interval_ms: 10}
        programs: {server: [hang]}
        actors:
          alice: [{run: server}]
          operator: [{standing: /}]
    """
    found = compare(scenario_of(text), DEFECTS["spawn-before-entry"].backend(), 1_000)
    assert (found.whole, found.violations, found.missed) == (True, 2, frozenset())
