"""The reduced search finds what the plain one does, and the comparison notices when it would not."""

import pytest

from backlog_sim.defects import DEFECTS
from backlog_sim.engine.division import Division
from backlog_sim.engine.graph import Move
from backlog_sim.engine.persistent import Rules
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.harness import parts
from backlog_sim.harness.parts import Parts
from backlog_sim.run.subject import Backend
from backlog_sim.simos.files import File
from backlog_sim.spec.check import conformance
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
    compared = [(document, defect, found) for document, defect, found in comparisons(60, 0, 100) if found]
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
        state = self._state if isinstance(self, Parts) else self._scheduler.state
        touched = state.touched.copy()
        result = function(self, *args)
        state.touched = touched
        return result

    return wrapper


def without_footprints_of_checks(monkeypatch):
    emit = Scheduler.emit

    def quietly(self, event):
        touched = self.state.touched.copy()
        emit(self, event)
        self.state.touched = touched

    monkeypatch.setattr(Scheduler, "emit", quietly)


@pytest.mark.parametrize(("text", "owner", "name"), [(RACE, Parts, "changed"), (PEEK, File, "write")])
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


TWO_RUNS = """
    window: {polls: 1, interval_ms: 10}
    programs: {build: [{out: a}, {sleep: 10}]}
    actors:
      alice: [{run: build, as: first}, {run: build, as: second}]
      bob: [{sleep: 20}, {run: build, as: third}]
"""
LATE = """
    window: {polls: 0, interval_ms: 10}
    programs: {server: [hang]}
    actors:
      alice: [now, {run: server}]
      operator: [now, {halt: main, as: reached}]
"""
THREE = """
    window: {polls: 0, interval_ms: 10}
    programs: {server: [hang]}
    actors:
      alice: [{run: server, as: first}]
      bob: [{enrol: helper, as: second}]
      operator: [{standing: /, as: listed}]
"""


def nobody_wakes(monkeypatch):
    def still_asleep(self, asleep, task, access, enabled):
        return {bit: move for bit, move in asleep.items() if bit & enabled}

    monkeypatch.setattr(Rules, "still_asleep", still_asleep)


def a_move_is_one_step(monkeypatch):
    monkeypatch.setattr(Rules, "move", lambda self, edge: Move((edge.access,), edge.disabled))


def listing_reads_no_member(monkeypatch):
    without_footprints_of_checks(monkeypatch)
    monkeypatch.setattr(parts.WatchedDict, "values", dict.values)


def a_branch_has_no_shard(monkeypatch):
    monkeypatch.setattr(Division, "owners", lambda self, branches, sizes: dict.fromkeys(branches, 0))


@pytest.mark.parametrize(
    ("text", "breakage", "where"),
    [
        (THREE, nobody_wakes, "outcome"),
        (THREE, listing_reads_no_member, "outcome"),
        (THREE, a_branch_has_no_shard, "in shards"),
        (LATE, a_move_is_one_step, "within 0"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_reduction_that_is_broken_on_purpose_is_noticed(monkeypatch, text, breakage, where):
    assert not compare(scenario_of(text), Backend(), 150).missed
    breakage(monkeypatch)
    assert where in {finding[0] for finding in compare(scenario_of(text), Backend(), 150).missed}


def test_a_bound_does_not_depend_on_who_ran_last_before_time_moved():
    found = compare(scenario_of(TWO_RUNS), Backend(), 150)
    assert (found.bounds > 0, found.missed) == (True, frozenset())


def test_the_moves_of_the_model_on_one_member_do_not_commute(monkeypatch):
    """With no footprint from the table, only the model's orders the two."""
    backend = Backend()
    monkeypatch.setattr(Parts, "changed", unrecorded(Parts.changed))
    text = RACE.replace("halt: main", "standing: main")
    assert not compare(scenario_of(text), backend, 150).missed
    monkeypatch.setattr(conformance, "_touch_members", lambda *_: None)
    assert compare(scenario_of(text), backend, 150).missed


def test_a_collision_of_scratch_names_between_hosts_is_reached_in_each_order():
    text = """
        window: {polls: 0}
        backlogs: {one: {host: a, pid: 7}, two: {host: b, pid: 7}}
        programs: {build: [hang], server: [hang]}
        actors:
          alice: [{run: build, backlog: one}]
          bob: [{run: server, backlog: two}]
    """
    found = compare(scenario_of(text), DEFECTS["scratch-trusts-the-pid"].backend(), 150)
    assert (found.violations, found.missed) == (2, frozenset())
