"""The keys of each call, and the rules that a result can break by its form alone."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from backlog_sim.engine.failure import Failure
from backlog_sim.harness.tables import TableSpec
from backlog_sim.scenario.errors import quote
from backlog_sim.spec.events import WINDOWED, Profile, Request

KEYS = {
    "run": ("owner", "scope", "what", "argv"),
    "harvest": ("owner",),
    "halt": ("scope", "grace"),
    "release": ("owner",),
    "standing": ("scope",),
    "enrol": ("scope", "what"),
    "stopping": ("handle",),
    "leave": ("handle",),
    "close": (),
    "exec": ("owner", "scope", "what", "argv"),
    "drop": ("owner",),
    "status": ("scope",),
    "stop": ("owner", "handle", "grace"),
    "wait": ("owner", "handle", "window"),
    "peek": ("owner", "handle"),
    "processes": (),
    "poison": (),
}
"""The keys of each call's request, besides `table`."""


def broken_tool_rule(op: str, result: Any, profile: Profile) -> Failure | None:
    """What W5, T1, T2 and T4 ask of a result's form."""
    if op == "status" and profile == "strict" and isinstance(result, str) and result.splitlines() != [result]:
        return Failure("invariant", f"the status is not one line: {quote(result)}", "T4")
    if (failure := code_beside_outcome(op, result)) is not None:
        return failure
    if op != "exec":
        return None
    if result.get("background") == []:
        return Failure(
            "invariant", "the tool's result has an empty `background`, which must be left out", "T2"
        )
    if "outcome" in result and not result.get("detail", "").strip():
        return Failure("invariant", f"the tool's result is {result['outcome']}, and has no `detail`", "T1")
    return None


def rows_of(op: str, result: Any) -> list[dict[str, Any]]:
    """The verdict and the rows that a result holds."""
    if op in WINDOWED:
        return [result, *result.get("background", ())]
    return result if op == "harvest" and isinstance(result, list) else []


def code_beside_outcome(op: str, result: Any) -> Failure | None:
    for row in rows_of(op, result):
        if "outcome" in row and "exit_code" in row:
            message = f"a result that is {row['outcome']} has the exit code {row['exit_code']} too"
            return Failure("invariant", message, "T1" if op == "exec" else "W5")
    return None


def open_fields(spec: TableSpec) -> dict[str, Any]:
    alike = {key: getattr(spec, key) for key in ("sink", "result_limit", "disk_limit")}
    return {"table": spec.name, "window": asdict(spec.window), **alike}


def call_fields(request: Request, argv: Sequence[str] = ()) -> dict[str, Any]:
    """The keys of the protocol's request for this call, other than `id` and `op`."""
    budget = {"polls": request.polls, "interval_ms": request.interval_ms}
    known = request._asdict() | {"argv": list(argv), "handle": f"bg-{request.id}"}
    known |= {} if request.polls is None else {"window": budget, "grace": budget}
    return {"table": request.table} | {key: known[key] for key in KEYS[request.verb] if key in known}
