"""A step with `until` in a failure's timeline."""

from backlog_sim.conformance.blackbox import recorder
from backlog_sim.conformance.history.read import read_objects
from backlog_sim.engine.events import Event
from backlog_sim.report.html import page
from backlog_sim.report.json import ReportEntry
from backlog_sim.report.look import TextStyle
from backlog_sim.report.terminal import failure_text
from backlog_sim.report.timeline import timeline, timeline_of
from tests.backlog_sim.conformance.history.writing import END, asked, opening, row, started
from tests.backlog_sim.playing import play


def shown(result):
    lanes, rows = timeline_of(result.counterexample)
    return [(row.time_ms, lanes[row.lane].name, row.text) for row in rows if not row.depth or row.failing]


def test_identical_retries_fold_between_the_first_and_the_one_that_fails():
    result = play("actors: {alice: [{harvest: alice, until: {length: 1}}]}")
    assert shown(result) == [
        (0, "alice", "harvest alice"),
        (20, "alice", "the same 499 more times, to 9980 ms"),
        (10000, "alice", "harvest alice"),
        (10000, "alice", "returns []"),
    ]
    assert "the same 499 more times" in page([ReportEntry(result)])


def test_folded_retries_hide_no_other_result_and_no_event_of_another_lane():
    result = play("""
        programs: {server: [{sleep: 1010}, {out: late}, {sleep: 1000}]}
        actors:
          alice: [{run: server}]
          bob: [{sleep: 5}, {alive: server, until: 2, retry: {polls: 200, interval_ms: 20}}]
    """)
    rows = shown(result)
    assert [(ms, text) for ms, lane, text in rows if lane == "bob"][1:] == [
        (5, "alive server: 1"),
        (25, "the same 99 more times, to 1985 ms"),
        (2005, "alive server: 1"),
        (2025, "alive server: 0"),
        (2045, "the same 98 more times, to 3985 ms"),
        (4005, "alive server: 0"),
    ]
    assert [ms for ms, lane, _ in rows if lane == "server"] == [1010, 2010]
    assert len(rows) < 20


def test_a_retry_at_the_instant_of_a_preemption_is_shown():
    log = []
    for ms in range(11):
        log += [Event("time", "", data=ms), Event("turn", "alice", data=True)]
        log += [Event("turn", "bob", data=True), Event("step", "bob", data=3), Event("note", "bob", data="0")]
    rows = timeline([Event("note", "alice", data="begins"), *log], preempted={11}).rows
    assert [(row.time_ms, row.kind) for row in rows[1:]] == [
        *[(0, "note"), (1, "fold"), (4, "note")],
        *[(5, "preempted"), (5, "note")],
        *[(6, "note"), (7, "fold"), (10, "note")],
    ]


def test_identical_retries_fold_in_black_box_mode_too():
    retries = [line for id in range(2, 52) for line in asked(id, "harvest", [], owner="alice")]
    lines = [*opening(), *started(1), *retries, *asked(52, "harvest", [row(1)], owner="alice"), END]
    rows = recorder.timeline(read_objects(enumerate(lines, 1)))[1:]
    assert [text.partition(" ms  ")[2] for text in rows] == [
        "run job1 for alice in lab",
        "run job1 returns backgrounded as bg-1",
        *["harvest alice", "harvest alice returns []"],
        "… the same 48 more times",
        *["harvest alice", "harvest alice returns []"],
        *["harvest alice", "harvest alice returns [bg-1: exit 0]"],
    ]


def test_a_schedule_with_an_entry_for_each_retry_is_shown_only_on_request():
    result = play("""
        programs: {server: [hang]}
        actors:
          alice: [{run: server}]
          bob: [{sleep: 20}, {standing: /, until: {length: 2}, retry: {polls: 60, interval_ms: 20}}]
        search: {strategy: random}
    """)
    assert result.schedule.count("\n") > 50
    assert len(failure_text(result).splitlines()) < 50
    assert "--full-timeline shows it" in failure_text(result)
    assert result.schedule in failure_text(result, look=TextStyle(whole=True))
