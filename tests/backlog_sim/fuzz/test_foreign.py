"""Fuzzing another implementation, through its adapter."""

import pytest

from tests.backlog_sim.conformance.adapters import core, own
from tests.backlog_sim.fuzz.test_campaign import cli


def test_a_foreign_defect_is_saved_as_a_file_that_passes_once_it_is_mended(tmp_path):
    faulty = own("--seams", "--defect", "stopping-when-absent")
    found = cli("fuzz", "--adapter", faulty, "--theme", "runs", "--save-dir", tmp_path)
    assert (found.exit_code, "Rule D2 is broken" in found.output) == (1, True)
    assert cli("run", tmp_path / "fuzz-d2.yaml", "--adapter", own("--seams")).exit_code == 0


def test_a_core_table_is_held_to_the_core_rules_and_the_calls_that_it_has(tmp_path):
    few = ["--theme", "tables", "--theme", "halt", "--examples", 25, "--max-executions", 20]
    found = cli("fuzz", "--adapter", core("looks-first"), *few, "--save-dir", tmp_path)
    assert (found.exit_code, "No failure in 25 scenarios" in found.output) == (0, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--adapter", own()], "needs an adapter in seams mode"),
        (["--adapter", "no-such-adapter"], "cannot start the adapter"),
        (["--adapter", core(), "--theme", "asyncio", "--examples", 2], "supports none"),
        (["--adapter", core(), "--defect", "id-reused"], "cannot go with"),
    ],
)
def test_what_cannot_be_fuzzed_is_an_error(words, message):
    refused = cli("fuzz", *words)
    assert (refused.exit_code, message in refused.output) == (2, True)
