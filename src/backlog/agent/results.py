"""Results as JSON-ready dicts (T1, T2, T4). With every stage off, this spells all of their keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from backlog.errors import BacklogError
from backlog.names import MemberId
from backlog.values import Backgrounded, Ended, Finished, Output, Settled, Signalled, Standing, Verdict

Fields = dict[str, Any]
Silences = Mapping[MemberId, int | None]

CARRY_ON = (
    "The command is still running. Carry on and do not wait for it: "
    "its result will follow a later one, under `background`."
)
STOPPED = "The command was killed. Its result comes under `background`, here or after a later call."
TIMED_OUT = "The command was killed at its timeout. This is its output until then."
NOT_STOPPED = "The system refused to kill the command, so it may still be running."


def verdict_fields(verdict: Verdict, background: Sequence[Finished] = ()) -> Fields:
    if isinstance(verdict, Backgrounded):
        fields: Fields = {"outcome": "backgrounded", **_name_fields(verdict), "detail": CARRY_ON}
    else:
        fields = _ending_fields(verdict)
    return with_background(fields, background)


def finished_fields(row: Finished) -> Fields:
    return _name_fields(row) | _ending_fields(row)


def standing_fields(member: Standing) -> Fields:
    return _name_fields(member) | {"scope": member.scope, "kind": member.kind}


def output_fields(output: Output | Settled | Finished) -> Fields:
    fields: Fields = {"stdout": output.stdout, "stderr": output.stderr}
    if output.lost:
        fields["lost"] = output.lost
    return fields


def with_background(fields: Fields, background: Sequence[Finished]) -> Fields:
    return fields | {"background": [finished_fields(row) for row in background]} if background else fields


def peek_fields(id: MemberId, output: Output) -> Fields:
    return {"handle": str(id)} | output_fields(output)


def stop_fields(id: MemberId, stopped: bool) -> Fields:
    return {"handle": str(id), "stopped": stopped, "detail": STOPPED if stopped else NOT_STOPPED}


def status_fields(members: Sequence[Standing], silent_s: Silences | None = None) -> Fields:
    return {"status": status_line(members, silent_s)}


def error_fields(error: BaseException) -> Fields:
    """A tool's failure as its result."""
    if isinstance(error, BacklogError):
        return {"error": error.code, "detail": f"Cannot {error.action}: {error.subject}. {error.recovery}"}
    return {"error": type(error).__name__, "detail": str(error)}


def status_line(members: Sequence[Standing], silent_s: Silences | None = None) -> str:
    notes = {id: f", silent for {s} s" for id, s in (silent_s or {}).items() if s is not None}
    listed = "; ".join(f"{m.id} {_one_line(m.what)} ({m.kind}{notes.get(m.id, '')})" for m in members)
    return f"backlog: {listed or 'none'}"


def _name_fields(member: Backgrounded | Finished | Standing) -> Fields:
    return {"handle": str(member.id), "what": member.what}


def _ending_fields(result: Settled | Finished) -> Fields:
    fields: Fields
    match result.exit:
        case Ended(code):
            fields = {"exit_code": code}
        case Signalled():
            fields = {"outcome": "signalled", "detail": Signalled.detail}
        case unknown:
            fields = {"outcome": "unknown", "why": unknown.why, "detail": unknown.detail}
    if result.timed_out:
        fields |= {"detail": TIMED_OUT, "timed_out": True}
    fields |= output_fields(result)
    if result.stdout_path:
        fields["stdout_path"] = result.stdout_path
    if result.stderr_path:
        fields["stderr_path"] = result.stderr_path
    return fields


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
