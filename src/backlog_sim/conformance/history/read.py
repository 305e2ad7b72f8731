"""Reads a history, and refuses one that is malformed, unfinished or too large."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from backlog_sim.conformance.history import forms
from backlog_sim.conformance.protocol.calls import KEYS, code_beside_outcome
from backlog_sim.conformance.protocol.reader import excerpt, result_form, why_invalid
from backlog_sim.scenario.errors import listed
from backlog_sim.spec.answers import answer_of, id_of
from backlog_sim.spec.describe import quote
from backlog_sim.spec.events import Error, Profile, Request

MAX_BYTES = 64 << 20
MAX_LINES = 200_000
MAX_IN_FLIGHT = 256
_ARGUMENTS = ("owner", "scope", "what", "argv", "handle", "grace", "window")


class HistoryError(Exception):
    """The history cannot be judged, which says nothing about the implementation."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class Origin(NamedTuple):
    """A call. Its command, if it starts one, is the model's job of the same `name`."""

    name: str
    request: Request
    line: int
    ms: float | None


class HistoryEntry(NamedTuple):
    line: int
    kind: str
    ms: float | None
    origin: Origin
    """The call that it is about, or that started the command that it is about."""
    data: Any
    """The answer of a `return`. Otherwise the line as it was read."""


class History(NamedTuple):
    profile: Profile
    watched: bool
    """Whether every write and every exit of a command is recorded. Only then is output compared."""
    tables: dict[str, forms.Open]
    entries: list[HistoryEntry]


def read_file(path: Path) -> History:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise HistoryError(1, f"a history has at most {MAX_BYTES >> 20} MiB")
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise HistoryError(1, f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise HistoryError(error.object.count(b"\n", 0, error.start) + 1, "this is not UTF-8") from None
    if text.count("\n") > MAX_LINES:
        raise HistoryError(MAX_LINES + 1, f"a history has at most {MAX_LINES:,} lines")
    return read_objects(_objects(text))


def _objects(text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, from_json(line, allow_inf_nan=False)  # it refuses deep nesting
            except ValueError as error:
                cause = str(error).replace("line 1 column", "column")
                raise HistoryError(number, f"each line must be one JSON object: {cause}") from None


def read_objects(lines: Iterable[tuple[int, Any]]) -> History:
    reader, number = None, 1
    for number, fields in lines:
        try:
            if not isinstance(fields, dict):
                raise ValueError("each line must be one JSON object")
            fields = {key: value for key, value in fields.items() if value is not None}
            if reader is None:
                reader = _HistoryReader(_header(fields))
            else:
                reader.take(number, fields)
        except ValueError as error:
            raise HistoryError(number, why_invalid(error)) from None
    if reader is None:
        raise HistoryError(1, "the history is empty")
    if not reader.ended:
        raise HistoryError(number, 'the history is unfinished: its last line must be {"event": "end"}')
    return reader.history


def _header(fields: dict[str, Any]) -> forms.Header:
    if fields.get("format") != forms.FORMAT:
        raise ValueError(f'this is not a history: its first line must have "format": "{forms.FORMAT}"')
    if (version := fields.get("version", forms.VERSION)) != forms.VERSION:
        shown = excerpt(json.dumps(version))
        raise ValueError(f"the history has version {shown}, and this backlog-sim reads {forms.VERSION}")
    return forms.Header.model_validate(fields)


class _HistoryReader:
    def __init__(self, header: forms.Header) -> None:
        self.history = History(header.profile, header.watched, {}, [])
        self.ended = False
        self._calls: dict[int, Origin] = {}
        self._in_flight: set[int] = set()
        self._latest_ms = 0.0

    def take(self, number: int, fields: dict[str, Any]) -> None:
        kind = fields.get("event")
        if self.ended:
            raise ValueError("nothing may follow `end`")
        if not isinstance(kind, str) or kind not in forms.FORMS:
            raise ValueError(f"`event` is one of {listed(forms.FORMS)}")
        line = forms.FORMS[kind].model_validate(fields)
        if line.ms is not None:
            if line.ms < self._latest_ms:
                raise ValueError(
                    "`ms` goes back: read a monotonic clock, under the lock that orders the lines"
                )
            self._latest_ms = line.ms
        data: object = line
        match line:
            case forms.Open():
                if self.history.tables.setdefault(line.table, line) is not line:
                    raise ValueError(f"the table {quote(line.table)} is open already")
                return
            case forms.CallLine():
                origin = self._call(number, line)
            case forms.Return() | forms.Interrupt():
                if line.id not in self._in_flight:
                    raise ValueError(f"no call with the id {line.id} is in flight")
                origin = self._calls[line.id]
                if isinstance(line, forms.Return):
                    self._in_flight.remove(line.id)
                    data = _answer(origin.request.verb, line)
            case forms.OfCommand():
                starter = self._calls.get(line.command)
                if starter is None or starter.request.verb not in ("run", "exec"):
                    raise ValueError(
                        f"`command` is the id of an earlier `run` or `exec`, and {line.command} is not"
                    )
                origin = starter
            case _:
                self._end()
                return
        self.history.entries.append(HistoryEntry(number, kind, line.ms, origin, data))

    def _call(self, number: int, line: forms.CallLine) -> Origin:
        if line.op not in KEYS:
            raise ValueError(f"`op` is one of {listed(KEYS)}")
        if line.id in self._calls:
            raise ValueError(f"the id {line.id} is that of the call on line {self._calls[line.id].line}")
        if line.table not in self.history.tables:
            raise ValueError(f"no earlier `open` names the table {quote(line.table)}")
        if len(self._in_flight) == MAX_IN_FLIGHT:
            raise ValueError(f"at most {MAX_IN_FLIGHT} calls may be in flight at once")
        optional = ("argv", "grace", "window", *["scope"] * ("what" not in KEYS[line.op]))
        for key in _ARGUMENTS:
            if getattr(line, key) is not None and key not in KEYS[line.op]:
                raise ValueError(f"`{line.op}` takes no `{key}`")
            if getattr(line, key) is None and key in KEYS[line.op] and key not in optional:
                raise ValueError(f"`{line.op}` needs `{key}`")
        id = None if line.handle is None else id_of(line.handle)
        request = Request(line.op, line.table, line.owner, line.scope, line.what or "", id)
        budget = line.grace
        if line.op in ("run", "exec", "wait"):
            budget = line.window or self.history.tables[line.table].window
        if budget is not None:
            request = request._replace(polls=budget.polls, interval_ms=budget.interval_ms)
        self._in_flight.add(line.id)
        self._calls[line.id] = Origin(f"call {line.id}", request, number, line.ms)
        return self._calls[line.id]

    def _end(self) -> None:
        if self._in_flight:
            line = min(self._calls[id].line for id in self._in_flight)
            raise ValueError(f"the history is unfinished: the call on line {line} has not returned")
        if not self._calls:
            raise ValueError("the history has no call, so there is nothing to judge")
        self.ended = True


def _answer(op: str, line: forms.Return) -> object:
    if line.error is not None:
        return Error(line.error)
    form = result_form(op)
    try:
        result = form.validate_python(line.result, strict=True)
    except ValueError as error:
        raise ValueError(f"this is no result of `{op}`: {why_invalid(error)}") from None
    fields = form.dump_python(result, exclude_none=True)
    if (failure := code_beside_outcome(op, fields)) is not None:
        raise ValueError(f"this is no result of `{op}`: {failure.message} ({failure.rule})")
    return None if op == "processes" else answer_of(op, fields)
