"""The searches on small programs whose schedules can be counted by hand, and on real races."""

import itertools
import logging
from dataclasses import replace
from math import comb
from pathlib import Path

import pytest

from backlog_sim.engine import executor as stage_module
from backlog_sim.engine.executor import Executor
from backlog_sim.engine.failure import Failed, Failure
from backlog_sim.engine.replay import follow, from_token, to_token
from backlog_sim.engine.sample import PctSearch, RandomSearch
from backlog_sim.engine.search import Plan, search
from backlog_sim.engine.shards import split
from backlog_sim.engine.tree import TreeSearch
from backlog_sim.run.runner import run_scenario
from backlog_sim.scenario.load import load_file
from tests.backlog_sim.playing import executor_of, passes, play, scenario_of

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
PLAIN = Plan(reduce=False)


def letters(names="ab", steps=3, bad=lambda word: False):
    """Each actor adds its letter to one word, `steps` times."""

    def program(scheduler):
        word = []

        def spell():
            name = scheduler.actor.name
            scheduler.actor.fresh = True
            for _ in range(steps):
                scheduler.point()
                word.append(name)

        def judge():
            scheduler.verdict.outcome = "".join(word)
            if bad(scheduler.verdict.outcome):
                scheduler.fail(Failure("expect", scheduler.verdict.outcome))

        for name in names:
            scheduler.add_actor(name, spell)
        scheduler.on_finish(judge)

    return program


def test_the_plain_search_runs_each_interleaving_once():
    found = search(Executor(letters(steps=4)), PLAIN)
    assert (found.executions, len(found.outcomes), found.exhaustive) == (comb(8, 4), comb(8, 4), True)


def test_schedules_with_fewer_preemptions_come_first():
    executor = Executor(letters("abc", 2))
    costs = [follow(executor, dict(enumerate(e.choices)))[1].preemptions for e in list(TreeSearch(executor))]
    assert costs == sorted(costs)
    assert (costs.count(0), costs[-1]) == (6, 3)


@pytest.mark.parametrize("count", [2, 3, 50])
def test_shards_together_run_exactly_what_one_search_does(count):
    parts = [search(Executor(letters("abc", 2)), replace(PLAIN, shard=(i + 1, count))) for i in range(count)]
    assert sorted(word for part in parts for word in part.outcomes) == sorted(
        search(Executor(letters("abc", 2)), PLAIN).outcomes
    )
    assert all(part.exhaustive for part in parts)
    assert sum(part.executions for part in parts) == 90


def test_shards_of_a_reduced_search_reach_the_same_outcomes():
    text = """
        window: {polls: 1, interval_ms: 20}
        programs: {job: [{out: a}]}
        actors:
          alice: [{run: job, as: verdict}]
          operator: [{halt: main, as: reached}]
          supervisor: [{release: alice, as: released}]
    """
    assert split(executor_of(text), 1, 3) != split(executor_of(text), 2, 3)
    assert {o for i in (1, 2, 3) for o in passes(text, shard=(i, 3)).outcomes} == set(passes(text).outcomes)


@pytest.mark.parametrize("strategy", ["random", "pct"])
@pytest.mark.parametrize("seed", range(3))
def test_a_sampled_failure_shrinks_to_the_fewest_preemptions(strategy, seed):
    program = letters("abc", 5, bad=lambda word: "aba" in word)
    example = search(Executor(program), replace(PLAIN, strategy=strategy, seed=seed)).counterexample
    assert (example.preemptions, example.fewest) == (2, True)
    again = search(Executor(program), replace(PLAIN, replay=from_token(to_token(example.deviations))))
    assert again.counterexample.execution.log == example.execution.log


@pytest.mark.parametrize("strategy", [RandomSearch, PctSearch])
def test_a_seed_decides_a_sample(strategy):
    def words(seed):
        return [e.outcome for e in itertools.islice(strategy(Executor(letters("abc")), seed), 30)]

    assert words(1) == words(1) != words(2)


def test_pct_finds_the_long_delay_that_even_choices_miss():
    program = letters(steps=25, bad=lambda word: word.startswith("b" * 24 + "a"))
    plan = replace(PLAIN, max_executions=1000, shrink_budget=0)
    assert search(Executor(program), replace(plan, strategy="random")).counterexample is None
    assert search(Executor(program), replace(plan, strategy="pct")).counterexample is not None


def test_a_long_sample_forgets_what_it_has_checked(monkeypatch):
    monkeypatch.setattr(stage_module, "MEMO_LIMIT", 200)
    executor = executor_of((BENCHMARKS / "crowd.yaml").read_text())
    sizes = [len(executor.observer.memo) for _ in itertools.islice(RandomSearch(executor, 0), 60)]
    assert 200 < max(sizes) < 400


