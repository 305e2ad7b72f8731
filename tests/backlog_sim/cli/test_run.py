import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from backlog_sim.session import Session
from tests.backlog_sim.commanding import DEFECT, OUTCOMES, PROGRAM, RACE, SCENARIOS, cli, report, typed, write

ONE_STEP = "programs: {server: [hang]}\nwindow: {polls: 1}\nactors:\n  alice:\n    - run: server\n"


def test_a_folder_is_searched_at_any_depth(tmp_path):
    for name in ("a.yaml", "deep/er/b.yml", "deep/C.YAML"):
        write(tmp_path, RACE, name)
    write(tmp_path, "not a scenario", "notes.txt")
    done = cli("run", tmp_path)
    assert done.exit_code == 0
    assert "Exhaustive: 3 of 3 searches" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("3 passed; ")
    assert (done.stderr, "\x1b" in done.stdout) == ("", False)


def test_json_is_one_object_with_the_fixed_keys(tmp_path):
    good, bad = write(tmp_path, RACE, "a.yaml"), write(tmp_path, RACE + "      expect: 1\n", "b.yaml")
    done = cli("run", tmp_path, "--json")
    passed, failed = json.loads(done.stdout)["scenarios"]
    assert (done.exit_code, done.stderr) == (1, "")
    fixed = [passed[key] for key in ("file", "name", "verdict", "exhaustive")]
    assert fixed == [str(good), "a halt races a start", "passed", True]
    assert passed["executions"] > 1
    assert isinstance(passed["seconds"], float)
    assert (failed["file"], failed["verdict"], failed["exhaustive"]) == (str(bad), "failed", False)
    assert [failed["failure"][key] for key in ("kind", "line", "expected", "actual")] == ["expect", 12, 1, 0]


def test_moving_an_ending_inside_the_window_fails_with_a_report_that_shows_why(tmp_path):
    text = next(SCENARIOS.rglob("window-boundary.yaml")).read_text()
    path = write(tmp_path, text.replace("ends_at: 61", "ends_at: 59"))
    done = cli("run", path)
    rows = [" ".join(line.replace("│", "").split()) for line in done.stdout.splitlines()]
    assert done.exit_code == 1
    assert f"{path}:8:43: the result of `run` is not what the step expects" in rows
    told = [
        'with ends_at: 59, profile: "core"',
        '✗ outcome "backgrounded" (absent)',
        "exit_code 2",
        "W2: The window is counted in polls",
        "59 exits 2",
        "looks at build: exit 2",
        '✗ returns exit 2, out "built\\n" ◀ fails here',
    ]
    assert [row for row in rows if row in told] == told


@pytest.mark.parametrize(
    ("text", "status", "cause"),
    [
        (RACE + "windows: {}", 2, ":12:1: unknown key 'windows'"),
        (RACE + "name: again", 2, ":12:1: duplicate key 'name'"),
        (ONE_STEP + "      expect: {exitcode: 0}", 2, ":6:16: "),
        (RACE.replace("as: reached", "as: verdict"), 2, ":11:11: repeated `as` name 'verdict'"),
        (ONE_STEP + "    - harvest: alise", 2, ":6:16: unknown owner 'alise'"),
        ("", 2, ":1:1: "),
        (ONE_STEP + "faults: [{at: spawn}]", 1, ":5:7: `run` failed with E_TOOL_UNAVAILABLE"),
        (RACE + "search: {max_executions: 2}", 1, ": the search is not done after 2 executions"),
        (RACE + OUTCOMES + "  - {reached: 2}", 1, ":15:5: no schedule reaches this entry"),
        (RACE + "faults: [{at: spawn, nth: 2}]", 1, ":12:10: this fault never fired"),
        (RACE + "schedule: [{actor: operator, until: spawn}]", 1, ":12:12: entry 1 of the schedule cannot"),
    ],
)
def test_a_mistake_does_not_pass(tmp_path, text, status, cause):
    path = write(tmp_path, text)
    done = cli("run", path)
    assert done.exit_code == status
    assert f"{path}{cause}" in (done.stderr if status == 2 else done.stdout)


def test_bad_input_in_any_file_is_all_told_and_nothing_runs(tmp_path):
    paths = [write(tmp_path, text, f"{n}.yaml") for n, text in enumerate([RACE, "actors: [", RACE + "x: 1"])]
    done = cli("run", tmp_path)
    assert (done.exit_code, done.stdout) == (2, "")
    assert [f"{path}:" in done.stderr for path in paths] == [False, True, True]


