"""Scenario files against something other than `backlog` on fake processes."""

import shlex
import sys

import pytest

from tests.backlog_sim.pytest_plugin.samples import CASES, HALT_RACE, QUICK

ADAPTER = "--backlog-adapter=" + shlex.join(
    [sys.executable, "-c", "from backlog_sim.cli import main; main()", "adapter", "--seams"]
)


def test_a_seeded_defect_fails_a_scenario_and_is_in_the_command(run, write):
    write("a.backlog.yaml", HALT_RACE)
    result = run("--backlog-defect=spawn-before-entry")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["Rule H3 is broken*", "  pytest *--backlog-defect=spawn-before-entry*"])


def test_the_real_backend_starts_processes(run, write):
    write("a.backlog.yaml", QUICK)
    write(
        "conftest.py",
        """
from backlog.host import FileSpawner

def pytest_runtest_call(item):
    spawn = FileSpawner.spawn
    item.addfinalizer(lambda: setattr(FileSpawner, "spawn", spawn))
    FileSpawner.spawn = lambda *arguments: print("really spawned") or spawn(*arguments)
""",
    )
    run("-s").stdout.no_fnmatch_line("*really spawned")
    run("-s", "--backlog-backend=real").stdout.fnmatch_lines(["*really spawned", "*1 passed*"])


def test_known_failures_are_excused_until_they_pass_or_name_nothing(pytester, run, write):
    pytester.makeini("[pytest]\nbacklog_scenarios = specs")
    for name, text in (("cases", CASES), ("mended", QUICK), ("elsewhere", QUICK)):
        write(f"specs/{name}.yaml", text)
    write("known.txt", "version: 1\ncases.yaml case 2\nmended.yaml\nelsewhere.yaml\ngone.yaml\n")
    result = run(ADAPTER, "--backlog-known-failures=known.txt", "specs/cases.yaml", "specs/mended.yaml")
    result.assert_outcomes(passed=1, xfailed=1, failed=2)
    result.stdout.fnmatch_lines(["FAILED specs/mended.yaml::scenario*", "FAILED *known-failures[[]line5]*"])


def test_a_bad_known_failures_file_is_refused(run, write):
    write("known.txt", "version: 1\nwhat\n")
    result = run(ADAPTER, "--backlog-known-failures=known.txt")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*known.txt:2:1: expected*"])


def test_an_adapter_that_no_scenario_ran_against_does_not_pass(run, write):
    write("test_it.py", "def test_it(): pass")
    result = run(ADAPTER)
    assert result.ret == pytest.ExitCode.NO_TESTS_COLLECTED
    result.stdout.fnmatch_lines(["*no scenario ran*"])


def test_the_bundled_scenarios_run_against_an_adapter_and_a_failure_comes_again_by_its_command(run):
    faulty = f"{ADAPTER} --defect spawn-before-entry"
    run("--backlog-bundled", ADAPTER, "-k", "halt-race.yaml").assert_outcomes(passed=1)
    result = run("--backlog-bundled", faulty, "-k", "halt-race.yaml")
    result.assert_outcomes(failed=1)
    command = next(line for line in result.outlines if line.startswith("  pytest "))
    run(*shlex.split(command)[1:]).assert_outcomes(failed=1)
