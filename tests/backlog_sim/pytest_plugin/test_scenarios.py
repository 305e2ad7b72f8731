import json
import shlex
from xml.etree import ElementTree

import pytest

from tests.backlog_sim.pytest_plugin.samples import CASES, HALT_RACE, NEVER_REACHED, ONLY_ONE_ORDER, QUICK


def ids(result):
    return [line for line in result.outlines if "::" in line]


def test_only_named_files_and_configured_folders_are_collected(pytester, run, write):
    pytester.makeini("[pytest]\nbacklog_scenarios = specs")
    for name in ("specs/a.yaml", "specs/deep/b.YML", "other/c.backlog.yaml"):
        write(name, QUICK)
    write("specs/cases.yaml", CASES)
    for name in ("compose.yaml", "specs2/d.yaml", "other/e.yml", "specs/notes.txt"):
        write(name, "not: [a scenario")
    assert ids(run("--collect-only", "-q")) == [
        "other/c.backlog.yaml::scenario",
        "specs/a.yaml::scenario",
        "specs/cases.yaml::scenario[case1]",
        "specs/cases.yaml::scenario[case2]",
        "specs/deep/b.YML::scenario",
    ]


def test_neither_testpaths_nor_a_folder_name_hides_a_scenario(pytester, run, write):
    pytester.makeini("[pytest]\nbacklog_scenarios = specs\ntestpaths = tests")
    write("specs/build/a.yaml", QUICK)
    write("tests/test_it.py", "def test_it(): pass")
    run().assert_outcomes(passed=2)
    run("tests").assert_outcomes(passed=1)
    run("--ignore=specs/build").assert_outcomes(passed=1)


def test_a_configured_folder_that_is_missing_is_an_error(pytester, run):
    pytester.makeini("[pytest]\nbacklog_scenarios = spces")
    result = run()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*backlog_scenarios: *spces is not a folder"])


def test_a_bad_file_is_a_collection_error_with_its_place(run, write):
    write("a.backlog.yaml", QUICK.replace("expect", "expcet"))
    result = run()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["a.backlog.yaml:7:7: *expcet*", "*did you mean 'expect'?"])
    assert ".py:" not in result.stdout.str()


def test_each_case_passes_or_fails_alone_and_can_be_selected(run, write):
    write("a.backlog.yaml", CASES)
    write("b.backlog.yaml", QUICK)
    result = run()
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(
        ["*the exit code is passed on (case 2)*", "a.backlog.yaml:*", "What happened*"]
    )
    assert ".py:" not in result.stdout.str()
    run("--lf").assert_outcomes(failed=1)
    run("-k", "W5 and case1").assert_outcomes(passed=1, deselected=2)


@pytest.mark.parametrize("more", [(), ("--backlog-shards=2",)])
def test_the_printed_command_replays_the_failure(run, write, more):
    write("it's a.backlog.yaml", ONLY_ONE_ORDER)
    command = next(line for line in run(*more).outlines if line.startswith("  pytest "))
    again = run(*shlex.split(command)[1:], "-p", "no:cacheprovider")
    again.assert_outcomes(failed=1)
    again.stdout.fnmatch_lines(["The outcome is not one*", "1 execution; 0 of 1 searches exhaustive*"])


def test_the_last_failing_schedule_comes_first_until_the_search_passes(pytester, run, write):
    write("a.backlog.yaml", ONLY_ONE_ORDER)
    first = "1 execution; *"
    run().stdout.no_fnmatch_line(first)
    run().stdout.fnmatch_lines([first])
    run("-p", "no:cacheprovider").stdout.no_fnmatch_line(first)
    write("a.backlog.yaml", HALT_RACE)
    run().assert_outcomes(passed=1)
    assert json.loads((pytester.path / ".pytest_cache/v/backlog_sim/v1/schedules").read_text()) == {}


@pytest.mark.parametrize(
    "kept", ['{"a.backlog.yaml::scenario": "0:nobody"}', '{"a.backlog.yaml::scenario": "?"}', "[1]"]
)
def test_a_stale_or_damaged_cache_changes_nothing(run, write, kept):
    write("a.backlog.yaml", HALT_RACE)
    write(".pytest_cache/v/backlog_sim/v1/schedules", kept)
    run().stdout.fnmatch_lines(["*1 of 1 searches exhaustive*", "*1 passed*"])


