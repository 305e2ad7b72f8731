"""The rules as transitions. A call begins, makes moves, and returns. Calls interleave move by move.

    run      enter ─ spawn ─ start ─┬─ settle        the command ended, or a look at it was refused
                                    ├─ hand over     the window expired while it ran
                                    └─ lose          it was released, or the table closed
    harvest  survey ─ then, for each candidate in id order: deliver, drop or pass
    exec     a run, then a harvest that skips the run's own command
    halt, stop, release, close      one move on the table, then a kill for each command reached
    the rest                        one move

A call that fails once it has taken members puts them back, in one more move.

The core profile allows all that the strict one does. It also lets a command spawn before it is a member
(H3), a release pass over commands in their window (R2), and a refused look go without a kill (W5).
The model knows endings and not output: the invariants compare the bytes.
"""

from collections.abc import Iterator
from typing import NamedTuple

from backlog_sim.simos.events import Ending
from backlog_sim.spec.events import Error, Handle, Listed, Profile, Request, Row
from backlog_sim.spec.model.state import Call, Member, Process, State

INVALID = Error("E_INVALID_ARGS")
UNAVAILABLE = Error("E_TOOL_UNAVAILABLE")
FATAL = Error("E_STORAGE_FATAL")
INTERRUPTED = Error("interrupted")
LEFT = Row(None, None, "left_the_table")
ANYTHING = ...
"""An answer that the model leaves open."""


class Move(NamedTuple):
    rule: str
    name: str
    state: State
    job: str | None = None
    """Set on a move that happens outside the table, where it can be seen: a spawn, a kill, a refusal."""


def begin(state: State, caller: str, request: Request, job: str = "") -> State:
    call = Call(caller, request, job, may_background=request.polls == 0)
    if request.scope is not None and not _is_scope(request.scope):
        call = call.done("A1", INVALID)
    return state.with_call(call)


def moves(state: State, caller: str, profile: Profile) -> Iterator[Move]:
    """All that this caller can do next, short of returning."""
    call = state.call(caller)
    yield from table_moves(state, call, profile)
    yield from outside_moves(state, call, profile)


def can_return(state: State, call: Call) -> bool:
    """Whether the call has its answer, and has sent every kill that it must send (H1, R1)."""
    unpaid = [p for p in state.processes if p.job in call.owes and p.ending is None and not p.killed]
    return call.phase == "done" and not unpaid


def finish(state: State, caller: str) -> State:
    calls = tuple([call for call in state.calls if call.caller != caller])
    known = {member.job for member in state.members} | {call.job for call in calls}
    known |= {member.job for call in calls for member in call.taken}
    processes = tuple([p for p in state.processes if p.ending is None or p.job in known])
    return state._replace(calls=calls, processes=processes)


def process_ends(state: State, job: str, ending: Ending) -> State:
    """Nothing changes an ending afterwards (H2)."""
    process = state.process(job)
    if process is None or process.ending is not None:
        return state
    return state.with_process(Process(job, ending))


# Moves outside the table


def outside_moves(
    state: State, call: Call, profile: Profile, only: str = "", job: str = ""
) -> Iterator[Move]:
    """Given the name and the job of the `only` move that is wanted, it may leave out others."""
    if only not in ("kill", "term", "kill refused"):
        yield from _own_moves(state, call, profile)
    if only not in ("spawn", "expire"):
        yield from _signals(state, call, call.targets & {job} if only else call.targets)


def _own_moves(state: State, call: Call, profile: Profile) -> Iterator[Move]:
    verb = call.request.verb

    if call.phase in ("entered", "minted"):
        spawned = state.with_process(Process(call.job)).with_call(call._replace(phase="spawned"))
        yield Move("H3", "spawn", spawned, call.job)
        for name, error in (("scratch refused", FATAL), ("spawn refused", UNAVAILABLE)):
            yield Move("W6", name, state.with_call(_failing(call, "W6", error)), call.job)

    if call.phase == "waiting" and state.ending(call.job) is None:
        yield Move("W3", "expire", state.with_call(call._replace(may_background=True)), call.job)

    if call.phase == "waiting" and verb != "wait":
        yield Move("W7", "interrupt", state.with_call(_failing(call, "W7", INTERRUPTED)), "")
    elif call.phase == "dropping":
        yield Move("W7", "interrupt", state.with_call(call._replace(answer=INTERRUPTED, rule="W7")), "")
    elif call.phase in ("waiting", "done"):  # one more window, or a grace
        yield Move("W7", "interrupt", state.with_call(call.done("W7", INTERRUPTED)), "")

    watched = [call.job] if call.phase == "waiting" else [job for job, _ in call.todo]
    for job in sorted({*watched, *call.targets}):
        blind = call._replace(blind=call.blind | {job}, targets=call.targets | {job})
        yield Move("W5", "look refused", state.with_call(blind.owing([job] * (profile == "strict"))), job)


