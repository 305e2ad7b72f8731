"""`backlog` in black-box mode, with the defect that a file names at each `open`, so one serves all."""

import sys
from pathlib import Path

from backlog_sim.conformance.own.blackbox import serve
from backlog_sim.conformance.own.served import TableVariant
from backlog_sim.defects import DEFECTS


def table(*arguments, **options):
    return DEFECTS[Path(sys.argv[1]).read_text()].table(*arguments, **options)


serve(TableVariant(table=table), sys.stdin.buffer, sys.stdout.buffer, "pipes")
