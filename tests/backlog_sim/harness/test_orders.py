"""Which orders of events the simulated world allows."""

import json

import pytest

from tests.backlog_sim.playing import passes


def seen(text, name, **plan):
    return {json.dumps(json.loads(outcome)[name]) for outcome in passes(text, **plan).outcomes}


def verdicts(text, **plan):
    found = [json.loads(verdict) for verdict in seen(text, "verdict", **plan)]
    return {(v.get("exit_code", v.get("outcome")), v.get("stdout")) for v in found}


@pytest.mark.parametrize("reduce", [True, False])
def test_a_process_may_write_or_exit_before_its_kill_lands(reduce):
    text = """
        window: {polls: 3, interval_ms: 20}
        programs: {job: [{sleep: 10}, {out: a}, {out: b}, {exit: 3}]}
        actors:
          alice: [{run: job, as: verdict}]
          operator: [{sleep: 10}, {halt: main}]
    """
    assert verdicts(text, reduce=reduce) == {("signalled", ""), ("signalled", "ab"), (3, "ab")}


TIE = """
    window: {polls: 2, interval_ms: 20}
    programs: {job: [{sleep: 40}, {out: a}]}
    actors:
      alice: [{run: job, as: verdict}]
      bob: [{sleep: 40}, {alive: job, as: alive}]
"""


def test_a_poll_and_a_process_due_together_go_in_either_order():
    assert verdicts(TIE) == {(0, "a"), ("backgrounded", None)}


def test_processes_first_fixes_that_tie_and_no_other():
    fixed = TIE + "    search: {ties: processes_first}"
    assert verdicts(fixed) == {(0, "a")}
    assert seen(fixed, "alive") == {"0", "1"}


def test_time_moves_only_when_nothing_can_run_and_a_wait_ends_with_its_process():
    text = """
        programs: {job: [{sleep: 27}]}
        actors:
          alice: [{now: , as: before}, {run: job}, {now: , as: after}]
    """
    assert (seen(text, "before"), seen(text, "after")) == ({"0"}, {"27"})


def test_a_stall_holds_one_actor_while_time_moves_on():
    text = """
        window: {polls: 1, interval_ms: 20}
        programs: {server: [hang]}
        faults: [{at: spawn, stall: 100}]
        actors:
          alice: [{run: server, as: verdict}, {now: , as: at}]
          operator: [{sleep: 50}, {alive: server, expect: 0}, {halt: main, expect: 1}]
    """
    assert verdicts(text) == {("signalled", "")}
    assert seen(text, "at") == {"100"}


def test_the_nth_matching_call_is_counted_over_all_actors():
    text = """
        programs: {job: [{exit: 0}]}
        faults: [{at: spawn, nth: 2}]
        actors:
          alice: [{run: job, as: a}]
          bob: [{run: job, as: b}]
        outcomes:
          - {a: {exit_code: 0}, b: {error: E_TOOL_UNAVAILABLE}}
          - {b: {exit_code: 0}, a: {error: E_TOOL_UNAVAILABLE}}
    """
    assert len(passes(text).outcomes) == 2


def test_settle_waits_for_a_kill_to_land():
    text = """
        window: {polls: 0, interval_ms: 20}
        programs: {server: [hang]}
        actors:
          alice: [{run: server}, {halt: main}, {alive: server, as: at_once},
                  settle, {alive: server, as: later}]
    """
    assert (seen(text, "at_once"), seen(text, "later")) == ({"0", "1"}, {"0"})
