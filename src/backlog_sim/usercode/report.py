"""What a search of users' code found, and the error that tells of a failure."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.replay import to_token
from backlog_sim.engine.shrink import Counterexample


@dataclass(frozen=True)
class Report:
    executions: int
    exhaustive: bool
    seconds: float
    outcomes: frozenset[Hashable] = field(repr=False)
    """What the function returned. A value that cannot be hashed is there as its `repr`."""
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """What the search could not see, and what else deserves a look."""


@dataclass(frozen=True)
class Examination(Report):
    """With what the plugin needs, and users are not promised. For a shard, `exhaustive` is of its part."""

    marks: frozenset[Hashable] = field(repr=False)
    failure: Failure | None = None
    counterexample: Counterexample | None = field(default=None, repr=False)

    @property
    def replay(self) -> str:
        """The failing schedule, for the option of that name."""
        return "" if self.counterexample is None else to_token(self.counterexample.deviations)


def error_of(report: Examination) -> AssertionError:
    from backlog_sim.report.terminal import counterexample_text  # a test that passes needs none of this

    failure = report.failure
    assert failure is not None
    if report.counterexample is None:
        return AssertionError("\n".join([failure.message, *failure.details]))
    text = counterexample_text(report.counterexample, f"explore(..., replay={report.replay!r})")
    error = AssertionError("\n\n".join([text, *report.notes, f"Found in execution {report.executions:,}."]))
    if failure.exception is not None:
        error.__cause__, error.__traceback__ = failure.exception, failure.exception.__traceback__
    return error
