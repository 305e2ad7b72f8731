import psutil
import pytest

from backlog_sim.pytest_plugin import leaks

PRELUDE = """
import pytest
from backlog import Command, PollBudget

@pytest.fixture
def backlog_options():
    return {"window": PollBudget(0, 20), "result_limit": 1024}

def start(backlog, line):
    return backlog.run("alice", "lab", "job", Command.shell(line)).id

def finish(backlog, line):
    return backlog.wait("alice", start(backlog, line), PollBudget(3000, 20))
"""


def test_a_test_that_collects_halts_or_releases_its_commands_passes(pytester, run):
    pytester.makepyfile(
        PRELUDE
        + """
def test_collects(backlog):
    assert finish(backlog, "echo hi").stdout == "hi\\n"

def test_halts(backlog):
    start(backlog, "sleep 600")
    assert backlog.halt() == 1

def test_releases(backlog):
    finish(backlog, "seq 10000; sleep 600 &")
    start(backlog, "sleep 600")
    backlog.release("alice")

def test_closes(backlog):
    start(backlog, "sleep 600")
    backlog.close()
"""
    )
    run().assert_outcomes(passed=4)


@pytest.mark.parametrize("leak", ['start(backlog, "exec sleep 600")', 'finish(backlog, "sleep 600 &")'])
def test_a_process_left_running_is_named_and_then_killed(pytester, run, monkeypatch, leak):
    monkeypatch.setattr(leaks, "LOOKS", 2)
    pytester.makepyfile(f"{PRELUDE}\ndef test_it(backlog):\n    {leak}\n")
    result = run()
    result.assert_outcomes(passed=1, errors=1)
    (line,) = {line for line in result.outlines if line.startswith("  process ")}  # in CI, it is shown twice
    assert "of 'alice' is still running" in line
    assert "sleep 600" in line
    assert not psutil.pid_exists(int(line.split()[1]))


@pytest.mark.parametrize(
    ("leak", "told"),
    [
        ('start(backlog, "true")', "*output files of bg-1 (job), which 'alice' never harvested"),
        ('finish(backlog, "seq 10000")', "*the output kept in *backlog-*"),
    ],
)
def test_a_file_left_behind_fails_the_test(pytester, run, leak, told):
    pytester.makepyfile(f"{PRELUDE}\ndef test_it(backlog):\n    {leak}\n")
    result = run()
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines([told])
