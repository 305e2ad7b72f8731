"""What an adapter may send. The reader and the published JSON Schema both follow from these forms."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from backlog.errors import Code
from backlog.values import Kind, Lost, Stream
from backlog_sim.conformance.protocol.wire import VERSION, decode
from backlog_sim.scenario.shapes import HANDLE
from backlog_sim.spec.events import Profile

Mode = Literal["blackbox", "seams"]
Feature = Literal[
    "close",
    "exec",
    "stop",
    "wait",
    "peek",
    "processes",
    "poison",
    "grace",
    "sink",
    "limits",
    "scratch_root",
    "stall_sink",
    "interrupt",
    "dispose",
]
Count = Annotated[int, Field(ge=0, lt=1 << 64)]
Handle = Annotated[str, Field(pattern=f"^{HANDLE.pattern}$")]
Data = Annotated[bytes, BeforeValidator(decode), Field(json_schema_extra={"format": "base64"})]


class Form(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


class _Sent(Form):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        """In many languages one record spells every variant, with null for the keys that do not apply."""
        if not isinstance(fields, dict):
            return fields
        return {key: value for key, value in fields.items() if value is not None}


class Hello(_Sent):
    protocol: Annotated[int, Field(ge=VERSION, le=VERSION)]
    name: Annotated[str, Field(min_length=1, max_length=200)]
    profile: Profile
    mode: Mode
    features: list[Feature] | None = None

    def has(self, feature: Feature) -> bool:
        return feature in (self.features or ())

    @model_validator(mode="after")
    def _strict_closes(self) -> Self:
        if self.profile == "strict" and not self.has("close"):
            raise ValueError("the strict profile requires the feature `close`")
        return self


class _OfRequest(_Sent):
    id: int


class Answer(Form):
    """How a call ended, in an adapter's reply or in a history."""

    result: Any = None
    error: Literal[Code, "interrupted", "crash"] | None = None
    detail: str | None = None

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if self.error is not None and self.result is not None:
            raise ValueError("an answer has `result` or `error`, and this has both")
        return self


class Reply(Answer, _OfRequest):
    """The end of a request. What `result` must be depends on the request's `op`."""


class Chunk(_Sent):
    table: str
    run: str
    handle: Handle
    stream: Stream
    data: Data
    ticket: Count | None = None


class ChunkLine(_Sent):
    """Live output, in black-box mode."""

    chunk: Chunk


# Results


class Output(_Sent):
    stdout: str
    stderr: str
    lost: Lost | None = None


class _KeptOutput(Output):
    stdout_path: str | None = None
    stderr_path: str | None = None


class _NoCode(_Sent):
    exit_code: int | None = None
    """Breaks a rule and not the protocol, and is reported so."""
    detail: str | None = None


class Exited(_KeptOutput):
    exit_code: int
    outcome: None = None


class Signalled(_KeptOutput, _NoCode):
    outcome: Literal["signalled"]


class Unknown(_KeptOutput, _NoCode):
    outcome: Literal["unknown"]
    why: Literal["left_the_table", "wait_refused"]


class Named(_Sent):
    handle: Handle
    what: str


class Backgrounded(Named, _NoCode):
    outcome: Literal["backgrounded"]


class Member(Named):
    scope: str
    kind: Kind


# Seam requests


class SeamRequest(_OfRequest):
    pass


class Lock(SeamRequest):
    seam: Literal["lock"]


class Unlock(SeamRequest):
    seam: Literal["unlock"]
    changed: bool | None = None


class Scratch(SeamRequest):
    seam: Literal["scratch"]
    name: Annotated[str, Field(min_length=1, max_length=255)]


class Spawn(SeamRequest):
    seam: Literal["spawn"]
    argv: list[str]
    directory: str
    disk_limit: Count | None = None


class Wait(SeamRequest):
    seam: Literal["wait"]
    ms: Count
    process: str | None = None


class OnProcess(SeamRequest):
    seam: Literal["poll", "pids", "dispose"]
    process: str


class Kill(SeamRequest):
    seam: Literal["kill"]
    process: str
    signal: Literal["kill", "term"] | None = None


class Read(SeamRequest):
    seam: Literal["read"]
    directory: str
    stream: Stream
    offset: Count
    limit: Count | None = None


class Keep(SeamRequest):
    seam: Literal["keep"]
    directory: str
    stream: Stream


class Remove(SeamRequest):
    seam: Literal["remove"]
    directory: str


class Sink(SeamRequest):
    seam: Literal["sink"]
    run: str
    handle: Handle
    stream: Stream
    data: Data


SEAMS: dict[str, type[SeamRequest]] = {
    "lock": Lock,
    "unlock": Unlock,
    "scratch": Scratch,
    "spawn": Spawn,
    "wait": Wait,
    "poll": OnProcess,
    "kill": Kill,
    "read": Read,
    "remove": Remove,
    "sink": Sink,
    "keep": Keep,
    "pids": OnProcess,
    "dispose": OnProcess,
}
Message = Reply | ChunkLine | SeamRequest
