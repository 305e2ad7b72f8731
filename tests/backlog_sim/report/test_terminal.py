import json
import os
import re
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from backlog_sim.defects import DEFECTS
from backlog_sim.engine.events import Event
from backlog_sim.engine.failure import Failure
from backlog_sim.report.command import shell_line
from backlog_sim.report.compared import compared_lines, pairs
from backlog_sim.report.json import ReportEntry
from backlog_sim.report.junit import junit
from backlog_sim.report.lanes import MOST_ROWS, timeline_lines
from backlog_sim.report.look import PLAIN, TextStyle
from backlog_sim.report.terminal import counterexample_text, failure_text
from backlog_sim.report.timeline import Lane, timeline, timeline_of
from backlog_sim.run.runner import Result
from backlog_sim.spec.rules import RULES
from tests.backlog_sim.commanding import HALT_THEN_RUN, OUTCOMES, RACE, cli, write
from tests.backlog_sim.playing import play, scenario_of

FAILS_AT_THE_END = "finally: [{now: null, expect: 123456}]\n"


def faulty(text, defect):
    return play(text, DEFECTS[defect].backend())


def squeezed(text):
    return " ".join(text.replace("│", "").split())


def crowd(actors, steps="{run: job}"):
    cast = "".join(f"  worker{n}: [{{sleep: {n + 1}}}, {steps}]\n" for n in range(actors))
    return f"window: {{polls: 1}}\nprograms: {{job: [{{out: hi}}]}}\nactors:\n{cast}{FAILS_AT_THE_END}"


def test_a_broken_rule_is_shown_with_its_text_its_line_and_the_race():
    text = failure_text(faulty(RACE, "spawn-before-entry"), "the command")
    assert "Rule H3 is broken.\ntest.yaml:7:7: server was already spawned" in text
    assert "    7 |     - run: server\n      |       ^\n" in text
    assert squeezed(RULES["H3"].text) in squeezed(text)
    assert text.endswith(
        """\
What happened, with 1 preemption (~); no schedule fails this way with fewer:
  ms  line  alice                       operator
   0     7  run server                  │
              takes the table           │
              makes scratch for server  │
              spawns server             │
~             ~ is preempted by operator ~
        10  │                           halt main
            │                             takes the table
            │                             returns 0
              takes the table           │
✗             waits 20 ms ◀ fails here  │

To keep this order, paste this into the file:

schedule:
  - if possible
  - {actor: alice, until: spawn}
  - {actor: operator}

To replay it:
  the command"""
    )


def test_a_model_mismatch_shows_the_event_and_what_was_allowed():
    text = squeezed(failure_text(faulty(HALT_THEN_RUN, "halt-lingers")))
    assert "cannot explain that, in `run job`, alice kills job" in text
    assert "it would have allowed alice to wait out its window (W2)" in text
    assert "kills job ◀ fails here" in text


def test_a_deadlock_ends_each_lane_with_what_it_waits_for():
    lanes, rows = timeline_of(
        play("""
            window: {polls: 1}
            programs: {server: [hang], late: [hang]}
            actors:
              alice: [{run: server}, {until: {ended: server}}, {run: late}]
              bob: [{until: {spawned: late}}]
        """).counterexample
    )
    assert [(lanes[row.lane].name, row.text) for row in rows if row.failing] == [
        ("alice", "still waits for server to have ended"),
        ("bob", "still waits for late to have been spawned"),
    ]


def test_an_outcome_is_set_beside_the_nearest_entry():
    entries = "outcomes: [{reached: 5, verdict: {exit_code: 5}}, {reached: 5, verdict: {exit_code: null}}]"
    text = squeezed(failure_text(play(RACE + entries)))
    assert re.search(r"✗ reached 5 [01] verdict.exit_code \(absent\) \(absent\)", text)


@pytest.mark.parametrize(
    ("more", "blame"),
    [
        ("      expect: 1\nrules: [H1]", "Either the file or the table is wrong"),
        ("schedule: [{kill: server}]", "The scenario is at fault"),
        (OUTCOMES + "  - {reached: 2}", "The scenario names something that never happens"),
        ("search: {max_executions: 2}", "The search is too large"),
    ],
)
def test_a_failure_that_breaks_no_rule_says_what_to_blame(more, blame):
    text = failure_text(play(RACE + more))
    assert (blame in text, "is broken" in text) == (True, False)


def test_an_unexpected_error_is_marked_where_it_happened_and_not_where_it_was_noticed():
    result = play("""
        programs: {server: [hang]}
        faults: [{at: spawn}]
        actors:
          alice:
            - {run: server, as: verdict}
            - standing: /
        outcomes: [{verdict: {exit_code: null}}]
    """)
    rows = timeline_of(result.counterexample).rows
    assert [row.text for row in rows if row.failing] == ["returns error E_TOOL_UNAVAILABLE"]
    assert rows[-1].text == "returns []"


def test_idle_polls_fold_into_a_row_for_each_lane_and_never_hide_an_event():
    text = """
        sink: true
        programs: {server: [{sleep: 5010}, {out: late}, hang], other: [hang]}
        actors: {alice: [{run: server}], bob: [{sleep: 5}, {run: other}]}
        finally: [{now: null, expect: 1}]
    """
    lanes, rows = timeline_of(play(text).counterexample)
    assert lanes[-1] == Lane("server", "process")
    assert [(lanes[row.lane].name, row.text) for row in rows if row.kind == "fold"][:2] == [
        ("alice", "250 idle polls of server, to 5000 ms"),
        ("bob", "250 idle polls of other, to 5005 ms"),
    ]
    assert [(row.time_ms, row.kind) for row in rows if "late" in row.text] == [
        (5010, "write"),
        (5020, "sink"),
    ]
    assert len(rows) < 60


