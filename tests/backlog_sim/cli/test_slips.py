"""Slips at the keyboard get a plain message, and lose nothing."""

import pytest
from click.testing import CliRunner

from backlog_sim.cli import main
from tests.backlog_sim.commanding import DEFECT, RACE, cli, report, write


@pytest.mark.parametrize("name", ["first.jsonl", "first.yaml"])
def test_a_replays_page_overwrites_no_trace_or_scenario(tmp_path, name):
    (case,) = report("run", write(tmp_path, RACE), *DEFECT, "--trace-dir", tmp_path)
    first = write(tmp_path, "precious", name)
    done = cli("replay", "--html", first, case["trace"])  # as in `--html *.jsonl`, with the name forgotten
    assert (done.exit_code, first.read_text()) == (2, "precious")


@pytest.mark.parametrize("mode", [[], ["--seams"]], ids=["black box", "seams"])
def test_a_request_that_is_not_json_is_no_bug_in_the_adapter(mode):
    done = CliRunner().invoke(main, ["adapter", *mode], input="hello\n")
    assert (done.exit_code, "a request is one JSON object" in done.stderr) == (2, True)
