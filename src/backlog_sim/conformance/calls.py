"""A scenario in the protocol's terms: the features that it needs, and the keys of each request."""

from collections.abc import Sequence
from typing import Any, cast, get_args

from backlog_sim.conformance.protocol.calls import KEYS
from backlog_sim.conformance.protocol.messages import Feature, Hello
from backlog_sim.harness.tables import TableSpec
from backlog_sim.scenario.errors import listed
from backlog_sim.scenario.types import Scenario, Step
from backlog_sim.spec.events import Request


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
