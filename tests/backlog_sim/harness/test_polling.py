"""A huge window or grace gets a quick verdict."""

import pytest

from backlog_sim.engine.scheduler import Scheduler
from tests.backlog_sim.playing import executor_of, passes

PROGRAMS = """
programs: {server: [hang], deaf: [{on_term: ignore}, hang], slow: [sleep: 15001], slower: [sleep: 9000h]}
window: {polls: 1000000000}
"""
HUGE = "{polls: 1000000000}"


@pytest.mark.parametrize(
    "actors",
    [
        "{a: [run: server]}",
        "{a: [run: slower]}",
        "{a: [run: server]}\nsink: true\nfaults: [{at: read}, {at: poll, stall: 1}]",
        "{a: [run: server], b: [run: server], c: [{sleep: 9000h}, {halt: /}]}",
        f"{{a: [run: deaf], b: [{{sleep: 1}}, {{halt: /, grace: {HUGE}}}]}}",
    ],
)
def test_polling_that_nothing_can_end_in_time_fails_early_and_names_the_limit(actors):
    execution = executor_of(f"{PROGRAMS}actors: {actors}").run(Scheduler.plain_choice)
    assert "the limit of 1,000,000 steps" in execution.failure.message
    assert len(execution.log) < 10_000


@pytest.mark.parametrize(
    "rest",
    [
        "actors: {a: [{run: slow, expect: {exit_code: 0}}]}",
        "actors: {a: [{run: server, expect: {outcome: signalled}}], b: [{sleep: 15001}, {halt: /}]}",
        "actors: {a: [{run: server, expect: {outcome: unknown}}]}\nfaults: [{at: poll, nth: 600}]",
    ],
)
def test_a_huge_window_that_something_cuts_short_is_no_mistake(rest):
    passes(PROGRAMS + rest)


def test_a_long_window_within_the_limit_is_waited_out():
    passes("programs: {p: [hang]}\nwindow: {polls: 700}\nactors: {a: [{run: p}, {now: , expect: 14000}]}")
