"""Fuzzing: what it finds, what it saves, and that a seed decides it."""

import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from backlog.calls import Calls
from backlog_sim.cli import main
from backlog_sim.defects import DEFECTS
from backlog_sim.fuzz import scenario_of, scenarios
from backlog_sim.fuzz.campaign import run_campaign
from backlog_sim.fuzz.drawing import for_each
from backlog_sim.fuzz.saving import allowing_errors, as_yaml
from backlog_sim.fuzz.themes import THEMES
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.verbs import VERBS
from tests.backlog_sim.playing import passes


def cli(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_generated_scenarios_are_valid_and_make_every_call_on_a_table():
    documents = []
    for theme in THEMES:
        for_each(
            scenarios([theme], questions=True), lambda drawn: documents.append(drawn), 12, 0, shrink=False
        )
    made = {step.verb for d in documents for steps in scenario_of(d).actors.values() for step in steps}
    assert made >= {name for name, verb in VERBS.items() if verb.table}


@pytest.mark.parametrize("examples", [8, pytest.param(25, marks=pytest.mark.long)])
@pytest.mark.parametrize("theme", THEMES)
def test_backlog_survives_each_theme(theme, examples):
    found = run_campaign(Backend(), examples=examples, max_executions=30, themes=[theme])
    assert (found.failure, found.document, found.scenarios) == (None, None, examples)


def test_a_cancelled_runs_result_may_go_to_a_harvest_that_comes_first():
    passes("""
        asyncio: true
        window: {polls: 0}
        programs: {build: []}
        faults: [{at: spawn, interrupt: true, nth: 1}]
        actors:
          alice: [{run: build, expect: {error: interrupted}}]
          bob: [{harvest: alice, as: rows}]
        outcomes: [{rows: []}, {rows: [{handle: bg-1}]}]
    """)


def test_ctrl_c_ends_a_campaign_even_if_python_ignores_it_where_it_strikes(monkeypatch, tmp_path):
    class Struck:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    make_scratch = Calls.make_scratch
    monkeypatch.setattr(Calls, "make_scratch", lambda calls, id: Struck() and make_scratch(calls, id))
    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)
    done = cli("fuzz", "--examples", 5, "--save-dir", tmp_path)
    assert (done.exit_code, list(tmp_path.iterdir())) == (130, [])


def test_backlog_itself_survives():
    found = run_campaign(Backend(), examples=60, max_executions=30)
    assert (found.failure, found.document, found.scenarios) == (None, None, 60)


@pytest.mark.parametrize(
    ("name", "theme"),
    [
        ("no-last-look", "halt"),
        ("signal-as-minus-one", "halt"),
        ("double-delivery", "ownership"),
        ("release-skips-window", "release"),
        ("scratch-by-pid-and-id", "tables"),
        ("sink-under-lock", "live"),
        ("stopping-when-absent", "runs"),
        ("frozen-twice", "drive"),
    ],
)
def test_a_defect_is_found_with_no_scenario_to_start_from(name, theme):
    found = run_campaign(DEFECTS[name].backend(), max_executions=30, themes=[theme], shrink=False)
    assert found.failure.rule == DEFECTS[name].rule


def test_a_failure_is_shrunk_and_saved_and_fails_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fuzz-h3.yaml").write_text("mine")
    result = cli("fuzz", "--defect", "spawn-before-entry", "--theme", "halt")
    assert result.exit_code == 1
    assert "Rule H3 is broken" in result.output
    assert "saved as fuzz-h3-2.yaml" in result.output
    assert sorted(os.listdir()) == ["fuzz-h3-2.yaml", "fuzz-h3.yaml"]
    assert (tmp_path / "fuzz-h3.yaml").read_text() == "mine"
    saved = passes((tmp_path / "fuzz-h3-2.yaml").read_text()).scenario
    assert [[step.verb for step in steps] for steps in saved.actors.values()] == [["run"], ["halt"]]
    assert cli("run", "fuzz-h3-2.yaml", "--defect", "spawn-before-entry").exit_code == 1


def test_one_seed_saves_one_file_in_any_process(tmp_path):
    for hash_seed in "12":
        words = ["fuzz", "--defect", "one-poll-short", "--seed", "5", "--save-dir", hash_seed]
        command = [sys.executable, "-c", "from backlog_sim.cli import main; main()", *words]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (1, "")
    assert (tmp_path / "1/fuzz-w2.yaml").read_bytes() == (tmp_path / "2/fuzz-w2.yaml").read_bytes()
    assert sorted(os.listdir(tmp_path)) == ["1", "2"]


def test_a_saved_file_names_the_errors_that_the_rules_allow():
    document = {
        "window": {"polls": 0, "interval_ms": 10},
        "programs": {"server": ["hang"]},
        "actors": {"alice": [{"run": "server"}, {"peek": "bg-9"}], "bob": ["close", {"harvest": "alice"}]},
    }
    named = allowing_errors(document)
    assert named["actors"]["alice"][1]["expect"] == {"error": "E_INVALID_ARGS"}
    assert named["outcomes"] == [{"run1": {"error": "E_STORAGE_FATAL"}}, {"run1": {"error": None}}]
    assert "    - close\n" in passes(as_yaml(named)).scenario.source


def test_a_campaign_that_finds_nothing_says_how_far_it_looked(tmp_path):
    result = cli("fuzz", "--examples", 3, "--save-dir", tmp_path)
    assert (result.exit_code, os.listdir(tmp_path)) == (0, [])
    assert result.output.startswith("No failure in 3 scenarios")


@pytest.mark.parametrize("words", [("--examples", 0), ("--defect", "nope"), ("--theme", "nope")])
def test_bad_options_are_refused(words):
    assert cli("fuzz", *words).exit_code == 2


def test_a_folder_that_cannot_be_made_is_refused_before_the_campaign(tmp_path):
    (tmp_path / "file").touch()
    result = cli("fuzz", "--save-dir", tmp_path / "file" / "under")
    assert result.exit_code == 2
    assert "cannot write it" in result.output