def test_nothing_to_run_is_bad_input(tmp_path):
    for paths, cause in (([tmp_path], "nothing to run"), ([tmp_path / "x"], "cannot read"), ([], "PATH")):
        done = cli("run", *paths)
        assert (done.exit_code, cause in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--adapter x --defect spawn-before-entry", "--adapter cannot go with --defect"),
        ("--adapter x --backend real", "--adapter cannot go with --backend real"),
        ("--replay plain --strategy pct", "--replay cannot go with --strategy"),
        ("--replay plain --shard 1/2", "--replay cannot go with --shard"),
        ("--backend real --shard 1/2", "--backend real cannot go with --shard"),
        ("--update --jobs 2", "--update cannot go with --jobs"),
        ("--replay 3", "is not a schedule"),
        ("--shard 0/2", "is not I/N"),
        ("--shard 3/2", "is not I/N"),
        ("--jobs 0", "--jobs"),
        ("--max-executions 0", "--max-executions"),
        ("--case 2", "there is no case 2"),
        ("--defect spawn-befor-entry", "did you mean spawn-before-entry?"),
        ("--junit out --html out", "the same file"),
        ("--junit race.yaml", "named like a scenario"),
        ("--junit race.yaml/report.xml", "cannot write it"),
        ("--trace-dir race.yaml/traces", "cannot write it"),
    ],
)
def test_options_that_make_no_sense_are_refused(tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    path = write(tmp_path, RACE)
    done = cli("run", "race.yaml", *words.split())
    assert (done.exit_code, done.stdout, path.read_text()) == (2, "", RACE)
    assert cause in done.stderr


def test_a_replay_or_a_case_needs_one_file(tmp_path):
    write(tmp_path, RACE, "a.yaml"), write(tmp_path, RACE, "b.yaml")
    assert "--replay needs one file" in cli("run", tmp_path, "--replay", "plain").stderr
    assert "--case needs one file" in cli("run", tmp_path, "--case", 1).stderr


def test_the_summary_names_the_searches_that_were_not_exhaustive(tmp_path):
    write(tmp_path, RACE, "a.yaml")
    sampled = write(tmp_path, RACE + "search: {max_executions: 2, sample: true}", "b.yaml")
    lines = cli("run", tmp_path, "--quiet").stdout.splitlines()
    assert lines[:3] == [
        "Exhaustive: 1 of 2 searches that passed.",
        "Not exhaustive:",
        f"  {sampled}: a halt races a start  [2 executions]",
    ]


def test_a_strategy_and_a_budget_replace_the_files(tmp_path):
    (case,) = report("run", write(tmp_path, RACE), "--strategy", "PCT", "--max-executions", 17)
    assert (case["verdict"], case["executions"], case["exhaustive"]) == ("passed", 17, False)


def test_a_defect_that_no_scenario_catches_is_pointed_out(tmp_path):
    assert "spawn-before-entry was not caught" in cli("run", write(tmp_path, ONE_STEP), *DEFECT).stdout


@pytest.mark.parametrize("name", ["race.yaml", "it's a $race; #1.yaml", "-race.yaml"])
@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (RACE, DEFECT),
        (RACE + "      expect: $n\ncases: [{n: 0}, {n: 1}]", ("--case", 2)),
        (RACE + OUTCOMES + "  - {reached: 2}", ()),
        (RACE, ("--max-executions", 2)),
    ],
)
def test_the_printed_command_brings_the_failure_about_again(tmp_path, monkeypatch, name, text, flags):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, text, name)
    (first,) = report("run", f"./{name}", *flags)
    assert first["report"].endswith(f"\n  {first['replay']}")
    (again,) = json.loads(typed(first["replay"] + " --json").stdout)["scenarios"]
    assert again["failure"] == first["failure"]
    assert again["executions"] == (1 if first["schedule"] else first["executions"])