def _signals(state: State, call: Call, jobs: frozenset[str]) -> Iterator[Move]:
    verb = call.request.verb
    for job in sorted(jobs):
        yield Move("H1", "kill", kill(state, call, job), job)
        paid = call._replace(owes=call.owes - {job})
        if verb in ("halt", "stop") and call.request.polls is not None:
            yield Move("H8", "term", state, job)
        if job in call.owes and isinstance(call.answer, int) and verb in ("halt", "stop"):
            paid = paid.done("H2", False if verb == "stop" else call.answer - 1)
        yield Move("H2", "kill refused", state.with_call(paid), job)


def kill(state: State, call: Call, job: str) -> State:
    process = state.process(job)
    if process is not None and process.ending is None:
        state = state.with_process(Process(job, killed=True))
    return state.with_call(call._replace(owes=call.owes - {job}))


def fail_in_read(state: State, call: Call, job: str) -> State:
    """A read of the job's output is refused for now (O5)."""
    verb, kept = call.request.verb, call.taken
    if verb != "peek" and all(member.job != job for member in kept):
        return state  # a preview sits it out (L3)
    answer: object = FATAL
    if verb == "exec" and job != call.job:  # the call's own verdict stands (T2)
        answer, kept = call.rows[:1], tuple([member for member in kept if member.job != call.job])
    return state.with_call(_returning(call._replace(taken=kept), "O5", answer))


def interrupt(state: State, call: Call) -> Iterator[State]:
    """Ctrl-C or a cancellation strikes anywhere but in a wait. The call may even have had its answer."""
    starts = call.request.verb in ("run", "exec")
    if call.phase in ("dropping", "failing"):
        yield state.with_call(call._replace(rule="W7", answer=INTERRUPTED))
    elif starts and call.phase in ("entered", "minted", "spawned", "waiting"):
        yield state.with_call(_failing(call, "W7", INTERRUPTED))
    else:
        # If all that it took was nobody's, it may have cleared that out, and have nothing to put back.
        for taken in {call.taken, call.taken if any(member.owner for member in call.taken) else ()}:
            failed = _returning(call._replace(taken=taken), "W7", INTERRUPTED)
            yield state.with_call(failed._replace(rule="O5") if taken else failed)
            if starts and state.member(call.job) is not None:  # it may take down what it has backgrounded
                yield state.with_call(failed if taken else failed._replace(phase="failing"))


def _returning(call: Call, rule: str, answer: object) -> Call:
    call = call._replace(todo=(), rows=(), rule=rule, answer=answer)
    return call._replace(phase="returning" if call.taken else "done")


def _taking(state: State, call: Call, member: Member) -> State:
    return state.without(member.job).with_call(call._replace(taken=(*call.taken, member)))


def _put_back(state: State, call: Call) -> Iterator[Move]:
    """The first few of nobody's members that it took may be cleared out for good already."""
    wanted = [m for m in call.taken if not state.closed and m.claim is not None]
    owned = [member._replace(claim="run") for member in wanted if member.owner]
    nobodys = [member for member in wanted if not member.owner]
    call = call._replace(phase="failing" if call.rule == "W7" else "done", taken=())
    for cleared in range(len(nobodys) + 1):
        yield Move("O5", "put back", state.with_members(owned + nobodys[cleared:]).with_call(call))


def _cut_off(state: State, owner: str | None) -> State:
    """What calls in flight have taken for a released run can no longer go back to it."""
    for call in state.calls:
        if any(member.owner == owner for member in call.taken):
            taken = [member._replace(claim=None) if member.owner else member for member in call.taken]
            state = state.with_call(call._replace(taken=tuple(taken)))
    return state


def _failing(call: Call, rule: str, error: Error) -> Call:
    return call._replace(phase="failing", rule=rule, answer=error)


# Moves on the table, each of which is atomic


def table_moves(state: State, call: Call, profile: Profile) -> Iterator[Move]:
    verb = call.request.verb
    if call.phase == "returning":
        yield from _put_back(state, call)
        return
    if state.poisoned and verb not in ("release", "drop", "close", "hold"):
        yield from _poisoned(state, call)
        if call.phase == "called":
            return
    if call.phase == "dropping":
        yield Move(call.rule, "drop", state.without(*call.targets).with_call(call._replace(phase="done")))
    elif call.phase == "done":
        return
    elif verb == "harvest" or call.rows:
        if call.phase == "called" and call.request.id == 0:  # what is there is for the owner's next tool
            yield Move("R4", "find the tool closed", state.with_call(call.done("T2", call.rows)))
        yield from _harvest(state, call)
    elif verb in ("run", "exec") or call.phase == "waiting":
        yield from _run(state, call, profile)
    elif verb in ("halt", "release", "drop", "close"):
        yield from _stop_many(state, call, profile)
    elif verb in ("stop", "wait", "peek"):
        yield _one_command(state, call)
    else:
        yield _single(state, call)