@pytest.mark.parametrize("reduce", [True, False])
def test_an_execution_that_goes_another_way_is_named_with_its_first_differing_event(reduce):
    runs = itertools.count()

    def program(scheduler):
        def forgetful():
            scheduler.note(f"sees run {next(runs)}")
            scheduler.state.remember(scheduler.log[-1])
            for _ in range(2):
                scheduler.point()
                scheduler.state.touch("shared", 3)

        def other():
            scheduler.state.touch("shared", 3)

        scheduler.add_actor("forgetful", forgetful)
        scheduler.add_actor("other", other)

    failure = search(Executor(program), Plan(reduce=reduce)).counterexample.execution.failure
    assert failure.kind == "diverged"
    assert failure.details[0].startswith("first: forgetful sees run")
    assert failure.details[1].startswith("then:  forgetful sees run")
    assert "event 1" in failure.message


def test_a_failure_that_does_not_come_again_is_reported_as_divergence():
    runs = itertools.count()
    found = search(Executor(letters(bad=lambda word: next(runs) == 0)), PLAIN)
    assert found.counterexample.execution.failure.kind == "diverged"


def test_a_replay_that_does_not_fit_fails():
    for token in ("0:nobody", "99:a"):
        found = search(Executor(letters()), replace(PLAIN, replay=from_token(token)))
        assert found.counterexample.execution.failure.kind == "diverged"


def test_a_token_carries_any_name():
    deviations = {0: "!server#2>child!kill", 7: "a b,c:d@e%", 12: "=1"}
    assert from_token(to_token(deviations)) == deviations
    assert from_token(to_token({})) == {}
    with pytest.raises(ValueError, match="not a schedule"):
        from_token("alice")


def test_an_actor_that_never_ends_is_a_livelock():
    def program(scheduler):
        scheduler.configure(max_steps=100)

        def spin():
            while True:
                scheduler.point()

        scheduler.add_actor("spinner", spin)

    assert search(Executor(program), PLAIN).counterexample.execution.failure.kind == "livelock"


def test_a_failure_unwinds_every_actor():
    unwound = []

    def program(scheduler):
        def waits():
            try:
                scheduler.block("ever")
            finally:
                unwound.append(scheduler.actor.name)

        def fails():
            raise Failed(Failure("expect", "no"))

        scheduler.add_actor("one", waits)
        scheduler.add_actor("two", waits)
        scheduler.add_actor("three", fails)

    assert follow(Executor(program), {})[0].failure.message == "no"
    assert unwound == ["one", "two"]


def test_a_real_ctrl_c_is_no_verdict():
    def program(scheduler):
        def struck():
            try:
                raise KeyboardInterrupt
            finally:
                scheduler.fail(Failure("invariant", "only the clean-up made this happen", "R5"))

        scheduler.add_actor("struck", struck)

    with pytest.raises(KeyboardInterrupt):
        search(Executor(program), PLAIN)
    assert not logging.getLogger("backlog").disabled


def test_the_printed_schedule_brings_the_failure_about_in_the_first_execution():
    text = """
        window: {polls: 2, interval_ms: 20}
        programs: {server: [hang]}
        actors:
          alice: [{run: server}]
          operator: [{alive: server, as: alive}, {standing: main, as: listed}]
        outcomes:
          - {alive: 0}
          - {alive: 1, listed: []}
    """
    first = play(text)
    assert first.failure.kind == "outcome"
    again = play(text + first.schedule.replace("\n", "\n        ").replace("schedule", "    schedule"))
    assert scenario_of(text).schedule == () != again.scenario.schedule
    assert (again.failure.signature, again.executions) == (first.failure.signature, 1)


def test_idle_polls_do_not_multiply_the_search():
    (scenario,) = load_file(BENCHMARKS / "three-hangs.yaml")
    result = run_scenario(scenario)
    assert (scenario.window.polls, result.verdict, result.exhaustive) == (500, "passed", True)
    assert result.executions < 5_000


@pytest.mark.long
def test_the_crowd_is_exhausted_within_its_bound():
    result = run_scenario(load_file(BENCHMARKS / "crowd.yaml")[0])
    assert (result.verdict, result.exhaustive) == ("passed", True)
    assert result.executions <= 5_000


def test_commands_of_one_program_that_live_until_the_close_add_no_executions():
    steps = ", ".join(["{run: server}"] * 20)
    text = f"{{window: {{polls: 0}}, programs: {{server: [hang]}}, actors: {{alice: [{steps}]}}}}"
    assert passes(text, max_executions=5).executions == 1