def test_running_out_of_budget_fails_and_a_sample_is_listed(run, write):
    write("a.backlog.yaml", HALT_RACE)
    run("--backlog-max-executions=2").stdout.fnmatch_lines(["The search is too large*", "*1 failed*"])
    result = run("--backlog-max-executions=5", "--backlog-strategy=random", "--backlog-seed=7")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(
        [
            "backlog-sim: --backlog-seed=7",
            "5 executions; 0 of 1 searches exhaustive; --backlog-seed=7",
            "not exhaustive: a.backlog.yaml::scenario (sampled, 5 executions)",
        ]
    )


def test_shards_are_judged_together(run, write):
    write("a.backlog.yaml", HALT_RACE)
    run("--backlog-shards=3").stdout.fnmatch_lines(["*1 of 1 searches exhaustive*", "*3 passed*"])
    write("a.backlog.yaml", NEVER_REACHED)
    for more in ((), ("--lf",)):
        result = run("--backlog-shards=3", *more)
        result.assert_outcomes(passed=2, failed=1)
        result.stdout.fnmatch_lines(["a.backlog.yaml:13:5: no schedule reaches*", "*all 3 shards together*"])
    part = run("--backlog-shards=3", "-k", "shard1of3")
    part.stdout.fnmatch_lines(["not exhaustive: *only 1 of 3 shards ran, so the whole was not judged*"])


def test_a_failure_leaves_junit_properties_and_a_trace(pytester, run, write):
    write("a.backlog.yaml", ONLY_ONE_ORDER)
    write("b.backlog.yaml", QUICK)
    result = run("--junitxml=out.xml", "--backlog-trace-dir=traces", "--backlog-seed=5")
    failed, passed = [
        {entry.get("name"): entry.get("value") for entry in case.iter("property")}
        for case in ElementTree.parse(pytester.path / "out.xml").iter("testcase")
    ]
    assert int(passed.pop("backlog_executions")) > 0
    assert passed == {"backlog_exhaustive": "true", "backlog_seed": "5"}
    assert f"--backlog-replay={failed['backlog_replay']}" in result.stdout.str()
    (trace,) = (pytester.path / "traces").iterdir()
    assert trace.suffix == ".jsonl"
    result.stdout.fnmatch_lines([f"saved: {trace}"])


@pytest.mark.parametrize(
    "option",
    [
        "shards=0",
        "max-executions=0",
        "replay=nonsense",
        "defect=nonsense",
        "strategy=best",
        "seed=x",
        "backend=x",
        "known-failures=known.txt",
        "adapter-timeout=0",
    ],
)
def test_a_bad_option_is_refused_before_anything_runs(run, write, option):
    write("a.backlog.yaml", QUICK)
    assert run(f"--backlog-{option}").ret == pytest.ExitCode.USAGE_ERROR


def test_a_bound_on_preemptions_is_named_in_the_summary(run, write):
    write("a.backlog.yaml", HALT_RACE)
    result = run("--backlog-preemptions=1", "--backlog-shards=2")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["not exhaustive: *(every schedule with up to 1 preemption, *"])


@pytest.mark.parametrize("more", [(), ("-k", "case2"), ("--backlog-shards=2",)])
def test_the_notes_on_a_file_are_shown_once_and_fail_nothing(run, write, more):
    steps = "    - {run: job, scope: lab}\n    - halt: lba\n"
    write("a.backlog.yaml", CASES.replace("code: 4", "code: 0x3") + steps)
    result = run("-W", "error::pytest.PytestCollectionWarning", *more)
    assert result.ret == pytest.ExitCode.OK
    note = "a.backlog.yaml:11:*: note: the scope 'lba' covers nothing in this file"
    result.stdout.fnmatch_lines([note, "*- halt: lba", "*^", "*did you mean 'lab'?"], consecutive=True)
    assert result.stdout.str().count("covers nothing") == 1


def test_an_outcome_that_a_sample_never_came_to_is_noted(run, write):
    write("a.backlog.yaml", NEVER_REACHED)
    result = run("--backlog-strategy=random", "--backlog-max-executions=50", "--backlog-seed=1")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["a.backlog.yaml:*: the sample never came to this, so it is untested."])
