"""Which calls in flight can affect a line of a history. The others commute with them, and can wait."""

from collections.abc import Hashable, Iterator

from backlog_sim.spec.model import machine
from backlog_sim.spec.model.state import Call, Member, State


def dependent_calls(state: State, name: str) -> list[Call]:
    """The call of that name, and all that share something with it or its command, directly or not."""
    calls = [call for call in state.calls if call.phase != "done"]
    verbs = {call.request.verb for call in calls}
    if state.closed or state.poisoned or verbs & {"close", "poison"}:
        return calls
    # A member that a call has yet to enter has no id, so it may be the one that any handle names.
    coming = [
        Member(0, "command", call.request.scope or "", "", call.caller, call.request.owner)
        for call in calls
        if call.request.verb in ("run", "exec", "enrol") and state.member(call.caller) is None
    ]
    members, releasing = [*state.members, *coming], bool(verbs & {"release", "drop"})
    others = [(call, set(_touched(call, members, releasing))) for call in calls]
    found: list[Call] = []
    shared: set[Hashable] = {name}
    while more := [(call, touched) for call, touched in others if touched & shared]:
        others = [(call, touched) for call, touched in others if not touched & shared]
        found += [call for call, _ in more]
        shared.update(*[touched for _, touched in more])
    return found


def _touched(call: Call, members: list[Member], releasing: bool) -> Iterator[Hashable]:
    """All that the rest of the call may read or change."""
    request, verb = call.request, call.request.verb
    yield from (call.caller, call.job or call.caller)
    if verb in ("run", "exec", "enrol") and not call.id:
        yield "the next id"
    harvests = verb in ("harvest", "exec")
    for member in members:
        if (
            (verb in ("halt", "standing", "status") and machine.covers(request.scope, member.scope))
            or (verb in ("release", "drop") and member.owner == request.owner)
            or (harvests and (releasing or member.owner == request.owner or member.claim == "nobody"))
            or (request.id is not None and member.id in (request.id, 0))
        ):
            yield member.job or member.id
