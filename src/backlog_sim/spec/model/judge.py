"""Follows the events of one table through the model.

Moves on the table cannot be seen, so the judge keeps every state that explains the events so far. It lets a
call make such moves only while it holds the lock or, if it never takes the lock, as it returns. That is
stricter than linearizability, and it makes the verdict the same for all orders of steps that commute.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backlog_sim.engine.events import Event
from backlog_sim.spec.events import Profile, Row, Shortage
from backlog_sim.spec.model import machine
from backlog_sim.spec.model.state import Call, State

StateSet = frozenset[State]
START: StateSet = frozenset([State()])


class Followed(NamedTuple):
    states: StateSet
    """Empty when nothing explains the event."""
    reach: "Reach"
    consulted: tuple[str, ...]
    """The jobs on whose process state the result depended."""


class Reach:
    """The parts of the table that a caller's moves read and changed, in any of the states."""

    __slots__ = ("changed", "everyone", "flags", "minted", "read")

    def __init__(self) -> None:
        self.read: tuple[str, ...] = ()
        """Members by job, as is `changed`. Delegated runs all go by the empty name."""
        self.changed: tuple[str, ...] = ()
        self.everyone = False
        """It may have read any member."""
        self.minted = False
        self.flags = False
        """It closed or poisoned the table."""

    def reads(self, call: Call) -> None:
        if machine.keeps_to_its_own(call):
            self.read += (call.job,) * (call.job not in self.read)
        elif call.phase != "done":
            self.everyone = True

    def moves(self, old: State, new: State) -> None:
        self.minted |= old.minted != new.minted
        self.flags |= (old.closed, old.poisoned) != (new.closed, new.poisoned)
        if old.members is not new.members:
            jobs = {member.job for member in set(old.members) ^ set(new.members)}
            self.changed = tuple(sorted(jobs.union(self.changed)))


def follow(states: StateSet, event: Event, profile: Profile, at_table: bool) -> Followed:
    """`at_table` says that the caller may make moves on the table here."""
    reach = Reach()
    before = closure(states, event.who, profile, reach) if at_table and event.kind != "call" else states
    after = frozenset([new for state in before for new in _successors(state, event, profile, reach)])
    if at_table and event.kind not in ("lock", "return"):
        after = closure(after, event.who, profile, reach)
    consulted: set[str] = set()
    if at_table or event.kind in ("return", "expire", "wait"):
        for state in before | after:
            for call in state.calls:
                if call.caller == event.who:
                    consulted.update([job for job, _ in call.todo])
                    consulted.update([call.job] if call.phase == "waiting" else ())
                    consulted.update(call.owes if event.kind == "return" else ())
    return Followed(after, reach, tuple(sorted(consulted)))


def closure(states: Iterable[State], caller: str, profile: Profile, reach: Reach | None = None) -> StateSet:
    """The states, and all that the caller's moves on the table lead to."""
    found = set(states)
    pending, reach = list(found), reach or Reach()
    while pending:
        state = pending.pop()
        reach.reads(call := state.call(caller))
        for move in machine.table_moves(state, call, profile):
            reach.moves(state, move.state)
            if move.state not in found:
                found.add(move.state)
                pending.append(move.state)
    return frozenset(found)


def allows(call: Call, answer: object) -> bool:
    if call.answer is machine.ANYTHING:
        return True
    answer = without_output(answer)
    return type(call.answer) is type(answer) and call.answer == answer


def without_output(answer: object) -> object:
    if isinstance(answer, Row):
        return Row(answer.id, answer.what, answer.ending)
    return tuple(map(without_output, answer)) if type(answer) is tuple else answer


def move_name(event: Event, profile: Profile) -> str | None:
    """The move that the event shows, if any."""
    match event.kind, event.refused:
        case ("interrupt", False) if event.job or event.data:
            return "interrupt at work"
        case ("read", True) if isinstance(event.data, Shortage):
            return "fail in a read"
        case ("spawn" | "interrupt", False):
            return event.kind
        case ("spawn" | "scratch", True):
            return f"{event.kind} refused"
        case ("poll", True):
            return "look refused"
        case ("poll", False) if profile == "core" and event.data is None:
            # A table that looks first may look no more. The invariants demand a look between two waits.
            return "expire"
        case ("kill", False):
            return str(event.data)
        case ("kill", True) if event.data == "kill":
            return "kill refused"
        case ("expire", _):
            return "expire"
        case ("wait", _) if profile == "core" and event.data.place == "last":
            return "expire"  # core may give either verdict for an ending in the last interval (W2)
    return None


def _successors(state: State, event: Event, profile: Profile, reach: Reach) -> Iterator[State]:
    if event.kind == "call":
        yield machine.begin(state, event.who, event.data, event.job)
    elif event.kind == "exit":
        yield machine.process_ends(state, event.job, event.data.ending)
    elif event.kind == "return":
        call = state.call(event.who)
        if machine.can_return(state, call) and allows(call, event.data):
            yield machine.finish(state, event.who)
    elif (name := move_name(event, profile)) is None:
        yield state
    elif name == "fail in a read":
        yield machine.fail_in_read(state, state.call(event.who), event.job)
    elif name == "interrupt at work":
        reach.read += (job := state.call(event.who).job,) * (job not in reach.read)
        yield from machine.interrupt(state, state.call(event.who))
    else:
        possible = machine.outside_moves(state, state.call(event.who), profile, name, event.job)
        matching = [m.state for m in possible if m.name == name and (m.job == event.job or name == "expire")]
        yield from matching
        # A window may expire after the ending. What outlives a member is for the invariants to judge.
        process, member = state.process(event.job), state.member(event.job)
        over = process is None or process.ending is not None or member is None
        if not matching and event.kind == "kill":
            reach.read += (event.job,) * (event.job not in reach.read)
        if not matching and (name in ("expire", "look refused") or (over and event.kind == "kill")):
            yield state
