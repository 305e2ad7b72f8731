"""The lines of a history file. Calls and results are spelled as in the adapter protocol."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from backlog.errors import Code
from backlog.values import Stream
from backlog_sim.conformance.protocol.messages import Answer, Count, Data, Form, Handle
from backlog_sim.spec.events import Profile

FORMAT = "backlog-history"
VERSION = 1


class Header(Form):
    format: str
    version: int
    profile: Profile
    watched: bool = False
    implementation: str | None = None


class Budget(Form):
    polls: Count
    interval_ms: Count


class HistoryLine(Form):
    event: str
    ms: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


class Open(HistoryLine):
    table: str = "main"
    window: Budget
    result_limit: Count | None = None


class CallLine(HistoryLine):
    id: Count
    op: str
    table: str = "main"
    owner: str | None = None
    scope: str | None = None
    what: str | None = None
    argv: list[str] | None = None
    handle: Handle | None = None
    grace: Budget | None = None
    window: Budget | None = None


class Return(Answer, HistoryLine):
    id: Count
    error: Literal[Code, "interrupted"] | None = None
    """Unlike a reply, it cannot be `crash`."""


class Interrupt(HistoryLine):
    id: Count


class OfCommand(HistoryLine):
    command: Count
    """The id of the call that started it."""


class Alive(OfCommand):
    descendant: str | None = None


class Ending(OfCommand):
    exit_code: int | None = None
    signalled: bool = False

    @model_validator(mode="after")
    def _one_ending(self) -> Self:
        if self.signalled and self.exit_code is not None:
            raise ValueError("an ending has `exit_code` or is `signalled`, and this has both")
        if self.event == "exiting" and not self.signalled and self.exit_code is None:
            raise ValueError("`exiting` needs `exit_code` or `signalled`")
        return self


class Ended(Ending):
    noticed: bool = True


class Write(OfCommand):
    stream: Stream
    data: Data
    maybe: bool = False


class Chunk(OfCommand):
    run: str
    stream: Stream
    data: Data


class Refused(OfCommand):
    seam: Literal["scratch", "spawn", "poll", "kill", "read"]


FORMS: dict[str, type[HistoryLine]] = {
    "open": Open,
    "call": CallLine,
    "return": Return,
    "interrupt": Interrupt,
    "spawning": OfCommand,
    "alive": Alive,
    "exiting": Ending,
    "ended": Ended,
    "write": Write,
    "truncate": OfCommand,
    "chunk": Chunk,
    "refused": Refused,
    "end": HistoryLine,
}