def test_the_pasted_schedule_fails_at_once_and_passes_on_a_sound_table(tmp_path):
    path = write(tmp_path, RACE)
    shown = cli("run", path, *DEFECT).stdout
    block = shown[shown.index("\nschedule:\n") : shown.index("\nTo replay it")]
    (first,) = report("run", path, *DEFECT)
    path.write_text(RACE + block)
    (again,) = report("run", path, *DEFECT)
    assert (again["failure"], again["executions"]) == (first["failure"], 1)
    assert first["executions"] > 1
    assert cli("run", path).exit_code == 0


def test_a_replay_that_passes_shows_its_timeline_and_one_that_cannot_be_followed_fails(tmp_path):
    path = write(tmp_path, RACE)
    passing, astray = (cli("run", path, "--replay", token) for token in ("0:operator", "0:nobody"))
    assert (passing.exit_code, astray.exit_code) == (0, 1)
    assert passing.stdout.index("halt main") < passing.stdout.index("run server")
    assert "The replay diverged" in astray.stdout


def test_a_bug_in_the_harness_is_told_apart_and_the_rest_still_runs(tmp_path, monkeypatch):
    write(tmp_path, RACE, "a.yaml"), write(tmp_path, RACE, "b.yaml")
    run = Session.run
    monkeypatch.setattr(Session, "run", lambda self, s, p: {}[0] if "a.yaml" in s.file else run(self, s, p))
    done = cli("run", tmp_path, "--junit", tmp_path / "out.xml")
    assert done.exit_code == 3
    assert "This is a bug in backlog-sim" in done.stdout
    assert "KeyError: 0" in done.stdout
    assert "1 failed, 1 passed" in done.stdout
    assert ElementTree.parse(tmp_path / "out.xml").getroot().get("errors") == "1"


def test_ctrl_c_shows_what_has_failed_so_far_and_writes_no_report(tmp_path, monkeypatch):
    write(tmp_path, RACE, "a.yaml"), write(tmp_path, RACE, "b.yaml")
    run = Session.run

    def interrupted(self, scenario, progress):
        if "b.yaml" in scenario.file:
            raise KeyboardInterrupt
        return run(self, scenario, progress)

    monkeypatch.setattr(Session, "run", interrupted)
    done = cli("run", tmp_path, *DEFECT, "--junit", tmp_path / "out.xml")
    assert (done.exit_code, done.stderr) == (130, "Interrupted: 1 of 2 cases did not finish.\n")
    assert "Rule H3 is broken" in done.stdout
    assert not (tmp_path / "out.xml").exists()


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_terminal_shows_progress_and_ctrl_c_ends_every_process(tmp_path, jobs):
    ours, theirs = pty.openpty()
    words = ["run", write(tmp_path, RACE), "--strategy=random", f"--max-executions={10**9}", f"--jobs={jobs}"]
    with subprocess.Popen([*PROGRAM, *words], stdout=theirs, stderr=theirs, start_new_session=True) as child:
        os.close(theirs)
        shown = b""
        try:
            while not re.search(rb"0/1 done, \d+ s: [1-9][\d,]* executions of", shown):
                shown += os.read(ours, 4096)
            os.killpg(child.pid, signal.SIGINT)
            with suppress(OSError):  # it ends once no process holds the terminal
                while more := os.read(ours, 4096):
                    shown += more
            assert child.wait() == 130
        finally:
            child.kill()
            os.close(ours)
    assert shown.endswith(b"Interrupted: 1 of 1 case did not finish.\r\n")
    assert b"Traceback" not in shown


STRUCK_WHILE_WAITING = """
import signal, sys
from concurrent.futures import _base
from backlog_sim.cli import main

def strike(frame, event, _):
    if event == "return" and frame.f_code is _base._AcquireFutures.__enter__.__code__:
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)

sys.setprofile(strike)
main()
"""


def test_ctrl_c_that_strikes_while_the_pool_holds_a_lock_still_ends_the_run(tmp_path):
    words = ["run", write(tmp_path, RACE), "--strategy=random", f"--max-executions={10**9}", "--jobs=2"]
    command = [sys.executable, "-c", STRUCK_WHILE_WAITING, *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stderr) == (130, "Interrupted: 1 of 1 case did not finish.\n")


def test_a_terminal_that_lacks_a_character_still_gets_the_report(tmp_path):
    environment = {**os.environ, "PYTHONIOENCODING": "latin-1"}
    command = [*PROGRAM, "run", write(tmp_path, RACE), *DEFECT]
    done = subprocess.run(command, env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"fails here" in done.stdout
