"""Why an execution or a search failed."""

from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal[
    "invariant",  # a rule was broken
    "model",  # the reference model cannot explain an event
    "expect",  # a result is not what the step expects
    "outcome",  # the results match no entry of `outcomes`, or several
    "deadlock",
    "livelock",
    "unsupported",  # the code used something that is not simulated
    "crash",  # an exception escaped from an actor
    "schedule",  # an entry cannot be followed
    "budget",
    "unreached",  # an outcome was never reached, or a fault never fired
    "diverged",  # one schedule gave two different executions
    "harness",  # backlog-sim itself raised
    "fake",  # one schedule went one way in the simulation and another on real processes
    "known",  # an entry of the known-failures file passes, or names nothing
    "adapter",  # the adapter of another implementation crashed, hung or broke the protocol
]
EVIDENCE = ("invariant", "model", "expect", "outcome", "deadlock", "livelock", "crash")
"""The kinds that say something of what the code did, unlike a `schedule` that no longer fits."""


@dataclass(frozen=True)
class Failure:
    kind: Kind
    message: str
    rule: str | None = None
    place: tuple[int, int] | None = None
    """Line and column in the scenario."""
    compared: tuple[Any, Any] | None = None
    """Expected and actual, as JSON values."""
    details: tuple[str, ...] = ()
    exception: BaseException | None = field(default=None, compare=False)
    cause: str = ""
    """For `unsupported`: what was used, in words that many tests share."""

    @property
    def signature(self) -> tuple[object, ...]:
        """What two executions share when they fail in the same way."""
        if self.exception is None:
            return self.kind, self.rule, None if self.rule else self.place or self.cause or None
        frame = self.exception.__traceback__
        while frame is not None and frame.tb_next is not None:
            frame = frame.tb_next
        return self.kind, type(self.exception).__name__, frame and frame.tb_lineno


class Failed(Exception):
    """Carries a failure out of a check or a chooser."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure
