"""Takes a case through every behaviour of the reference model, and writes down the results."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from backlog_sim.conformance.portability import features_for
from backlog_sim.conformance.vectors.cases import Case, Step, cases_for
from backlog_sim.spec.answers import id_of
from backlog_sim.spec.events import Error, Profile, Request, Row
from backlog_sim.spec.model import machine
from backlog_sim.spec.model.state import Call, State

FORMAT = "backlog-vectors"
VERSION = 1
INTERVAL_MS = 20


class _World(NamedTuple):
    state: State
    results: frozenset[tuple[str, str]] = frozenset()
    """By each step's `as`, its result as JSON."""


def vectors_text(profile: Profile) -> str:
    """One case on each line, so that a change shows well in a diff."""
    head = json.dumps({"format": FORMAT, "version": VERSION, "profile": profile})
    cases = ",\n".join([json.dumps(vector_of(case, profile)) for case in cases_for(profile)])
    return f'{head[:-1]}, "cases": [\n{cases}\n]}}\n'


def vector_of(case: Case, profile: Profile) -> dict[str, Any]:
    walk = _Walk(case, profile)
    worlds = {_World(State())}
    for step in walk.steps:
        worlds = walk.take(worlds, step)
    allowed = sorted({tuple(sorted(w.results, key=lambda result: int(result[0][1:]))) for w in worlds})
    return {
        "name": case.name,
        "rules": sorted(walk.rules),
        "features": sorted(features_for(step["op"] for step in walk.flat)),
        "window": {"polls": case.polls, "interval_ms": INTERVAL_MS},
        "steps": walk.steps,
        "allowed": [{name: json.loads(result) for name, result in results} for results in allowed],
    }


class _Walk:
    def __init__(self, case: Case, profile: Profile) -> None:
        self.polls, self.profile = case.polls, profile
        self.rules: set[str] = set()
        self.flat: list[Step] = []
        self.named: dict[str, Step] = {}
        self.steps = self._name(case.steps)
        self.exits = {step["what"]: step for step in self.flat if step["op"] == "exit"}

    def _name(self, steps: Sequence[Step]) -> list[Step]:
        copies = [dict(step) for step in steps]
        for step in copies:
            self.flat.append(step)
            if step["op"] not in ("exit", "together"):
                step["as"] = f"r{len(self.named) + 1}"
                self.named[step["as"]] = step
            step.update({key: self._name(step[key]) for key in ("during", "steps") if key in step})
        return copies

    def take(self, worlds: set[_World], step: Step) -> set[_World]:
        if step["op"] == "alive":
            return {
                self._noting(w, step, [p.job for p in w.state.processes if p.ending is None]) for w in worlds
            }
        steps = step.get("steps", [step])
        calls = {step["as"]: step for step in steps if step["op"] != "exit"}
        for name, call in calls.items():
            job = call["what"] if call["op"] in ("run", "exec") else ""
            worlds = {
                w._replace(state=machine.begin(w.state, name, self._request(call), job)) for w in worlds
            }
        if "during" in step:
            reached = {w: w.state.call(step["as"]) for w in self._reach(worlds, (), ())}
            worlds = {w for w, its in reached.items() if its.phase == "waiting" and not its.owes}
            for inner in step["during"]:
                worlds = self.take(worlds, inner)
        exits = [step for step in steps if step["op"] == "exit"]
        return {
            self._returning(world, calls)
            for world in self._reach(worlds, calls, exits)
            if all(machine.can_return(world.state, world.state.call(name)) for name in calls)
            and all(
                p.ending is not None
                for p in world.state.processes
                if p.killed or any(p.job == e["what"] for e in exits)
            )
        }

    def _reach(self, worlds: set[_World], expiring: Iterable[str], exits: Sequence[Step]) -> set[_World]:
        """Every state that the calls and processes can reach. Only the windows of `expiring` may close."""
        found, pending = set(worlds), list(worlds)
        while pending:
            world = pending.pop()
            for state in self._successors(world.state, expiring, exits):
                if (new := world._replace(state=state)) not in found:
                    found.add(new)
                    pending.append(new)
        return found

    def _successors(self, state: State, expiring: Iterable[str], exits: Sequence[Step]) -> Iterator[State]:
        yield from [machine.process_ends(state, step["what"], step["exit_code"]) for step in exits]
        yield from [machine.process_ends(state, p.job, "signalled") for p in state.processes if p.killed]
        for call in state.calls:
            outside = ["kill", "spawn refused" if self.named[call.caller].get("missing") else "spawn"]
            outside += ["expire"] * (call.caller in expiring)
            for move in machine.moves(state, call.caller, self.profile):
                if move.job is None or move.name in outside:
                    yield move.state

    def _request(self, step: Step) -> Request:
        id = id_of(step["handle"]) if "handle" in step else None
        polls = self.polls if step["op"] in ("run", "exec", "wait") else None
        return Request(step["op"], "", step.get("owner"), step.get("scope"), step.get("what", ""), id, polls)

    def _returning(self, world: _World, calls: dict[str, Step]) -> _World:
        for name, step in calls.items():
            call = world.state.call(name)
            self.rules.add(call.rule)
            world = self._noting(world, step, self._result(call, world.state))
            world = world._replace(state=machine.finish(world.state, name))
        return world

    def _noting(self, world: _World, step: Step, result: object) -> _World:
        return world._replace(results=world.results | {(step["as"], json.dumps(result))})

    def _result(self, call: Call, state: State) -> object:
        match call.request.verb, call.answer:
            case _, Error(code):
                return {"error": code}
            case "enrol", id:
                return f"bg-{id}"
            case "peek", _:
                job = next(member.job for member in state.members if member.id == call.request.id)
                return self._output(job, isinstance(state.ending(job), int))
            case _, Row() as verdict:
                return self._row(verdict, call.job)
            case "exec", (verdict, *tail):
                background = [self._row(row, row.what) for row in tail]
                return self._row(verdict, call.job) | ({"background": background} if tail else {})
            case "harvest", rows:
                return [self._row(row, row.what) for row in rows]
            case "standing", members:
                keys = "handle", "scope", "what", "kind"
                return [dict(zip(keys, (f"bg-{id}", *rest), strict=True)) for id, *rest in members]
        return call.answer

    def _row(self, row: Row, job: str) -> dict[str, object]:
        fields: dict[str, object] = {} if row.id is None else {"handle": f"bg-{row.id}", "what": row.what}
        match row.ending:
            case "running":
                return {"outcome": "backgrounded"} | fields
            case int(code):
                fields["exit_code"] = code
            case "signalled":
                fields["outcome"] = "signalled"
            case why:
                fields |= {"outcome": "unknown", "why": why}
        return fields | self._output(job, isinstance(row.ending, int))

    def _output(self, job: str, exited: bool) -> dict[str, object]:
        """A command writes only as it exits."""
        return {stream: self.exits[job][stream] if exited else "" for stream in ("stdout", "stderr")}
