"""Walks every reachable state of the model, and asserts the safety rules on every transition."""

from collections import Counter

import pytest

from backlog_sim.spec.events import Request, Row
from backlog_sim.spec.model.machine import begin, can_return, finish, moves, process_ends
from backlog_sim.spec.model.state import State

CLAIMS = ["window", "run", "nobody"]
REFUSALS = ("scratch refused", "spawn refused", "look refused", "kill refused", "interrupt")


def call(verb, **fields):
    return Request(verb, "t", **fields)


def run(owner, scope, polls=1):
    return call("run", owner=owner, scope=scope, what="w", polls=polls)


OPERATOR = [
    call("halt", scope="lab/a"),
    call("release", owner="alice"),
    call("harvest", owner="alice"),
    call("harvest", owner="bob"),
]


def walk(scripts, menus, profile, refusals=False):
    """Each caller of `scripts` makes its calls once, in order. One of `menus` makes any of its, for ever.

    Beginning and returning touch only the caller's own record, so each is joined to the move beside it.
    """
    origin = {job: request for script in scripts.values() for job, request in script if job}
    start = State(), (0,) * len(scripts)
    seen, pending, made = {start}, [start], Counter()
    while pending:
        state, places = pending.pop()
        check_state(state, profile, refusals)
        successors = [(process_ends(state, p.job, 0), places) for p in state.processes if p.ending is None]
        for before, caller, later in movers(state, places, scripts, menus):
            current = before.call(caller)
            possible = [m for m in moves(before, caller, profile) if refusals or m.name not in REFUSALS]
            assert any(move.state != before for move in possible), f"{current} is stuck in {before}"
            for move in possible:
                made[move.name] += 1
                check_move(before, current, move, origin)
                successors.append((move.state, later))
        for after, later in successors:
            successor = returned(after), later
            if successor not in seen:
                seen.add(successor)
                pending.append(successor)
    return len(seen), made


def movers(state, places, scripts, menus):
    busy = [call.caller for call in state.calls]
    yield from ((state, caller, places) for caller in busy)
    for index, (caller, script) in enumerate(scripts.items()):
        if caller not in busy and places[index] < len(script):
            job, request = script[places[index]]
            later = (*places[:index], places[index] + 1, *places[index + 1 :])
            yield begin(state, caller, request, job), caller, later
    for caller, menu in menus.items():
        if caller not in busy:
            yield from ((begin(state, caller, request), caller, places) for request in menu)


def returned(state):
    for current in state.calls:
        if can_return(state, current):
            check_return(state, current)
            state = finish(state, current.caller)
        elif current.rows or current.taken:  # checked when they were taken, and no later move reads them
            state = state.with_call(current._replace(rows=(), taken=()))
    return state


def check_state(state, profile, refusals):
    ids = [m.id for m in state.members]
    assert ids == sorted(set(ids)), "A3"
    assert all(0 < id <= state.minted for id in ids), "A3"
    assert all((m.claim == "nobody") == (m.owner is None) for m in state.members if m.kind == "command"), "O1"
    owed = {job for c in state.calls for job in c.owes}
    for process in state.processes if profile == "strict" and not refusals else ():
        member = state.member(process.job)
        if process.ending is None and not process.killed and process.job not in owed:
            assert member, "H3: a halt would find every live process"
            assert member.claim != "nobody" or not member.started, "R1: nobody's command does not run on"


def check_move(state, current, move, origin):
    after, request = move.state, current.request
    assert move.rule, "every transition names its rule"
    assert after.minted >= state.minted, "A3"
    assert after.closed >= state.closed, "R5"
    was = {m.id: m for m in state.members}
    now = {m.id: m for m in after.members}
    for id, member in now.items():
        if id not in was:
            assert id > state.minted or id == current.id, "A3: an id is never used again"
        elif member.kind == "command":
            assert CLAIMS.index(member.claim) >= CLAIMS.index(was[id].claim), "O1"
            assert member.owner in (was[id].owner, None), "O2"
        else:
            assert member.stopping >= was[id].stopping, "D2"
    gone = [member for id, member in was.items() if id not in now]
    for member in gone:
        assert (member.kind == "run") == (request.verb == "leave"), "D3"
        if request.verb == "harvest":
            assert member.claim == "nobody" or (member.claim, member.owner) == ("run", request.owner), "O4"
        if member.kind == "command" and member.started:
            assert state.ending(member.job) is not None or member.job in current.targets, (
                "no process is forgotten"
            )
    for process in state.processes:
        assert process.ending is None or after.ending(process.job) == process.ending, "H2"

    then = after.call(current.caller)
    delivered = list(then.rows[len(current.rows) :])
    if isinstance(then.answer, Row) and current.answer is None and then.answer.id is None:
        delivered += [then.answer] * (then.answer.ending != "left_the_table")
    for row in delivered:
        (member,) = gone  # O3: a result exists only by taking its member out, and no member comes back
        assert origin[member.job].owner == request.owner, "O2"
        assert member.claim != "nobody", "R1"
        assert row.ending in (state.ending(member.job), "wait_refused"), "W5"

    if move.name == "halt":
        under = [m for m in after.members if f"{m.scope}/".startswith(f"{request.scope}/")]
        assert then.answer == len(under), "H2"
        assert all(m.stopping or m.job in then.owes for m in under), "H1"
        assert then.targets <= {m.job for m in under}, "A2"
        assert all(now[id] == member for id, member in was.items() if now[id] not in under), "A2"
    if move.name == "start" and (member := state.member(current.job)):
        assert (current.job in then.owes) == (member.stopping or member.claim == "nobody"), "H3"
    if move.name == "spawn":
        assert state.member(current.job) or current.phase == "minted", "H3"


def check_return(state, current):
    for process in state.processes:
        assert process.job not in current.owes or process.killed or process.ending is not None, "H1, R1"
    if current.request.verb == "close":
        assert not [m for m in state.members if m.job in current.targets], "R5"


@pytest.mark.long
def test_two_owners_nested_scopes_and_three_commands_are_safe():
    scripts = {
        "alice": [("a1", run("alice", "lab/a", polls=0)), ("a2", run("alice", "lab"))],
        "bob": [("b", run("bob", "lab/a", polls=0))],
    }
    states, made = walk(scripts, {"operator": OPERATOR}, "strict")
    assert states > 10_000
    assert {"enter", "start", "settle", "hand over", "lose", "deliver", "drop", "kill"} <= set(made)
    assert "mint" not in made


def test_a_delegated_run_among_two_owners_commands_is_safe():
    scripts = {
        "alice": [("", call("enrol", scope="lab/a/helper")), ("a", run("alice", "lab"))],
        "bob": [("b", run("bob", "lab/a", polls=0))],
    }
    _, made = walk(scripts, {"operator": [*OPERATOR, call("leave", id=1)]}, "strict")
    assert {"enrol", "halt", "leave"} <= set(made)


@pytest.mark.parametrize("profile", [pytest.param("core", marks=pytest.mark.long), "strict"])
def test_one_command_is_safe_from_two_racing_callers_and_every_refusal(profile):
    anything = [
        call("halt", scope="lab"),
        call("release", owner="alice"),
        call("harvest", owner="alice"),
        call("stop", owner="alice", id=1),
        call("wait", owner="alice", id=1, polls=1),
        call("close"),
    ]
    menus = {"one": anything, "two": anything[:3]}
    _, made = walk({"alice": [("a", run("alice", "lab"))]}, menus, profile, refusals=True)
    assert {*REFUSALS, "withdraw", "give up", "close", "stop", "wait"} <= set(made)
    assert ("mint" in made) == (profile == "core")
