"""The frozen values that pass between a run, its model and its source of interruptions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from backlog.errors import invalid

Point = Literal["before_prompt", "before_model", "before_wave", "before_call", "before_close"]
How = Literal["done", "cancelled", "limit", "failed"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    """`arguments` go to the tool as the model sent them. `id` is the model API's own, if it has one."""

    name: str
    arguments: Any = None
    id: str | None = None


@dataclass(frozen=True, slots=True, init=False)
class Reply:
    """What the model said, and its wave of calls. With no calls, it says that the task is done."""

    text: str
    calls: tuple[ToolCall, ...]

    def __init__(self, text: str | None = "", calls: Iterable[ToolCall] | None = ()) -> None:
        """Model APIs give None for either when there is nothing."""
        wave = tuple(calls or ()) if isinstance(calls, Iterable | None) else None
        if wave is None or not all(isinstance(call, ToolCall) for call in wave):
            raise invalid("use the reply's calls", wave or calls, "Give a list of ToolCall.")
        object.__setattr__(self, "text", text or "")
        object.__setattr__(self, "calls", wave)


@dataclass(frozen=True, slots=True)
class Turn:
    """A closed turn: the steers in its prompt, the reply, and one result for each call."""

    steers: tuple[str, ...]
    reply: Reply
    results: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Prompt:
    """All that the model is told. `steers` are those that no earlier prompt had; `status` is T4's line."""

    task: str
    turns: tuple[Turn, ...]
    steers: tuple[str, ...]
    status: str


@dataclass(frozen=True, slots=True)
class SafePoint:
    """Where a run is asking (D4). Turns count from 1; `call` is how many calls of the wave have been made."""

    name: Point
    turn: int
    call: int | None = None


@dataclass(frozen=True, slots=True)
class Cancel:
    """Ends the run."""

    reason: str = "cancelled"


@dataclass(frozen=True, slots=True)
class Steer:
    """Adds text to the next prompt."""

    text: str


@dataclass(frozen=True, slots=True)
class Frozen:
    """How a run ended (D6). `handoff` is the model's last words, and `error` is why it failed."""

    how: How
    handoff: str
    error: BaseException | None = None
