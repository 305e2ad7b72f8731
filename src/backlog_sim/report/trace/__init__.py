"""A failure as one self-contained file, which can be verified, replayed and forked."""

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
