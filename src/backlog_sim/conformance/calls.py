"""A scenario in the protocol's terms: the features that it needs, and the keys of each request."""

from collections.abc import Sequence
from typing import Any, cast, get_args

from backlog_sim.conformance.messages import Feature, Hello
from backlog_sim.events import WINDOWED, Profile, Request
from backlog_sim.failure import Failure
from backlog_sim.scenario.errors import listed, quote
from backlog_sim.scenario.types import Scenario, Step
from backlog_sim.world.tables import TableSpec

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
"""Of each call, besides `table`."""


def open_fields(spec: TableSpec) -> dict[str, Any]:
    return {
        "table": spec.name,
        "window": {"polls": spec.window.polls, "interval_ms": spec.window.interval_ms},
        "sink": spec.sink,
        "result_limit": spec.result_limit,
        "disk_limit": spec.disk_limit,
    }


def call_fields(request: Request, argv: Sequence[str] = ()) -> dict[str, Any]:
    """The `op` is the request's verb."""
    budget = {"polls": request.polls, "interval_ms": request.interval_ms}
    known = request._asdict() | {"argv": list(argv), "handle": f"bg-{request.id}"}
    known |= {} if request.polls is None else {"window": budget, "grace": budget}
    return {"table": request.table} | {key: known[key] for key in KEYS[request.verb] if key in known}


def steps_of(scenario: Scenario) -> list[Step]:
    return [step for steps in (*scenario.actors.values(), scenario.final) for step in steps]


def features_of(scenario: Scenario) -> set[Feature]:
    """What it needs in either mode."""
    steps, plain = steps_of(scenario), TableSpec("")
    needs = {"exec" if step.verb in ("drop", "status") else step.verb for step in steps}
    needs &= set(get_args(Feature))
    if any(step.budget and step.verb != "wait" for step in steps):
        needs.add("grace")
    if scenario.sink:
        needs.add("sink")
    if (scenario.result_limit, scenario.disk_limit) != (plain.result_limit, plain.disk_limit):
        needs.add("limits")
    if any(fault.interrupt for fault, _ in scenario.faults):
        needs.add("interrupt")
    return cast(set[Feature], needs)


def unsupported(scenario: Scenario, hello: Hello) -> str | None:
    """Why this implementation cannot be asked, whatever its mode."""
    if scenario.asyncio:
        return "the asyncio form is particular to `backlog`, and no part of the protocol"
    if any(step.verb == "drive" for step in steps_of(scenario)):
        return "`drive` runs the turn driver of `backlog`, which is no part of the protocol"
    if scenario.profile == "strict" and hello.profile == "core":
        return "the scenario is strict, and the implementation is core"
    if missing := sorted([f"`{feature}`" for feature in features_of(scenario) if not hello.has(feature)]):
        return f"the adapter does not list {listed(missing)} among its features"
    return None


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


def code_beside_outcome(op: str, result: Any) -> Failure | None:
    rows = result if op == "harvest" and isinstance(result, list) else []
    if op in WINDOWED:
        rows = [result, *result.get("background", ())]
    for row in rows:
        if "outcome" in row and "exit_code" in row:
            message = f"a result that is {row['outcome']} has the exit code {row['exit_code']} too"
            return Failure("invariant", message, "T1" if op == "exec" else "W5")
    return None
