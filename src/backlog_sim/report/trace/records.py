"""What the lines of a trace say (a `header`, the events, a closing `failure`), and reading them back."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from backlog_sim.engine.events import Event
from backlog_sim.engine.search import Strategy
from backlog_sim.engine.shards import MOST_SHARDS
from backlog_sim.report.trace import lines, tests
from backlog_sim.report.trace.lines import TraceError, TraceLine, corrupt, unlink

EVENT_KINDS = (
    *("open", "call", "return", "lock", "scratch", "spawn", "wait", "expire", "poll", "kill", "read", "sink"),
    *(
        "dispose",
        "remove",
        "interrupt",
        "drive",
        "write",
        "fork",
        "limit",
        "exit",
        "hold",
        "defer",
        "queue",
        "end",
    ),
    *("turn", "time", "step", "note"),
)
LONGEST_TEXT = 1024
Positive = Annotated[int, Field(ge=1)]


class TraceRecord(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)


class Header(TraceRecord):
    """What was run. It says nothing of the schedule or the failure, so that a fork can keep it."""

    subject: Literal["sim", "real", "adapter", "test"]
    name: str
    file: str = ""
    source: str = ""
    case: Positive | None = None
    defect: str | None = None


class EventRecord(TraceRecord):
    who: str
    job: str = ""
    data: Any = None
    refused: bool = False
    locked: bool = False


class SearchSettings(TraceRecord):
    seed: int
    strategy: Strategy | None
    max_executions: Positive | None
    shard: Annotated[list[Positive], Field(min_length=2, max_length=2)] | None
    preemptions: Annotated[int, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _shard_exists(self) -> Self:
        if self.shard is not None and not self.shard[0] <= self.shard[1] <= MOST_SHARDS:
            raise ValueError("there is no such shard")
        return self


class Closing(TraceRecord):
    failure: dict[str, Any]
    replay: str | None = None
    """The schedule, as `--replay` takes it."""
    search: SearchSettings | None = None
    """Where no schedule decides the failure: how to search for it again."""
    omitted: int = 0
    """How many events were left off the end, to keep within the size limit."""
    report: str = ""
    """The failure report of a Python test that no schedule brings back. Others are stored in version 2."""


RECORDS: dict[str, type[BaseModel]] = {
    "header": Header,
    **dict.fromkeys(EVENT_KINDS, EventRecord),
    "failure": Closing,
}
_VERSIONS = {1: RECORDS, tests.VERSION: tests.RECORDS}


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
        # A field that was added to a stored form is left out when unset, so that older traces still match.
        value = {key: item for key, item in value._asdict().items() if (key, item) != ("start", None)}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, int) else repr(value)


class Trace(NamedTuple):
    file: str
    lines: Sequence[TraceLine]
    header: Header
    events: Sequence[TraceLine]
    closing: Closing


def verify(path: Path) -> Trace | tests.TestTrace:
    """Raises `TraceError`. It needs nothing of the simulator, so an old trace stays valid."""
    try:
        with path.open("rb") as file:
            data = file.read(lines.MOST_BYTES + 1)
    except OSError as error:
        raise TraceError("E_INVALID_ARGS", str(path), None, f"cannot read it: {error.strerror}") from None
    return parse(data, str(path))


def parse(data: bytes, file: str) -> Trace | tests.TestTrace:
    if len(data) > lines.MOST_BYTES:
        raise TraceError(
            "E_INVALID_ARGS", file, None, f"it is past the limit of {lines.MOST_BYTES >> 20} MiB"
        )
    chain: list[TraceLine] = []
    records: list[Any] = []
    for line in unlink(data, file, _VERSIONS):
        chain.append(line)
        if records and isinstance(records[-1], Closing | tests.TestClosing):
            raise corrupt(file, line.seq, "comes after the closing `failure` line")
        if (line.seq == 1) != (line.known and line.kind in ("header", "test")):
            raise corrupt(file, line.seq, "is a second header" if records else "is not a header")
        if not line.known:
            continue
        try:
            records.append(_VERSIONS[line.version][line.kind].model_validate(line.body))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise corrupt(file, line.seq, f"is not a proper `{line.kind}`: {where}: {first['msg']}") from None
    if not (records and isinstance(records[-1], Closing | tests.TestClosing)):
        why = "the trace ends before its `failure` line" if chain else "the file is empty"
        raise corrupt(file, len(chain) + 1, f"is missing: {why}")
    between = [line for line in chain[1:-1] if line.known]
    if isinstance(records[-1], tests.TestClosing):
        steps = {line.seq: step for line, step in zip(between, records[1:-1], strict=True)}
        return tests.TestTrace(file, chain, records[0], steps, records[-1])
    return Trace(file, chain, records[0], between, records[-1])
