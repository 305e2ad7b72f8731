"""Reads a trace, and refuses one that is not whole."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from backlog_sim.report.trace import lines
from backlog_sim.report.trace.lines import Line, TraceError, unlink
from backlog_sim.report.trace.records import RECORDS, Closing, Header


class Trace(NamedTuple):
    file: str
    lines: Sequence[Line]
    header: Header
    events: Sequence[Line]
    closing: Closing


def verify(path: Path) -> Trace:
    """Raises `TraceError`. It needs nothing of the simulator, so an old trace stays valid."""
    try:
        with path.open("rb") as file:
            data = file.read(lines.MOST_BYTES + 1)
    except OSError as error:
        raise TraceError("E_INVALID_ARGS", str(path), None, f"cannot read it: {error.strerror}") from None
    return parse(data, str(path))


def parse(data: bytes, file: str) -> Trace:
    if len(data) > lines.MOST_BYTES:
        raise TraceError(
            "E_INVALID_ARGS", file, None, f"it is past the limit of {lines.MOST_BYTES >> 20} MiB"
        )
    chain: list[Line] = []
    header, events, closing = None, [], None
    for line in unlink(data, file, RECORDS):
        chain.append(line)
        if closing is not None:
            raise _corrupt(file, line.seq, "comes after the closing `failure` line")
        if (line.seq == 1) != (line.known and line.kind == "header"):
            raise _corrupt(file, line.seq, "is a second header" if header else "is not a header")
        if not line.known:
            continue
        try:
            record = RECORDS[line.kind].model_validate(line.body)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise _corrupt(
                file, line.seq, f"is not a proper `{line.kind}`: {where}: {first['msg']}"
            ) from None
        if isinstance(record, Header):
            header = record
        elif isinstance(record, Closing):
            closing = record
        else:
            events.append(line)
    if header is None or closing is None:
        cause = "is missing: " + (
            "the trace ends before its `failure` line" if chain else "the file is empty"
        )
        raise _corrupt(file, len(chain) + 1, cause)
    return Trace(file, chain, header, events, closing)


def _corrupt(file: str, seq: int, cause: str) -> TraceError:
    return TraceError("E_CAS_CORRUPT", file, seq, f"line {seq} {cause}")
