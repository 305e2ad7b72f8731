"""The scheduler drives a foreign table as it drives ours."""

import json
import re
import shlex
import sys
from dataclasses import replace

import pytest

from backlog_sim.conformance import seams
from backlog_sim.conformance.adapter import Adapter
from backlog_sim.defects import DEFECTS
from backlog_sim.report.summary import coverage
from backlog_sim.run.runner import run_scenario
from tests.backlog_sim.commanding import DEFECT, RACE, report, typed, write
from tests.backlog_sim.conformance.adapters import (
    HERE,
    NEED_MORE_THAN_THE_PROTOCOL,
    core,
    label,
    own,
    unshrunk,
)
from tests.backlog_sim.playing import bundled, scenario_of

ONE = "profile: core\nwindow: {polls: 3, interval_ms: 20}\nprograms: {job: [{sleep: 30}], server: [hang]}\n"
TWO_RUNS = ONE.replace("polls: 3", "polls: 1") + "actors: {alice: [{run: server}], bob: [{run: server}]}\n"
NOT_IN_THE_PROTOCOL = re.compile(
    r"drive:|held:|busy:|start:|interrupt: ,|at: result|spawner: pipes|at: write|errno:|at: read, .*interrupt"
    r"|- run: \w+\n +window:|at: any"
)


@pytest.fixture(scope="module")
def judge():
    adapters = {}
    yield lambda command, text: adapters.setdefault(command, Adapter(command)).run(scenario_of(text))
    for adapter in adapters.values():
        adapter.close()


@pytest.fixture(scope="module")
def defective(tmp_path_factory):
    name = tmp_path_factory.mktemp("defect") / "name"
    with Adapter(shlex.join([sys.executable, str(HERE / "defective_adapter.py"), str(name)])) as adapter:
        yield name, adapter


def test_backlog_passes_every_case_with_the_outcomes_that_it_has_without_an_adapter():
    with Adapter(own("--seams")) as adapter:
        for scenario in bundled():
            result = adapter.run(scenario)
            if scenario.asyncio or NOT_IN_THE_PROTOCOL.search(scenario.source):
                assert result.excuse == "unsupported"
                continue
            assert (result.verdict, result.failure, result.exhaustive) == ("passed", None, True), label(
                scenario
            )
            if scenario.outcomes:
                assert result.outcomes.keys() == run_scenario(scenario).outcomes.keys(), label(scenario)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, defect in DEFECTS.items()
        if defect.part != "driver" and name not in NEED_MORE_THAN_THE_PROTOCOL
    ],
)
def test_a_seeded_defect_is_caught_through_the_adapter(name, defective):
    file, adapter = defective
    file.write_text(name)
    cases = sorted(bundled(), key=lambda scenario: DEFECTS[name].rule not in scenario.rules)
    failures = (adapter.run(scenario, unshrunk(scenario)).failure for scenario in cases)
    failure = next(filter(None, failures), None)
    assert failure is not None
    assert failure.kind != "adapter"


def test_a_failure_is_shrunk_and_comes_again_by_its_command_and_by_its_schedule(tmp_path, judge):
    adapter = own("--seams", *DEFECT)
    (first,) = report("run", write(tmp_path, RACE), "--adapter", adapter)
    (native,) = report("run", write(tmp_path, RACE), *DEFECT)
    assert first["failure"] == native["failure"]
    assert first["schedule"] == native["schedule"]
    (again,) = json.loads(typed(f"{first['replay']} --json").stdout)["scenarios"]
    assert (again["executions"], again["failure"]) == (1, first["failure"])
    assert judge(adapter, RACE + first["schedule"]).failure.rule == "H3"


def test_a_fault_counted_in_calls_of_our_own_does_not_fail_another_table(judge):
    text = ONE + "faults: [{at: poll, nth: 3}]\nactors: {alice: [{run: job, expect: {exit_code: 0}}]}\n"
    result = judge(core("looks-twice"), text)
    assert result.excuse == "inconclusive"
    assert "counts `poll` calls" in result.reason


def test_under_such_a_fault_a_broken_rule_still_fails(defective):
    file, adapter = defective
    file.write_text("refused-wait-as-zero")
    steps = "[{run: job, expect: {exit_code: 9}}, {run: server}]"  # the expectation fails first
    scenario = scenario_of(f"{ONE}faults: [{{at: poll, nth: 3}}]\nactors: {{alice: {steps}}}")
    assert adapter.run(scenario).failure.rule == "W5"


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("faults: [{at: kill}]", "makes no `kill` call"),
        ("schedule: [{actor: alice, until: kill}]", "cannot be followed"),
    ],
)
def test_a_case_that_did_not_test_what_it_sets_up_is_inconclusive(judge, more, reason):
    result = judge(core(), TWO_RUNS + more)
    assert (result.verdict, result.excuse) == ("skipped", "inconclusive")
    assert reason in result.reason


def test_a_search_that_uses_up_its_budget_fails_and_blames_no_rule(judge):
    result = judge(core(), TWO_RUNS + "search: {max_executions: 1}")
    assert (result.verdict, result.failure.kind) == ("failed", "budget")
    assert "proves nothing" in result.failure.message
    result = replace(result, scenario=replace(result.scenario, rules=("H1",)))
    assert result.implementation is not None
    assert [(row.rule.id, row.verdict) for row in coverage([result])] == [("H1", "inconclusive")]


