"""A run through an adapter: verdicts by rule, known failures and the exit status."""

import json
from xml.etree import ElementTree

import pytest

from backlog_sim.conformance.known import KnownFailures
from backlog_sim.engine.failure import Failure
from backlog_sim.report.conformance import brief_failures, statuses
from backlog_sim.run.runner import Result
from backlog_sim.scenario.bundled import bundled_folder
from tests.backlog_sim.commanding import SCENARIOS, cli, typed, write
from tests.backlog_sim.conformance.adapters import core, script
from tests.backlog_sim.playing import scenario_of

SUITE = {
    "good.yaml": "profile: core\nrules: [H1, H2, H3]\nactors: {a: [{halt: /, expect: 0}]}",
    "bad.yaml": "profile: core\nrules: [H2]\ncases: [{n: 0}, {n: 1}]\nactors: {a: [{halt: /, expect: $n}]}",
    "strict.yaml": "rules: [H1, R5]\nactors: {a: [close]}",
    "vague.yaml": "profile: core\nrules: [W5]\nfaults: [{at: poll}]\nactors: {a: [{halt: /}]}",
}
VERSION_1 = "# why\nversion: 1\nbad.yaml case 2  # a note\n"
RULES = {"W5": "inconclusive", "H1": "passed", "H2": "failed", "H3": "unsupported", "R5": "unsupported"}


@pytest.fixture(autouse=True)
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in SUITE.items():
        write(tmp_path / "suite", text, name)


def run(*words, path="suite"):
    return cli("run", path, "--adapter", core(), *words)


def rules_of(ran):
    return {row["rule"]: row["verdict"] for row in json.loads(ran.stdout)["rules"]}


def test_every_report_gives_the_verdict_on_each_rule(tmp_path):
    ran = run("--json", "--junit", "out.xml", "--html", "out.html")
    assert (ran.exit_code, rules_of(ran)) == (1, RULES)
    assert json.loads(ran.stdout)["implementation"] == {
        "name": "core table",
        "profile": "core",
        "mode": "seams",
    }
    properties = ElementTree.parse("out.xml").findall("testsuite/properties/property")
    assert {p.get("name")[5:]: p.get("value") for p in properties if p.get("name")[:5] == "rule."} == RULES
    assert "core table" in (tmp_path / "out.html").read_text()
    shown = run("--quiet").stdout
    assert "  broken          H2\n  holds           H1\n  not checked     W5 H3 R5\n" in shown
    assert "H3 R5: the rule is strict, and the implementation is core." in shown
    assert "W5: suite/vague.yaml is inconclusive." in shown
    expected = {"W5": "not checked", "H1": "holds", "H2": "broken", "H3": "not checked", "R5": "not checked"}
    assert {row["rule"]: row["status"] for row in json.loads(ran.stdout)["rules"]} == expected
    assert {
        rule: next(p.get("value") for p in properties if p.get("name") == f"status.{rule}") for rule in RULES
    } == expected
    assert (
        'H2</b><span>A halt counts what it reached</span><span class="badge broken">'
        in (tmp_path / "out.html").read_text()
    )


def test_a_rule_holds_only_if_every_case_about_it_ran(tmp_path):
    write(tmp_path / "suite", "profile: core\nrules: [H1]\nactors: {a: [{drive: review}]}", "driven.yaml")
    (row,) = [row for row in json.loads(run("--json").stdout)["rules"] if row["rule"] == "H1"]
    assert (row["status"], ["`drive`" in reason for reason in row["unchecked"]]) == ("partly checked", [True])
    assert "H1: `drive` runs the turn driver" in run("--quiet").stdout


def test_an_inconclusive_case_fails_the_run_only_with_the_flag():
    words = ["run", "suite/good.yaml", "suite/strict.yaml", "--adapter", core()]
    assert cli(*words, "--fail-inconclusive").exit_code == cli(*words, "suite/vague.yaml").exit_code == 0
    ran = cli(*words, "suite/vague.yaml", "--fail-inconclusive")
    assert (ran.exit_code, "This fails the run: suite/vague.yaml is inconclusive" in ran.stdout) == (1, True)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    for module in ("cli.run", "scenario.bundled"):
        monkeypatch.setattr(f"backlog_sim.{module}.bundled_folder", lambda: tmp_path / "suite")


