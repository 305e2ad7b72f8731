"""`backlog` in seams mode, with the defect that a file names at each reset, so one process serves all."""

import sys
from pathlib import Path

from backlog_sim.conformance.own import seams
from backlog_sim.conformance.own.served import TableVariant
from backlog_sim.defects import DEFECTS


class Switching(seams.SeamsServer):
    def reset(self):
        super().reset()
        defect = DEFECTS[Path(sys.argv[1]).read_text()]
        self._kind = TableVariant(defect.name, defect.table, defect.tool)


seams.SeamsServer = Switching
seams.serve(TableVariant(), sys.stdin.buffer, sys.stdout.buffer)