def test_a_schedule_counted_in_steps_fails_a_table_only_if_any_order_would(judge):
    def verdict(expected):
        actors = f"actors: {{alice: [{{run: server, expect: {expected}}}], operator: [{{halt: /}}]}}\n"
        schedule = "schedule: [{actor: alice, until: lock, nth: 1}, {actor: operator}]"
        return judge(core(), ONE + actors + schedule)

    assert verdict("{outcome: signalled}").excuse == "inconclusive"
    strict_promise = "[{until: {spawned: server}}, {halt: /, expect: 1}]"
    pasted = f"actors: {{alice: [{{run: server}}], operator: {strict_promise}}}\n"
    pasted += "schedule: [{actor: alice, steps: 3}, {actor: operator}]"
    assert judge(core(), ONE + pasted).failure.kind == "expect"


def test_only_counts_that_the_rules_fix_are_held(judge):
    def verdict(step):
        return judge(core("looks-twice"), f"{ONE}actors: {{alice: [{{run: job}}, {step}]}}").verdict

    assert verdict("{calls: poll, expect: 2}") == "passed"
    assert verdict("{calls: spawn, expect: 2}") == "failed"
    assert verdict("{calls: read, expect: 0}") == "failed"


@pytest.mark.parametrize(("refused", "verdict"), [("kill", "failed"), ("remove", "passed")])
def test_the_time_of_a_close_is_held_only_if_it_has_no_death_to_wait_for(judge, refused, verdict):
    steps = "[{run: server}, close, {now: null, expect: 999}]"
    text = f"{ONE}faults: [{{at: {refused}, actor: alice}}]\nactors: {{alice: {steps}}}"
    assert judge(own("--seams"), text).verdict == verdict


def test_an_outcome_that_another_table_never_reaches_is_no_failure(judge):
    actors = "actors: {alice: [{run: job, as: v}]}\noutcomes: [{v: {exit_code: 0}}, {v: {exit_code: 1}}]"
    assert judge(core(), ONE + actors).verdict == "passed"


def test_holds_that_change_nothing_do_not_multiply_the_search(judge):
    short, long = [judge(own("--seams"), TWO_RUNS.replace("polls: 1", f"polls: {n}")) for n in (2, 12)]
    assert long.exhaustive
    assert long.executions <= short.executions + 10


def test_a_false_claim_that_nothing_changed_hides_no_failure(judge):
    actors = "actors: {alice: [{enrol: helper}], operator: [{halt: /, expect: 1}]}"
    assert judge(core("claims-no-change"), ONE + actors).failure.kind == "expect"


def test_a_race_outside_the_lock_is_found(judge):
    staggered = ONE + "actors: {alice: [{run: server}], bob: [{sleep: 5}, {run: server}]}\n"
    assert judge(core("racy-ids"), staggered).verdict == "passed"
    assert judge(core("racy-ids"), TWO_RUNS).failure.rule in ("S2", "A3")


def test_the_second_look_finds_a_race_between_steps_that_seem_to_commute(judge, monkeypatch):
    text = """
        profile: core
        window: {polls: 0}
        programs: {one: [{err: one}], two: [{err: two}]}
        actors:
          alice: [{run: one}, {sleep: 10}, {harvest: alice}]
          bob: [{sleep: 5}, {run: two}, {sleep: 5}, {harvest: bob}]
    """
    assert judge(core("shared-buffer"), text).failure.rule == "S1"
    monkeypatch.setattr(seams, "SECOND_LOOK", 0)
    assert judge(core("shared-buffer"), text).verdict == "passed"


def test_harmless_sharing_outside_the_lock_is_searched_without_the_assumption(judge, monkeypatch):
    text = "profile: core\nwindow: {polls: 0}\nprograms: {job: [hang]}\n"
    text += "actors: {alice: [{run: job}], bob: [{enrol: helper}]}"
    result = judge(core("counts-aside"), text)
    assert (result.verdict, result.exhaustive) == ("passed", True)
    monkeypatch.setattr(seams, "WITHOUT_ASSUMPTION", 2)
    assert "outside the lock" in judge(core("counts-aside"), text).reason


@pytest.mark.parametrize(
    ("habit", "kind", "message"),
    [
        ("random-names", "adapter", "went on in two ways"),
        ("keeps-the-lock", "adapter", "still locked"),
        ("unlocks-twice", "adapter", "does not hold"),
        ("locks-twice", "deadlock", "nothing can run"),
        ("wrong-argv", "invariant", "not asked to run"),
        ("wrong-process", "adapter", "which no `spawn`"),
        ("throws", "crash", "crashed in `run`"),
    ],
)
def test_a_misuse_of_the_seams_is_named(judge, habit, kind, message):
    failure = judge(core(habit), TWO_RUNS).failure
    assert failure.kind == kind
    assert message in failure.message


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("actors: {alice: [{halt: /}]}", "the scenario is strict"),
        ("profile: core\nactors: {alice: [close, {halt: /, grace: {polls: 1}}]}", "`close`, `grace`"),
    ],
)
def test_what_the_adapter_does_not_claim_is_unsupported(judge, text, reason):
    result = judge(core(), text)
    assert result.excuse == "unsupported"
    assert reason in result.reason