def test_conform_gives_each_broken_rule_once_with_a_command_for_its_smallest_case(tmp_path, installed):
    longer = "profile: core\nrules: [H2]\nactors: {a: [{enrol: r}, {halt: /, expect: 5}]}"
    write(tmp_path / "suite", longer, "a-longer.yaml")
    ran = cli("conform", "--adapter", core())
    (command,) = [line[4:] for line in ran.stdout.splitlines() if line.startswith("  $ ")]
    assert ran.stdout.startswith("H2 is broken: A halt counts what it reached (2 cases)\n  bad.yaml, line 3")
    again = typed(command)
    assert (again.exit_code, "FAILED  bad (case 2)" in again.stdout) == (1, True)
    assert str(tmp_path) not in ran.stdout + again.stdout


def test_conform_takes_a_name_and_offers_the_nearest(installed):
    assert cli("conform", "good", "--adapter", core()).exit_code == 0
    ran = cli("conform", "goood", "--adapter", core())
    assert (ran.exit_code, "did you mean good.yaml?" in ran.stderr) == (2, True)


def test_a_failure_that_names_no_rule_breaks_none_of_several_for_certain():
    case = scenario_of("rules: [A3, D3]\nactors: {a: [{standing: /}]}")
    failed = Result(case, "failed", failure=Failure("expect", "it differs"))
    assert {statuses([failed])[rule].status for rule in case.rules} == {"not checked"}
    assert next(brief_failures([(failed, "")]))[0] == "One of A3, D3 is broken (1 case)"


def test_a_broken_rule_is_blamed_and_the_other_rules_of_its_case_are_not_cleared(tmp_path):
    text = "profile: core\nrules: [O2]\nprograms: {p: []}\nactors: {a: [{run: p}]}"
    ran = cli("run", write(tmp_path, text), "--adapter", core("wrong-argv"), "--json")
    assert rules_of(ran) == {"W1": "failed", "O2": "inconclusive"}


def test_an_adapter_that_crashes_fails_the_run_and_blames_no_rule(tmp_path):
    file = write(tmp_path, "profile: core\nrules: [H1]\nactors: {a: [{halt: trap}]}")
    ran = cli("run", file, "--adapter", script("unruly_adapter.py", "exit", "pids"), "--json")
    assert (ran.exit_code, rules_of(ran)) == (1, {"H1": "inconclusive"})


def test_an_adapter_that_does_not_start_is_bad_input_and_is_told_once():
    ran = cli("run", "suite", "--adapter", "sh -c 'echo no such module >&2'", "--write-known-failures", "k")
    assert (ran.exit_code, ran.output.count("no such module")) == (2, 1)


@pytest.mark.parametrize("name", ["strict.yaml", "vague.yaml"])
def test_a_run_that_judges_nothing_is_an_error(name):
    ran = run(path=f"suite/{name}")
    assert ran.exit_code == 2
    assert "nothing was checked" in ran.stdout


@pytest.mark.parametrize("jobs", [1, 2])
def test_generated_known_failures_excuse_just_what_failed(tmp_path, jobs):
    assert run("--write-known-failures", "ci/known.txt").exit_code == 1
    assert [(e.parts, e.case) for e in KnownFailures.read(tmp_path / "ci/known.txt").entries] == [
        (("bad.yaml",), 2)
    ]
    ran = run("--known-failures", "ci/known.txt", "--json", "--jobs", jobs)
    assert (ran.exit_code, rules_of(ran)) == (0, RULES | {"H2": "known failure"})


@pytest.mark.parametrize(
    "data",
    [
        VERSION_1.encode(),
        VERSION_1.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        VERSION_1.encode("utf-16"),
        b'  Version: "1"\n./suite\\bad.yaml   CASE 2',
    ],
)
def test_a_version_1_file_is_read_however_it_was_saved(tmp_path, data):
    (tmp_path / "known").write_bytes(data)
    assert run("--known-failures", "known").exit_code == 0


