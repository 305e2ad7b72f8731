"""What a case that stops short is said to show of another implementation."""

import json

import pytest

from tests.backlog_sim.commanding import cli, report, write
from tests.backlog_sim.conformance.adapters import core, script


def rule_of(ran):
    (row,) = json.loads(ran.stdout)["rules"]
    return row["status"], row["verdict"]


def test_a_replay_that_diverges_breaks_no_rule(tmp_path):
    file = write(tmp_path, "profile: core\nrules: [H1]\nactors: {a: [{halt: /}], b: [{halt: /}]}")
    ran = cli("run", file, "--adapter", core(), "--replay", "0:nobody", "--json")
    assert json.loads(ran.stdout)["scenarios"][0]["failure"]["kind"] == "diverged"
    assert rule_of(ran) == ("not checked", "inconclusive")


@pytest.mark.parametrize(
    ("step", "status"), [("{halt: trap}", "not checked"), ("{halt: /, expect: 7}", "broken")]
)
def test_a_known_failure_breaks_a_rule_only_if_it_would_unlisted(tmp_path, step, status):
    file = write(tmp_path, f"profile: core\nrules: [H1]\nactors: {{a: [{step}]}}")
    known = write(tmp_path, f"version: 1\n{file.name}\n", "known")
    adapter = script("unruly_adapter.py", "exit", tmp_path / "pids") if "trap" in step else core()
    ran = cli("run", file, "--adapter", adapter, "--known-failures", known, "--json")
    assert (ran.exit_code, *rule_of(ran)) == (0, status, "known failure")


def test_an_inconclusive_case_names_the_fault_that_did_not_fire(tmp_path):
    text = """\
        profile: core
        programs: {job: []}
        actors: {a: [{run: job, expect: {error: E_TOOL_UNAVAILABLE}}]}
        faults:
          - {at: poll}
          - {at: spawn}
    """
    (case,) = report("run", write(tmp_path, text), "--adapter", core())
    assert case["reason"] == "it makes no `poll` call that the fault on line 5 matches"
