"""The state machine passes `backlog`, and fails a faulty table with a scenario that shows why."""

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from backlog_sim.defects import DEFECTS
from backlog_sim.fuzz import BacklogMachine
from tests.backlog_sim.playing import play

QUICK = settings(
    database=None,
    deadline=None,
    phases=[Phase.generate],
    stateful_step_count=12,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)


def test_backlog_keeps_to_the_model_over_long_histories():
    lengths = []

    @seed(0)
    class Counting(BacklogMachine):
        def teardown(self):
            lengths.append(len(self._steps))

    run_state_machine_as_test(Counting, settings=settings(QUICK, max_examples=12))
    assert max(lengths) > 8


def test_a_faulty_table_fails_with_a_scenario_that_fails_again():
    @seed(0)
    class Faulty(BacklogMachine):
        backend = DEFECTS["runs-not-listed"].backend()

    with pytest.raises(AssertionError, match="the reference model cannot explain") as caught:
        run_state_machine_as_test(Faulty, settings=settings(QUICK, max_examples=50))
    text = str(caught.value).split("\n\n")[1]
    assert play(text, Faulty.backend, shrink_budget=0).verdict == "failed"
    assert play(text).verdict == "passed"
