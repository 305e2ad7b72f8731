"""Runs `backlog-sim` in this process or in a new one."""

import json
import shlex
import sys
from pathlib import Path
from textwrap import dedent

from click.testing import CliRunner

from backlog_sim.cli import main

SCENARIOS = Path(__file__).parents[2] / "scenarios"
PROGRAM = [sys.executable, "-c", "from backlog_sim.cli import main; main(prog_name='backlog-sim')"]
RACE = """\
name: a halt races a start
window: {polls: 2, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      as: verdict
  operator:
    - halt: main
      as: reached
"""
"""It passes, and fails on H3 with `DEFECT`."""
DEFECT = ("--defect", "spawn-before-entry")
HALT_THEN_RUN = "programs: {job: [hang]}\nactors: {alice: [{halt: main}, {run: job}]}\n"
"""Only the model objects to it with the defect `halt-lingers`."""
OUTCOMES = "outcomes:\n  - {reached: 0}\n  - {reached: 1}\n"


def cli(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def report(*words):
    """The `scenarios` of the JSON report."""
    return json.loads(cli(*words, "--json").stdout)["scenarios"]


def typed(command):
    """Runs a command that a report printed."""
    program, *words = shlex.split(command)
    assert program == "backlog-sim"
    return cli(*words)


def write(folder, text, name="race.yaml"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text), encoding="utf-8")
    return path