@pytest.mark.parametrize("actors", [1, 3, 30])
@pytest.mark.parametrize("width", [60, 100, 160])
def test_a_timeline_fits_however_wide_or_long_and_keeps_the_failure(actors, width):
    shown = timeline_lines(timeline_of(play(crowd(actors)).counterexample), TextStyle(width))
    assert max(map(len, shown)) <= width
    assert len(shown) <= MOST_ROWS
    assert "fails here" in shown[-1]
    assert any("rows left out" in line for line in shown) == (actors == 30)


def test_lanes_that_do_not_fit_are_named_on_each_row_and_a_full_timeline_has_every_row():
    story = timeline_of(play(crowd(30)).counterexample)
    shown = timeline_lines(story, TextStyle(whole=True))
    assert len(shown) == len(story.rows) + 1
    assert any(re.search(r"\[job#7\] +exits 0", line) for line in shown)


def test_taking_the_table_is_left_out_only_where_it_cannot_matter():
    rows = timeline_of(
        play(crowd(2, "{standing: /}, {sleep: 9}, {run: job, expect: {exit_code: 1}}")).counterexample
    )
    assert [row.routine for row in rows.rows if row.kind == "lock"] == [True, True, False, False, False]


def test_a_python_tests_steps_show_their_file_and_line():
    log = [Event("step", "agent", "", "test_loop.py:12"), Event("note", "agent", "", "takes a lock")]
    assert squeezed(timeline_lines(timeline(log))[1]) == "0 test_loop.py:12 takes a lock"
    text = counterexample_text(faulty(RACE, "spawn-before-entry").counterexample, "pytest -k race")
    assert text.startswith("Rule H3 is broken.\nserver was already spawned")
    assert text.endswith("To replay it:\n  pytest -k race")


def test_long_values_are_cut_around_their_difference():
    (pair,) = pairs({"stdout": "x" * 5000 + "left"}, {"stdout": "x" * 5000 + "right"})
    assert (pair.expected, pair.actual) == ('"…xxxxxxxxxxleft"', '"…xxxxxxxxxxright"')
    compared = list(range(500)), [*range(400), 0, *range(401, 500)]
    shown = compared_lines(Failure("expect", "", compared=compared), PLAIN)
    assert [squeezed(line) for line in shown[1:]] == ["✗ [400] 400 0", "and 499 more"]


def test_colour_adds_nothing_but_colour():
    result = faulty(RACE, "spawn-before-entry")
    painted = failure_text(result, look=TextStyle(color=True))
    assert painted != re.sub(r"\x1b\[[0-9;]*m", "", painted) == failure_text(result)


def test_control_characters_and_markup_stay_text_in_every_report(tmp_path):
    odd = json.dumps("\x1b[2J\x07\x00\x9b\u202e\ufffe[bold]<b>&]]>")
    path = write(
        tmp_path,
        f"""
        name: {odd}
        programs: {{"[red]<i": [{{out: $text}}]}}
        cases: [{{text: {odd}}}]
        actors:
          "[/x]&": [{{run: "[red]<i", what: {odd}, expect: {{stdout: "\\e[31m"}}}}]
        """,
        "\x1b]0;[b].yaml",
    )
    done = cli("run", path, "--junit", tmp_path / "out.xml", "--trace-dir", tmp_path / "t")
    assert done.exit_code == 1, done.stderr
    failure = ElementTree.parse(tmp_path / "out.xml").find(".//failure")
    replayed = [cli(command, *(tmp_path / "t").iterdir()).stdout for command in ("replay", "verify")]
    for text in (done.stdout, failure.text, *replayed):
        assert text.replace("\n", "").isprintable()
        assert r"\x1b[2J\x07\x00\x9b\u202e\ufffe[bold]<b>&]]>" in text
    assert "run [red]<i" in done.stdout


def test_a_shell_gets_back_the_very_words_of_a_command():
    words = ["it's $HOME `x`", "3:a#2>b,4:@c", "\x1b\n\\'é", "\udcff"]
    line = shell_line(["printf", r"%s\0", *words])
    assert line.isprintable()
    given = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert given.split(b"\0")[:-1] == [os.fsencode(word) for word in words]


def test_junit_counts_each_verdict_and_shows_the_excuse():
    skipped = Result(scenario_of(RACE), "skipped", reason="it has no `close`", excuse="unsupported")
    results = [play(RACE), faulty(RACE, "spawn-before-entry"), skipped]
    results.append(replace(skipped, scenario=replace(skipped.scenario, case=2), excuse="known failure"))
    (suite,) = ElementTree.fromstring(junit([ReportEntry(result, "the command") for result in results]))
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "0", "2"]
    assert suite.find(".//failure").get("type") == "H3"
    assert suite.find(".//failure").text == failure_text(results[1], "the command")
    assert [node.get("message") for node in suite.iter("skipped")] == [
        "unsupported: it has no `close`",
        "known failure: it has no `close`",
    ]
    assert suite[3].get("name") == "a halt races a start (case 2)"
