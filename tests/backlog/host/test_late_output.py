"""Output that is written after the command's own process has ended (S6)."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from backlog import Command, Ended, PollBudget, Settled, Signalled
from tests.backlog.host.support import AT_ONCE, FOR_EVER, finished, linux_only, sh, until


def bash(table, line):
    return table.run("alice", "lab", line, Command.shell(line, shell="bash"))


def test_a_filter_that_outlives_its_shell_is_waited_for(open_table):
    table = open_table()
    results = {bash(table, "exec > >(sed s/a/b/) 2>&1; echo a") for _ in range(30)}
    assert results == {Settled(Ended(0), "b\n", "")}


@linux_only
def test_a_filter_that_is_silent_but_busy_is_waited_for(open_table):
    work = "import time\nwhile time.process_time() < 0.25: pass\nprint(input())"
    result = bash(open_table(), f"exec > >({shlex.join([sys.executable, '-Sc', work])}); echo a")
    # On a busy machine it may outlast the second that it is given.
    assert (result.stdout, result.lost) in (("a\n", None), ("", "still_writing"))


@pytest.mark.parametrize("rest", ["{sleep}", "while :; do :; done", "while :; do echo >&2; sleep 0.01; done"])
def test_a_writer_that_stays_is_reported_and_does_not_keep_the_verdict(open_table, sleep, rest):
    result = sh(open_table(FOR_EVER), f"({rest.format(sleep=sleep)}) & echo hi")
    assert (result.exit, result.stdout, result.lost) == (Ended(0), "hi\n", "still_writing")


def test_a_daemon_that_has_let_go_of_the_output_is_no_loss(open_table, sleep):
    assert sh(open_table(), f"{sleep} >/dev/null 2>&1 & echo hi") == Settled(Ended(0), "hi\n", "")
    sleep.wait_for(1)


def test_a_result_that_is_collected_after_the_last_writer_has_gone_is_whole(open_table, gate, sleep):
    table = open_table(AT_ONCE)
    id = sh(table, f"echo a; {sleep} >/dev/null 2>&1 & ({gate}; echo b) &").id
    process = table._calls.table.members[id].process
    assert until(process.look).still_writing
    gate.open()
    until(lambda: not process.look().still_writing)
    row = finished(table)
    assert (row.stdout, row.lost) == ("a\nb\n", None)


def test_a_daemon_can_write_on_after_the_result_has_gone(open_table, gate, sleep):
    table = open_table()
    assert sh(table, f"({gate}; seq 100000 && {sleep}) &").lost == "still_writing"
    gate.open()
    sleep.wait_for(1)


@linux_only
def test_a_writer_that_is_no_descendant_is_reported(open_table, gate):
    table = open_table(AT_ONCE)
    id = sh(table, f"echo $$; {gate}").id
    pid = int(until(lambda: table.peek("alice", id).stdout))
    with open(f"/proc/{pid}/fd/1", "w"):  # as a shared ssh connection holds it
        gate.open()
        assert finished(table).lost == "still_writing"


def test_a_halted_tree_has_no_writer_left(open_table, sleep):
    table = open_table(AT_ONCE)
    sh(table, f"echo a; setsid {sleep} & {sleep}")
    sleep.wait_for(2)
    table.halt()
    row = finished(table)
    assert (row.exit, row.exit.number, row.stdout, row.lost) == (Signalled(), 9, "a\n", None)


@linux_only
@pytest.mark.parametrize(("options", "status"), [([], 0), (["--files"], 1)], ids=["pipes", "files"])
def test_generated_shell_lines_give_what_subprocess_gives_only_behind_pipes(options, status):
    script = Path(__file__).parents[3] / "benchmarks/shell_lines.py"
    words = [sys.executable, script, "--lines=25", "--times=1", "--busy=0", *options]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, ""), done.stdout


@pytest.mark.parametrize("grace", [None, PollBudget(1000, 5)])
def test_output_whose_late_writer_was_killed_is_not_called_whole(open_table, sleep, grace):
    table = open_table(AT_ONCE)
    id = bash(table, f"exec > >(head -n 1; {sleep}; cat); seq 3").id
    until(table._calls.table.members[id].process.look)
    sleep.wait_for(1)
    table.halt(grace=grace)
    until(lambda: not table._calls.table.members[id].process.look().survivors)
    row = finished(table)
    assert (row.exit, row.stdout, row.lost) == (Ended(0), "1\n", "still_writing")
