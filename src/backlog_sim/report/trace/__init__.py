"""A failure as one self-contained file, which can be verified, replayed and forked.

`lines` is the hash chain that every version keeps. `records` is version 1, a scenario's, which `rerun` runs
again. `tests` is version 2, a Python test's, which `retest` runs again. `write` makes both.
"""

from backlog_sim.report.trace.lines import TraceError
from backlog_sim.report.trace.records import Trace, verify
from backlog_sim.report.trace.tests import TestHeader, TestTrace
from backlog_sim.report.trace.write import keep, save, save_replayable, save_test

__all__ = [
    "TestHeader",
    "TestTrace",
    "Trace",
    "TraceError",
    "keep",
    "save",
    "save_replayable",
    "save_test",
    "verify",
]
