"""The trace file as a chain of lines, whatever they say.

A line is one JSON object in canonical form: ASCII, keys sorted, no spaces. Its `hash` is the SHA-256 of the
previous line's hash followed by the line itself without that key. Every version keeps this much, so that
damage can be told from a newer format.
"""

import hashlib
import io
import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from backlog_sim.scenario.errors import BadInput, printable, quote

NEWEST = 2
Kinds = Mapping[int, Collection[str]]
"""The kinds of line that each version has."""
MOST_BYTES = 64 << 20
Code = Literal["E_CAS_CORRUPT", "E_LOG_VERSION_UNSUPPORTED", "E_INVALID_ARGS", "E_REPLAY_DIVERGED"]


class TraceError(BadInput):
    def __init__(self, code: Code, file: str, line: int | None, cause: str, *details: str) -> None:
        where = file if line is None else f"{file}:{line}:1"
        told = [f"{where}: {code}: {cause}", *[f"  {detail}" for detail in details]]
        super().__init__("\n".join(map(printable, told)))
        self.code = code
        self.line = line


class TraceLine(NamedTuple):
    seq: int
    """From 1, so it is also the line's number in the file."""
    kind: str
    body: dict[str, Any]
    hash: str
    text: bytes
    known: bool = True
    """False for an ignorable line that this version cannot read."""
    version: int = 1


def canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def link(previous: TraceLine | None, kind: str, body: Mapping[str, Any], version: int = 1) -> TraceLine:
    seq = 1 if previous is None else previous.seq + 1
    fields = {"v": version, "seq": seq, "kind": kind, **body}
    digest = _digest(previous, fields)
    return TraceLine(
        seq, kind, dict(body), digest, canonical({**fields, "hash": digest}) + b"\n", True, version
    )


def unlink(data: bytes, file: str, kinds: Kinds) -> Iterator[TraceLine]:
    """Each line, once it is shown to follow the one before."""
    previous = None
    for text in io.BytesIO(data):
        previous = _checked(text, previous, file, kinds)
        if previous.seq == 1:  # it says which version the trace is of
            kinds = {previous.version: kinds.get(previous.version, ())}
        yield previous


def _checked(text: bytes, previous: TraceLine | None, file: str, kinds: Kinds) -> TraceLine:
    seq = 1 if previous is None else previous.seq + 1
    if text.endswith(b"\r\n") or text.startswith(b"\xef\xbb\xbf"):
        raise corrupt(
            file, seq, "has a CRLF ending or a byte order mark: an editor or git has converted the file"
        )
    if not text.endswith(b"\n"):
        raise corrupt(file, seq, "is cut short")
    try:
        fields = json.loads(text.decode("ascii"))
        is_canonical = canonical(fields) + b"\n" == text
    except (ValueError, RecursionError):
        raise corrupt(
            file, seq, "is not JSON" if previous else "is not JSON: is this file a trace?"
        ) from None
    if not (is_canonical and isinstance(fields, dict)):
        raise corrupt(file, seq, "is not a JSON object in canonical form")
    if type(found := fields.get("seq")) is not int or found != seq:
        number = f"the sequence number {found}" if type(found) is int else "no sequence number"
        raise corrupt(file, seq, f"has {number}: a line is missing, moved or changed")
    if (digest := fields.pop("hash", None)) != _digest(previous, fields):
        raise corrupt(file, seq, "does not match its hash: it was changed")
    del fields["seq"]
    version, kind = fields.pop("v", None), fields.pop("kind", None)
    if type(version) is not int or version < 1 or not isinstance(kind, str):
        raise corrupt(file, seq, "has no version or no kind")
    known = kind in kinds.get(version, ())
    if fields.pop("ignorable", False) is not True and not known:
        what = f"has the unknown kind {quote(kind)}" if version == min(kinds) else f"is of version {version}"
        what += f" with the kind {quote(kind)}" * (min(kinds) < version <= NEWEST)
        cause = f"line {seq} {what}, and this backlog-sim reads versions up to {NEWEST}; upgrade backlog-sim"
        raise TraceError("E_LOG_VERSION_UNSUPPORTED", file, seq, cause)
    return TraceLine(seq, kind, fields, digest, text, known, version)


def _digest(previous: TraceLine | None, fields: Mapping[str, Any]) -> str:
    return hashlib.sha256(
        ("" if previous is None else previous.hash).encode() + canonical(fields)
    ).hexdigest()


def corrupt(file: str, seq: int, cause: str) -> TraceError:
    return TraceError("E_CAS_CORRUPT", file, seq, f"line {seq} {cause}")