def keeps_to_its_own(call: Call) -> bool:
    """Whether its next move on the table reads no member but its own command: see `_run`."""
    in_a_run = call.request.verb in ("run", "exec") or call.phase == "waiting"
    return in_a_run and not call.rows and call.phase not in ("dropping", "returning", "done")


def _poisoned(state: State, call: Call) -> Iterator[Move]:
    """A new call must raise. One in flight may, if no result is lost by it."""
    if call.phase in ("spawned", "waiting") and call.request.verb != "wait":
        yield Move("R3", "raise", state.with_call(_failing(call, "R3", FATAL)))
    elif call.request.verb == "exec" and len(call.rows) == 1 and call.phase != "done":
        yield Move("T2", "skip the tail", state.with_call(call.done("T2", call.rows)))
    elif call.phase in ("called", "waiting", "collecting") and not call.rows:
        yield Move("R3", "raise", state.with_call(call.done("R3", FATAL)))


def _run(state: State, call: Call, profile: Profile) -> Iterator[Move]:
    request, member = call.request, state.member(call.job)
    new = Member(call.id, "command", request.scope or "", request.what, call.job, request.owner, "window")

    if call.phase == "called" and request.id == 0:
        yield Move("R4", "find the tool closed", state.with_call(call.done("R4", INVALID)))

    if call.phase == "called" and state.closed:
        yield Move("R5", "raise", state.with_call(call.done("R5", FATAL)))

    elif call.phase == "called":
        id = state.minted + 1
        minted = state._replace(minted=id)
        entered = minted.with_members([new._replace(id=id)])
        yield Move("H3", "enter", entered.with_call(call._replace(phase="entered", id=id)))
        if profile == "core":
            yield Move("A3", "mint", minted.with_call(call._replace(phase="minted", id=id)))

    elif call.phase == "spawned":
        member = (member or new)._replace(started=True)
        doomed = member.stopping or member.claim == "nobody"
        waiting = call._replace(phase="waiting").owing([call.job] * doomed)
        if state.closed:
            answer = (LEFT,) if request.verb == "exec" else LEFT
            waiting = waiting._replace(phase="dropping", rule="R5", answer=answer)
        yield Move("H3", "start", state.with_members([member._replace(stopping=False)]).with_call(waiting))

    elif call.phase == "failing" and (member is None or state.process(call.job) is None):
        gone = state.without(call.job).with_call(call._replace(phase="done"))
        yield Move(call.rule, "withdraw", gone)

    elif call.phase == "failing" and member is not None:
        given_up = state.with_members([_nobodys(member)._replace(started=True)])
        for phase in ("dropping", "done"):
            yield Move(call.rule, "give up", given_up.with_call(call.owing([call.job])._replace(phase=phase)))

    elif call.phase == "waiting" and (member is None or member.claim == "nobody"):
        yield Move("R2", "lose", state.with_call(_judged(call, "R2", LEFT)))

    elif call.phase == "waiting" and member is not None:
        ending = _seen(state, call, call.job)
        if ending is not None and request.polls != 0:
            settled = _judged(call, "W2", Row(None, None, ending))
            yield Move("W2", "settle", _taking(state, settled, member))
        if call.may_background:
            backgrounded = _judged(call, "W3", Row(member.id, member.what, "running"))
            yield Move(
                "W3", "hand over", state.with_members([member._replace(claim="run")]).with_call(backgrounded)
            )


def _judged(call: Call, rule: str, row: Row) -> Call:
    if call.request.verb == "exec":
        return call._replace(phase="called", rows=(row,), may_background=False)
    return call.done(rule, row)


def _seen(state: State, call: Call, job: str) -> Ending | None:
    return "wait_refused" if job in call.blind else state.ending(job)


def _harvest(state: State, call: Call) -> Iterator[Move]:
    if call.phase == "called":
        skip = call.id or call.request.id  # T3
        mine = [
            m for m in state.members if m.claim == "run" and m.owner == call.request.owner and m.id != skip
        ]
        nobodys = [m for m in state.members if m.claim == "nobody" and m.started]
        todo = tuple([(m.job, state.ending(m.job) is not None) for m in sorted(mine + nobodys)])
        yield Move("O4", "survey", state.with_call(_next(call, todo)))
        return

    job, due = call.todo[0]
    member, ending, call = state.member(job), _seen(state, call, job), _next(call, call.todo[1:])
    if member is None or not due:  # a racing call took it (O3), or it ran when the harvest began
        yield Move("O3", "pass", state.with_call(call))
    if member is not None and ending is not None and member.claim == "nobody":
        yield Move("O4", "drop", _taking(state, call, member))
    elif member is not None and ending is not None:
        call = call._replace(rows=(*call.rows, Row(member.id, member.what, ending)))
        yield Move("O2", "deliver", _taking(state, _next(call, call.todo), member))


