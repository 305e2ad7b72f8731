"""What a search of users' code found, and the error that tells of a failure."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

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
    covered: str = field(default="", kw_only=True)
    """Which schedules were tried, in words."""
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """What the search could not see, and what else deserves a look."""


@dataclass(frozen=True)
class Examination(Report):
    """With what the plugin needs, and users are not promised. For a shard, `exhaustive` is of its part."""

    marks: frozenset[Hashable] = field(repr=False)
    failure: Failure | None = None
    counterexample: Counterexample | None = field(default=None, repr=False)
    concurrent: bool = field(default=True, kw_only=True)
    """False if, with `stdlib`, there was no second thread, no process, no alarm and no other choice."""

    @property
    def replay(self) -> str:
        """The failing schedule, for the option of that name."""
        return "" if self.counterexample is None else to_token(self.counterexample.deviations)


def unreached(marks: Collection[Any], faults: Sequence[object]) -> Failure | None:
    """Judges a whole search. For one in shards, pass the marks of them all."""
    if not (marks or faults):
        return None
    claims = sorted([tuple(mark[1:]) for mark in marks if mark[0] == "sometimes"])
    held = {label for label, holds, _ in claims if holds}
    problems = [
        f"{source}: no execution made `sometimes({label!r})` true"
        for label, _, source in claims
        if label not in held
    ]
    fired = {mark[1] for mark in marks if mark[0] == "fault"}
    problems += [
        f"the fault {fault!r} never fired, so it tests nothing"
        for index, fault in enumerate(faults)
        if index not in fired
    ]
    return Failure("unreached", problems[0], details=tuple(problems[1:])) if problems else None


def outcome_of(returned: object) -> Hashable:
    try:
        hash(returned)
    except TypeError:
        return repr(returned)
    return returned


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
