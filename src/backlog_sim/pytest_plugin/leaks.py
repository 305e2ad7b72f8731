"""The `backlog` fixture: a real table, and a look at what the test left in it."""

import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil
import pytest

from backlog import Backlog, BacklogError, Command, Signalled
from backlog.host import TempScratch
from backlog.table import Taken
from backlog.values import Verdict
from backlog.waits import Waits
from backlog_sim.scenario.errors import printable

LOOKS, INTERVAL_S = 40, 0.05
"""How long a kill that was sent may take to land. Counted, since the test may have frozen the clock."""


class _OwnerTrackingTable(Backlog):
    def __init__(self, root: Path, **options: Any) -> None:
        super().__init__(scratch=TempScratch(root), **options)
        self.owners: set[str] = set()

    def _run(self, owner: str, scope: str, what: str, command: Command, taken: Taken) -> Waits[Verdict]:
        waits = super()._run(owner, scope, what, command, taken)
        self.owners.add(owner)
        return waits


def watched_table(root: Path, options: Mapping[str, Any]) -> Iterator[Backlog]:
    with _OwnerTrackingTable(root, **options) as table:
        yield table
        try:
            leaks = _running(table) or _uncollected(table, root)
        except BacklogError as error:
            leaks = [f"the table can no longer say what it holds: {error}"]
    leaks += [f"{path} could not be removed" for path in sorted(root.glob("*"))]
    if leaks:
        lines = ["the test leaked from its `backlog` table:", *[f"  {printable(leak)}" for leak in leaks]]
        pytest.fail("\n".join([*lines, "End each run with `release(owner)`."]), pytrace=False)


def _running(table: _OwnerTrackingTable) -> list[str]:
    for _ in range(LOOKS):
        if not table.processes():
            return []
        threading.Event().wait(INTERVAL_S)
    return [
        f"process {pid} of {owner!r} is still running: {_command_line(pid)}"
        for owner, pids in table.processes().items()
        for pid in pids
    ]


def _command_line(pid: int) -> str:
    try:
        return " ".join(psutil.Process(pid).cmdline())
    except psutil.Error:
        return "(it has just ended)"


def _uncollected(table: _OwnerTrackingTable, root: Path) -> list[str]:
    """A command that was halted or released has been dealt with, though its files wait for a harvest."""
    leaks, seen = [], set()
    for _ in range(LOOKS):  # the table learns of a death a moment after the system does
        for owner in sorted(table.owners):
            for row in table.harvest(owner):
                seen |= {Path(path).parent for path in (row.stdout_path, row.stderr_path) if path}
                if not isinstance(row.exit, Signalled):
                    leaks.append(
                        f"the output files of {row.id} ({row.what}), which {owner!r} never harvested"
                    )
        if all(member.kind == "run" for member in table.standing()):
            break
        threading.Event().wait(INTERVAL_S)
    return leaks + [f"the output kept in {path}" for path in sorted(set(root.glob("*")) - seen)]