def _next(call: Call, todo: tuple[tuple[str, bool], ...]) -> Call:
    call = call._replace(phase="collecting", todo=todo)
    return call if todo else call.done("T2" if call.request.verb == "exec" else "O4", call.rows)


def _stop_many(state: State, call: Call, profile: Profile) -> Iterator[Move]:
    request = call.request

    if request.verb == "halt":
        reached = [m for m in state.members if covers(request.scope, m.scope)]
        marked = [m._replace(stopping=True) for m in reached if not m.started]
        rule = "H3" if any(m.kind == "command" for m in marked) else "H2"
        yield Move(
            "H1", "halt", state.with_members(marked).with_call(_kills(call, reached).done(rule, len(reached)))
        )

    elif request.verb == "close":
        left = [_nobodys(m) if m.kind == "command" else m._replace(stopping=True) for m in state.members]
        closing = _kills(call, left)._replace(phase="dropping", rule="R5")
        yield Move("R5", "close", state._replace(closed=True).with_members(left).with_call(closing))

    else:
        owned = [m for m in state.members if m.kind == "command" and m.owner == request.owner]
        backgrounded = [m for m in owned if m.claim == "run"]
        for found in [owned, backgrounded] if profile == "core" else [owned]:
            rule = "R1" if found == backgrounded else "R2"
            released = _kills(call, found).done(rule, len(found) if request.verb == "release" else None)
            after = _cut_off(state, request.owner).with_members(map(_nobodys, found))
            yield Move(rule, "release", after.with_call(released))


def _kills(call: Call, members: list[Member]) -> Call:
    return call.owing([member.job for member in members if member.started])


def _nobodys(member: Member) -> Member:
    return member._replace(owner=None, claim="nobody")


def _one_command(state: State, call: Call) -> Move:
    request = call.request
    found = [m for m in state.members if (m.id, m.owner, m.claim) == (request.id, request.owner, "run")]
    if not found:
        return Move("C1", "raise", state.with_call(call.done("C1", INVALID)))
    if request.verb == "stop":
        return Move("C2", "stop", state.with_call(_kills(call, found).done("C2", True)))
    if request.verb == "wait":
        return Move("C3", "wait", state.with_call(call._replace(phase="waiting", job=found[0].job)))
    return Move("C4", "peek", state.with_call(call.done("C4", Row(None, None, "running"))))


def _single(state: State, call: Call) -> Move:
    request = call.request
    run = next((m for m in state.members if m.id == request.id and m.kind == "run"), None)
    listed = [Listed(m.id, m.scope, m.what, m.kind) for m in state.members if covers(request.scope, m.scope)]
    answer: object = None
    match request.verb:
        case "enrol" if state.closed:
            rule, answer = "R5", FATAL
        case "enrol":
            id = state.minted + 1
            rule, answer = "D1", Handle(id)
            state = state._replace(minted=id).with_members(
                [Member(id, "run", request.scope or "", request.what)]
            )
        case "stopping":
            rule, answer = "D2", run is not None and run.stopping
        case "leave":
            rule, state = "D3", state._replace(members=tuple([m for m in state.members if m is not run]))
        case "standing":
            rule, answer = "A3", tuple(listed)
        case "status":
            line = "; ".join(f"bg-{m.id} {m.what} ({m.kind})" for m in listed) or "none"
            plain = line.isprintable() and "  " not in line
            rule, answer = "T4", f"backlog: {line}" if plain else ANYTHING
        case "poison":
            rule, answer, state = "R3", ANYTHING, state._replace(poisoned=True)
        case "interrupt":
            rule, answer = "R3", INTERRUPTED
        case "hold":
            rule, answer = "R4", ANYTHING
        case "processes":
            rule, answer = "H5", ANYTHING
        case verb:
            raise ValueError(f"the model has no call named {verb!r}")
    return Move(rule, request.verb, state.with_call(call.done(rule, answer)))


def _is_scope(scope: str) -> bool:
    """Whether the text is a well-formed scope (A1)."""
    if any(c in "\\:" or c < " " or "\x7f" <= c <= "\x9f" for c in scope):
        return False
    return all(segment and segment[-1] not in ". " for segment in scope.split("/"))


def covers(outer: str | None, inner: str) -> bool:
    """Whether `inner` is `outer` or lies under it, by whole segments. None covers all (A2)."""
    return outer is None or inner.split("/")[: outer.count("/") + 1] == outer.split("/")