def test_an_entry_that_now_passes_fails_the_run(tmp_path):
    write(tmp_path, VERSION_1 + "good.yaml\n", "known")
    ran = run("--known-failures", "known", "--json")
    (failed,) = [case for case in json.loads(ran.stdout)["scenarios"] if case["verdict"] == "failed"]
    assert ran.exit_code == typed(failed["replay"]).exit_code == 1
    assert "this case passes, and line 4 of known lists it" in failed["failure"]["message"]


@pytest.mark.parametrize("entry", ["gone.yaml", "bad.yaml case 3", "other/good.yaml", "ad.yaml"])
def test_an_entry_that_names_nothing_fails_the_run(tmp_path, entry):
    write(tmp_path, VERSION_1 + entry, "known")
    ran = run("--known-failures", "known")
    assert ran.exit_code == 1
    assert "known:4:1: this entry names no case" in ran.stdout


def test_rewriting_keeps_comments_and_drops_what_no_longer_holds(tmp_path):
    known = write(tmp_path, VERSION_1 + "good.yaml\ngone.yaml\n", "known")
    write(tmp_path / "suite/more", "profile: core\nactors: {a: [{halt: /, expect: 1}]}", "good.yaml")
    run("--write-known-failures", "known")
    assert known.read_text().startswith(VERSION_1 + "more/good.yaml  # the result of `halt`")
    assert run("--known-failures", "known").exit_code == 0


def test_rewriting_keeps_the_entry_of_a_case_that_was_inconclusive_this_time(tmp_path):
    known = write(tmp_path, VERSION_1 + "vague.yaml\nstrict.yaml\n", "known")
    run("--write-known-failures", "known")
    assert known.read_text() == VERSION_1 + "vague.yaml\n"


@pytest.mark.parametrize("name", ["# 1 odd.yaml", "a #b.yaml", "a\\b.yaml", "line\nbreak.yaml", " lead.yaml"])
def test_a_generated_entry_names_a_file_with_any_name(tmp_path, name):
    write(tmp_path / "odd", SUITE["bad.yaml"], name)
    run("--write-known-failures", "known", path="odd")
    assert run("--known-failures", "known", path="odd").exit_code == 0


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"bad.yaml\n", "known:1:1: a known-failures file begins with `version: 1`"),
        (b"\nversion: 2\n", "known:2:1: this is version 2"),
        (b"version: 1\nH3\n", "known:2:1: expected `FILE.yaml`"),
        (b"version: 1\n\xff\n", "cannot read it as text"),
        (b"#" * 2_000_000, "at most 1,048,576 bytes"),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("flag", ["--known-failures", "--write-known-failures"])
def test_a_file_that_is_not_one_is_refused_and_left_alone(tmp_path, flag, data, cause):
    (tmp_path / "known").write_bytes(data)
    ran = run(flag, "known")
    assert (ran.exit_code, (tmp_path / "known").read_bytes()) == (2, data)
    assert cause in ran.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["run", "suite", "--known-failures", "known"],
        ["run", "suite", "--write-known-failures", "known"],
        ["run", "suite", "--adapter", "x", "--known-failures", "known", "--shard", "1/2"],
        ["run", "suite", "--adapter", "x", "--adapter-timeout", "nan"],
        ["run", "suite", "--fail-inconclusive"],
        ["adapter", "--seams", "--spawner", "files"],
        ["conform"],
        ["adapter", "--defect", "no-such-defect"],
    ],
    ids=" ".join,
)
def test_options_that_make_no_sense_are_refused(words):
    ran = cli(*words)
    assert ran.exit_code == 2
    assert "Usage:" in ran.stderr


def test_conform_runs_the_bundled_folder(tmp_path, monkeypatch):
    assert bundled_folder().samefile(SCENARIOS)
    monkeypatch.setattr("backlog_sim.cli.run.bundled_folder", lambda: tmp_path / "suite")
    assert rules_of(cli("conform", "--adapter", core(), "--json")) == RULES


def test_merged_shards_give_the_verdict_on_each_rule_and_are_of_one_implementation(tmp_path):
    files = [write(tmp_path, run("--shard", f"{i}/2", "--json").stdout, f"{i}.json") for i in (1, 2)]
    assert rules_of(cli("merge", *files, "--json")) == RULES
    files[1].write_text(files[1].read_text().replace("core table", "another table"))
    assert "differs from" in cli("merge", *files).stderr
