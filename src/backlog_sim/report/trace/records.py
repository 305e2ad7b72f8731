"""What the lines of a trace say: a `header`, the events, and a closing `failure`."""

import hashlib
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from backlog_sim.engine.events import Event
from backlog_sim.engine.search import Strategy
from backlog_sim.run.shards import MOST_SHARDS

EVENT_KINDS = (
    *("open", "call", "return", "lock", "scratch", "spawn", "wait", "expire", "poll", "kill", "read", "sink"),
    *("dispose", "remove", "interrupt", "drive", "write", "fork", "limit", "exit", "end"),
    *("turn", "time", "step", "note"),
)
LONGEST_TEXT = 1024
Positive = Annotated[int, Field(ge=1)]


class Record(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)


class Header(Record):
    """Says nothing of the schedule or the failure, so that a fork can keep it."""

    subject: Literal["sim", "real", "adapter", "test"]
    name: str
    file: str = ""
    source: str = ""
    case: Positive | None = None
    defect: str | None = None


class Happening(Record):
    who: str
    job: str = ""
    data: Any = None
    refused: bool = False
    locked: bool = False


class Search(Record):
    seed: int
    strategy: Strategy | None
    max_executions: Positive | None
    shard: Annotated[list[Positive], Field(min_length=2, max_length=2)] | None

    @model_validator(mode="after")
    def _shard_exists(self) -> Self:
        if self.shard is not None and not self.shard[0] <= self.shard[1] <= MOST_SHARDS:
            raise ValueError("there is no such shard")
        return self


class Closing(Record):
    failure: dict[str, Any]
    replay: str | None = None
    """The schedule, as `--replay` takes it."""
    search: Search | None = None
    """Where no schedule decides the failure: how to search for it again."""
    omitted: int = 0
    """How many events were left off the end, to keep within the size limit."""
    report: str = ""
    """For a Python test, which only pytest can run again."""


RECORDS: dict[str, type[Record]] = {
    "header": Header,
    **dict.fromkeys(EVENT_KINDS, Happening),
    "failure": Closing,
}


def event_body(event: Event) -> dict[str, Any]:
    body = {"who": event.who, "job": event.job, "refused": event.refused, "locked": event.locked}
    body = {key: value for key, value in body.items() if value or key == "who"}
    return body if event.data is None else {**body, "data": plain(event.data)}


def plain(value: Any) -> Any:
    """As JSON. A long text is stood for by its start, its length and its hash."""
    if isinstance(value, str | bytes):
        head = value[: LONGEST_TEXT if len(value) <= LONGEST_TEXT else 80]
        text = head.decode("latin-1") if isinstance(head, bytes) else str(head)
        if len(value) <= LONGEST_TEXT:
            return text
        data = value if isinstance(value, bytes) else value.encode(errors="surrogatepass")
        return {"start": text, "length": len(value), "sha256": hashlib.sha256(data).hexdigest()}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, int) else repr(value)
