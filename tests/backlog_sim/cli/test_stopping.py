"""What a run must not keep quiet about, and how it stops."""

import json
import os
import signal
from contextlib import suppress

import pytest

from backlog_sim.cli.output import Progress
from backlog_sim.engine.executor import Executor
from tests.backlog_sim.commanding import OUTCOMES, RACE, cli, report, write

FAILING = RACE + "      expect: 7\n"
NEVER_REACHED = RACE + OUTCOMES + "  - {reached: 2}\n"


@pytest.mark.parametrize("command", ["run", "check", "audit"])
def test_a_folder_with_no_scenario_is_refused_even_beside_one_that_has_some(tmp_path, command):
    good, empty = write(tmp_path, RACE), write(tmp_path, RACE, "moved/race.txt").parent
    done = cli(command, good, empty)
    assert done.exit_code == 2
    assert f"{empty}:1:1: nothing to run" in done.stderr


def test_a_pipe_in_a_folder_is_refused_and_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "pipe.yaml")
    done = cli("run", tmp_path)
    assert (done.exit_code, "pipe.yaml:1:1: cannot read it: not a regular file" in done.stderr) == (2, True)


def test_a_newer_version_is_named_even_if_it_has_no_key_of_this_one(tmp_path):
    done = cli("run", write(tmp_path, "version: 2\nthreads: {}\n"))
    assert "format version 2 is newer" in done.stderr
    assert "actors" not in done.stderr


def test_the_only_shard_judges_the_whole_search(tmp_path):
    (case,) = report("run", write(tmp_path, NEVER_REACHED), "--shard", "1/1")
    assert (case["verdict"], case["failure"]["kind"]) == ("failed", "unreached")


@pytest.mark.parametrize(
    ("text", "line"),
    [(NEVER_REACHED, 15), (RACE + "faults: [{at: kill, nth: 9}]\n", 12), (RACE + OUTCOMES, None)],
)
def test_a_sample_that_passes_says_what_it_never_came_to(tmp_path, text, line):
    path = write(tmp_path, text)
    done = cli("run", path, "--strategy", "random", "--max-executions", 40, "--json")
    notes = [f"{path}:{line}: the sample never came to this, so it is untested."] if line else []
    assert (done.exit_code, json.loads(done.stdout)["notes"]) == (0, notes)


@pytest.mark.parametrize("jobs", [1, 2])
def test_fail_fast_stops_at_the_first_failure_and_says_what_is_left(tmp_path, jobs):
    for name, text in zip("abcd", (RACE, FAILING, FAILING, RACE), strict=True):
        write(tmp_path, text, f"{name}.yaml")
    done = cli("run", tmp_path, "--fail-fast", "--json", "--jobs", jobs)
    told = json.loads(done.stdout)
    assert (done.exit_code, [case["verdict"] for case in told["scenarios"]]) == (1, ["passed", "failed"])
    assert told["notes"] == ["It stopped at the first failure, with 2 cases not run."]


@pytest.mark.parametrize(
    "flags", [["--update"], ["--shard", "1/2"], ["--adapter", "x", "--write-known-failures", "known"]]
)
def test_fail_fast_is_refused_where_every_case_is_needed(tmp_path, flags):
    done = cli("run", write(tmp_path, RACE), "-x", *flags)
    assert (done.exit_code, "--fail-fast cannot go with" in done.stderr) == (2, True)


@pytest.mark.parametrize("words", [["run", "--update"], ["outcomes"], ["audit"]])
@pytest.mark.parametrize(
    ("error", "status", "said"),
    [(RuntimeError, 3, "a bug in backlog-sim"), (KeyboardInterrupt, 130, "Interrupted")],
)
def test_neither_a_bug_nor_ctrl_c_reads_as_a_verdict(tmp_path, monkeypatch, words, error, status, said):
    def execute(*_, **__):
        raise error

    monkeypatch.setattr(Executor, "execute", execute)
    path = write(tmp_path, RACE)
    done = cli(*words, path)
    assert (done.exit_code, said in done.stderr, path.read_text()) == (status, True, RACE)


def test_a_failure_that_no_choice_decides_has_no_schedule_to_paste(tmp_path):
    (case,) = report("run", write(tmp_path, "actors: {alice: [{halt: /, expect: 1}]}"))
    assert (case["verdict"], case["schedule"]) == ("failed", None)


def test_a_ctrl_c_that_is_swallowed_still_ends_the_search_at_once(tmp_path, monkeypatch):
    drawn = []

    def draw(self, file, executions):
        drawn.append(executions)
        with suppress(KeyboardInterrupt):  # as Python does when it strikes in a finalizer
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Progress, "draw", draw)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    try:
        done = cli("run", write(tmp_path, RACE), "--strategy", "random", "--max-executions", 20)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (done.exit_code, drawn) == (130, [1])
