"""Commands for --adapter, and the cases to give them."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from backlog_sim.run.runner import plan_for
from backlog_sim.run.subject import Backend
from tests.backlog_sim.commanding import PROGRAM

HERE = Path(__file__).parent
NEED_MORE_THAN_THE_PROTOCOL = (
    "failed-call-drops-results",
    "put-back-undoes-release",
    "late-writer-unreported",
    "full-disk-unreported",
)
"""Defects that show only behind pipes, or under a fault that an adapter cannot be given."""


def own(*words):
    return shlex.join([*PROGRAM, "adapter", *words])


def core(*habits):
    return script("core_adapter.py", *habits)


def script(name, *words):
    return shlex.join([sys.executable, "-S", str(HERE / name), *map(str, words)])


def label(scenario):
    return Path(scenario.file).stem + ("" if scenario.case is None else f" {scenario.case}")


def unshrunk(scenario):
    return replace(plan_for(scenario, Backend()), shrink_budget=0)
