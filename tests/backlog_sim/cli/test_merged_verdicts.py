"""`merge` gives the exit status and the notes that the run would have given in one piece."""

import json

import pytest

from tests.backlog_sim.cli.test_shards import NEVER_REACHED, shards
from tests.backlog_sim.commanding import HALT_THEN_RUN, cli, write
from tests.backlog_sim.conformance.adapters import core

GOOD = "profile: core\nactors: {a: [{halt: /}]}\n"
IDLE_FAULT = GOOD + "faults: [{at: poll}]"


@pytest.mark.parametrize(
    ("texts", "flags", "status", "note"),
    [
        ([IDLE_FAULT], ["--adapter", core()], 2, "nothing was checked"),
        ([GOOD, IDLE_FAULT], ["--adapter", core(), "--fail-inconclusive"], 1, "is inconclusive"),
        ([NEVER_REACHED], ["--strategy", "random", "--max-executions", 60], 0, "so it is untested"),
        ([HALT_THEN_RUN], ["--defect", "id-reused"], 0, "was not caught"),
    ],
    ids=["nothing judged", "inconclusive", "sample", "defect"],
)
def test_merged_shards_end_as_the_whole_run_does(tmp_path, texts, flags, status, note):
    for number, text in enumerate(texts):
        write(tmp_path / "suite", text, f"{number}.yaml")
    whole = cli("run", tmp_path / "suite", *flags, "--json")
    merged = cli("merge", *shards(tmp_path, tmp_path / "suite", 2, *flags), "--json")
    assert merged.exit_code == whole.exit_code == status
    assert json.loads(merged.stdout)["notes"] == json.loads(whole.stdout)["notes"]
    assert note in merged.stdout
