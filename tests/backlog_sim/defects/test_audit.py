"""The audit counts a defect as caught, and a rule as exercised, only on evidence."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from backlog_sim.cli import main
from backlog_sim.defects import DEFECTS
from backlog_sim.defects.audit import audit
from tests.backlog_sim.playing import play, scenario_of

SCENARIOS = Path(__file__).parents[3] / "scenarios"
CLAIMS_MUCH = """
rules: [H3, H7]
window: {polls: 1, interval_ms: 10}
programs: {server: [hang]}
actors:
  alice: [{run: server}]
"""
ALWAYS_FAILS = """
actors:
  alice: [{halt: /, expect: 1}]
"""


def cli(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.mark.long
def test_the_bundled_scenarios_catch_every_defect():
    result = cli("audit", SCENARIOS)
    assert result.exit_code == 0, result.output
    assert f"{len(DEFECTS)} of {len(DEFECTS)} defects caught" in result.output
    assert "Not exercised" not in result.output


def test_a_rule_that_is_only_claimed_is_not_exercised(tmp_path):
    (tmp_path / "a.yaml").write_text(CLAIMS_MUCH)
    result = cli("audit", tmp_path, "--json")
    report = json.loads(result.output)
    caught = {defect["name"]: defect["caught_by"] for defect in report["defects"]}
    assert result.exit_code == 1
    assert caught["spawn-before-entry"] is None
    assert caught["no-last-look"]["file"] == str(tmp_path / "a.yaml")
    assert {"rule": "H3", "claimed": True} in report["unexercised"]
    assert {"rule": "H7", "claimed": True} in report["unmeasured"]
    assert "W2" not in [entry["rule"] for entry in report["unexercised"]]


def test_a_scenario_that_fails_anyway_is_no_evidence(tmp_path):
    (tmp_path / "a.yaml").write_text(ALWAYS_FAILS)
    result = cli("audit", tmp_path)
    assert result.exit_code == 1
    assert "fail with no defect" in result.output
    assert f"\n0 of {len(DEFECTS)} defects caught" in result.output


def test_a_schedule_that_no_longer_fits_is_no_evidence():
    text = """
        window: {polls: 1, interval_ms: 10}
        programs: {server: [hang]}
        actors: {alice: [{run: server}, {harvest: alice}]}
        schedule: [{actor: alice, until: poll, nth: 2}]
    """
    defect = DEFECTS["background-is-detached"]
    assert play(text, defect.backend()).failure.kind == "schedule"
    found = audit([scenario_of(text)], [defect])
    assert (found.failing, found.missed) == ([], [defect])


def test_bad_input_is_refused_before_anything_is_tried(tmp_path):
    assert cli("audit", tmp_path).exit_code == 2
    (tmp_path / "a.yaml").write_text("actors: {alice: [hlat]}")
    result = cli("audit", tmp_path)
    assert result.exit_code == 2
    assert "a.yaml:1:18: unknown step" in result.output


def test_the_defects_are_listed_with_their_rules():
    assert [line.split()[:2] for line in cli("defects").output.splitlines()] == [
        [defect.name, defect.rule] for defect in DEFECTS.values()
    ]
    assert [defect["name"] for defect in json.loads(cli("defects", "--json").output)["defects"]] == list(
        DEFECTS
    )
