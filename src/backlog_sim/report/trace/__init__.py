"""A failure as one self-contained file, which can be verified, replayed and forked."""

from backlog_sim.report.trace.lines import TraceError
from backlog_sim.report.trace.records import Trace, verify
from backlog_sim.report.trace.write import save, save_test

__all__ = ["Trace", "TraceError", "save", "save_test", "verify"]
