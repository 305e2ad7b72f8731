"""Reads an adapter's lines: each gives a message, or an error that says what is wrong with it."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Union

from pydantic import Discriminator, Tag, TypeAdapter, ValidationError, create_model
from pydantic_core import from_json

from backlog_sim.conformance.protocol import messages
from backlog_sim.conformance.protocol.messages import SEAMS, ChunkLine, Count, Handle, Hello, Message, Reply
from backlog_sim.conformance.protocol.wire import VERSION
from backlog_sim.engine.failure import Failure
from backlog_sim.scenario.errors import listed, printable

_SHOWN = 200


class AdapterError(Exception):
    """The adapter, and not the table behind it, has gone wrong."""

    def __init__(self, message: str, *details: str) -> None:
        super().__init__(message)
        self.message = message
        self.details = details

    def __str__(self) -> str:
        return "\n  ".join((self.message, *self.details))

    @property
    def failure(self) -> Failure:
        return Failure("adapter", self.message, details=self.details)


def excerpt(line: bytes | str) -> str:
    text = line[: 4 * _SHOWN].decode(errors="replace") if isinstance(line, bytes) else line
    return printable(text[:_SHOWN].rstrip("\r\n")) + "..." * (len(text) > _SHOWN)


def read_line(line: bytes) -> Message:
    try:
        fields = from_json(line, allow_inf_nan=False)  # it refuses deep nesting and lone surrogates
    except ValueError as error:
        raise AdapterError(
            f"the adapter printed something other than JSON: {excerpt(line)}",
            f"{error}. Only replies go to stdout, one on each line; logs go to stderr.",
        ) from None
    try:
        if not isinstance(fields, dict):
            raise ValueError("a message is a JSON object")
        seam = fields.get("seam")
        if seam is None:
            return ChunkLine.model_validate(fields) if fields.get("chunk") else Reply.model_validate(fields)
        if not isinstance(seam, str) or seam not in SEAMS:
            raise ValueError(f"`seam` is one of {listed(SEAMS)}")
        return SEAMS[seam].model_validate(fields)
    except ValueError as error:
        raise AdapterError(
            f"the adapter's line is not in the protocol: {why_invalid(error)}", excerpt(line)
        ) from None


def read_result(op: str, reply: Reply) -> Any:
    """The reply to a request, as the result of a scenario's step. A `hello` gives a `Hello`."""
    if reply.error == "crash" or (reply.error and op in ("hello", "reset", "open", "resume_sink")):
        lines = (reply.detail or "").splitlines()[-20:]
        raise AdapterError(f"the adapter answered `{op}` with the error {reply.error}", *map(excerpt, lines))
    if reply.error:
        return {"error": reply.error}
    if op == "hello" and isinstance(reply.result, dict) and reply.result.get("protocol", VERSION) != VERSION:
        spoken = excerpt(json.dumps(reply.result["protocol"]))
        raise AdapterError(f"the adapter speaks protocol {spoken}, and this backlog-sim speaks {VERSION}")
    form = result_form(op)
    try:
        result = form.validate_python(reply.result, strict=True)
    except ValidationError as error:
        raise AdapterError(
            f"the adapter's result of `{op}` is not in the protocol: {why_invalid(error)}",
            excerpt(json.dumps(reply.result)),
        ) from None
    if op == "processes":
        return {owner: len(pids) for owner, pids in result.items()}
    return result if op == "hello" else form.dump_python(result, exclude_none=True)


def why_invalid(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    reasons = []
    for found in error.errors(include_input=False)[:3]:
        path = ".".join([str(part) for part in found["loc"] if part not in _ENDINGS])
        reason = _REASONS.get(found["type"]) or found["msg"].removeprefix("Value error, ")
        reasons.append(excerpt(f"{path}{': ' * bool(path)}{reason[:1].lower()}{reason[1:]}"))
    return "; ".join(reasons)


_REASONS = {"missing": "missing", "extra_forbidden": "no such key", "model_type": "expected an object"}
_ENDINGS: dict[str, type[messages.Form]] = {
    "exited": messages.Exited,
    "signalled": messages.Signalled,
    "unknown": messages.Unknown,
    "backgrounded": messages.Backgrounded,
}


def _outcome(value: Any) -> str:
    return str(
        (value.get("outcome") if isinstance(value, dict) else getattr(value, "outcome", "?")) or "exited"
    )


def _one_of(forms: Mapping[str, type[messages.Form]]) -> Any:
    message = (
        f"expected an object with `exit_code`, or with one of these as `outcome`: {listed([*forms][1:])}"
    )
    choice = Discriminator(_outcome, custom_error_type="outcome", custom_error_message=message)
    return Annotated[Union[*[Annotated[form, Tag(name)] for name, form in forms.items()]], choice]


@cache
def result_types() -> Mapping[str, Any]:
    """The type of each request's result, by `op`."""
    row = _one_of(
        {
            name: create_model(f"{form.__name__}Row", __base__=(form, messages.Named))
            for name, form in _ENDINGS.items()
            if name != "backgrounded"
        }
    )
    rows = list[row]  # type: ignore[valid-type]
    tailed = {
        name: create_model(f"{form.__name__}OfTool", __base__=form, background=(rows | None, None))
        for name, form in _ENDINGS.items()
    }
    return {
        "hello": Hello,
        **dict.fromkeys(("reset", "open", "resume_sink", "leave", "close", "drop", "poison")),
        **dict.fromkeys(("run", "wait"), _one_of(_ENDINGS)),
        **dict.fromkeys(("halt", "release"), Count),
        **dict.fromkeys(("stop", "stopping"), bool),
        "exec": _one_of(tailed),
        "harvest": rows,
        "standing": list[messages.Member],
        "enrol": Handle,
        "status": str,
        "peek": messages.Output,
        "processes": dict[str, list[int]],
    }


@cache
def result_form(op: str) -> TypeAdapter[Any]:
    return TypeAdapter(result_types()[op])
