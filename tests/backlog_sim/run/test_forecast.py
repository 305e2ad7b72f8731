"""Windows that pass the limit on steps only together are refused before the search, and no others are."""

import pytest

from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.run import forecast
from backlog_sim.run.forecast import excess_of_polls
from tests.backlog_sim.playing import executor_of, passes, play, scenario_of

PROGRAMS = "programs: {server: [hang], slow: [sleep: 55]}\n"
LONG = PROGRAMS + "window: {polls: 300000}\n"


@pytest.mark.parametrize(
    "actors",
    [
        "{a: [run: server, run: server]}",
        "{a: [run: server], b: [{sleep: 9h}, {exec: server}]}",
        "{a: [{run: server, window: {polls: 0}}, wait: server, wait: server]}\nasyncio: true",
    ],
)
def test_windows_that_together_pass_the_limit_are_refused_with_no_execution(actors):
    result = play(f"{LONG}actors: {actors}")
    assert "take 600,000 polls, which would pass the limit of 1,000,000 steps" in result.failure.message
    assert (result.executions, result.failure.place.line) == (0, 3)


@pytest.mark.parametrize(
    "rest",
    [
        "window: {polls: 250000}\nactors: {a: [run: server, run: server]}",
        "window: {polls: 126000}\nsink: true\nactors: {a: [run: server, run: server]}",
        "window: {polls: 250000}\nactors: {a: [run: server, {calls: wait, expect: 250000}, run: server]}",
    ],
)
def test_it_counts_the_other_steps_and_the_reads_and_expects_nothing(rest):
    assert "the limit of 1,000,000 steps" in excess_of_polls(scenario_of(PROGRAMS + rest)).message


@pytest.mark.parametrize(
    "rest",
    [
        "actors: {a: [run: slow, run: slow]}",
        "actors: {a: [run: server], b: [run: slow], c: [{sleep: 99}, {release: a}]}",
        "actors: {a: [run: server, run: server]}\nfaults: [{at: poll}]",
    ],
)
def test_long_windows_that_something_cuts_short_are_searched(rest):
    passes(LONG + rest)


@pytest.mark.parametrize(
    "rest",
    [
        "actors: {a: [run: server, run: slow, {wait: server, window: {polls: 14, interval_ms: 10}}]}",
        "actors: {a: [run: server, exec: server], b: [{sleep: 171}, {halt: /}]}\nsink: true",
        "actors: {a: [run: server, run: server], b: [{sleep: 171}, close]}\nasyncio: true",
        "actors: {a: [run: server, wait: server], b: [{sleep: 141}, {wait: server, owner: a}]}\nsink: true",
    ],
)
def test_it_counts_no_more_steps_than_are_taken(rest, monkeypatch):
    text = PROGRAMS + "window: {polls: 7, interval_ms: 20}\n" + rest
    steps = executor_of(text).execute(Scheduler.plain_choice)[1].steps
    monkeypatch.setattr(forecast, "MAX_STEPS", steps)
    assert excess_of_polls(scenario_of(text)) is None
    monkeypatch.setattr(forecast, "MAX_STEPS", steps // 3)
    assert excess_of_polls(scenario_of(text)) is not None
