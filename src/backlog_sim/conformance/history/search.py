"""Looks for a behaviour of the model that shows what one table's history shows.

Between two lines, any call in flight may make any number of moves, and a process may end. The search goes
depth first, and puts a hidden move off until a line needs it. Moves that take no choice away are made at
once, and what later lines say (a call's answer, that a process lived) rules moves out early.
"""

from collections.abc import Iterator

from backlog_sim.conformance.history import forms
from backlog_sim.conformance.history.dependence import dependent_calls
from backlog_sim.conformance.history.lines import deliveries
from backlog_sim.conformance.history.read import History, HistoryEntry
from backlog_sim.simos.events import Ending
from backlog_sim.spec.events import Error, Profile, Request, Row
from backlog_sim.spec.model import machine
from backlog_sim.spec.model.judge import allows
from backlog_sim.spec.model.state import Call, State

KINDS = ("call", "return", "interrupt", "spawning", "alive", "exiting", "ended")
"""The kinds of line that the search reads."""
Refusals = frozenset[tuple[str, str]]
"""Jobs, each with a seam that the system refused for it."""
_SEAM_OF = {
    "scratch refused": "scratch",
    "spawn refused": "spawn",
    "look refused": "poll",
    "kill refused": "kill",
}
_UNSPAWNED = ("called", "minted", "entered")
TIMER_SLACK_MS = 1
"""Timers that round to whole milliseconds fire this much early."""


class _AnyCode(int):
    """The exit code of a process whose ending no line gives."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int)

    def __hash__(self) -> int:
        return 0

    def __str__(self) -> str:
        return "with any code"


ANY_CODE = _AnyCode()


class OutOfBudget(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


class WorkBudget:
    """What all the searches for one verdict may spend. A state costs more as the table grows."""

    def __init__(self, left: int) -> None:
        self.left = left

    def spend(self, state: State, index: int, times: int = 1) -> None:
        self.left -= 16 + times * (len(state.members) + len(state.processes) + len(state.calls))
        if self.left < 0:
            raise OutOfBudget(index)


def shortest_window_ms(request: Request, profile: Profile) -> int:
    """From the call to the first instant at which an ending may get the verdict Backgrounded (W2)."""
    polls = (request.polls or 0) - (profile == "core")
    return max(polls, 0) * max(request.interval_ms - TIMER_SLACK_MS, 0)


def ending_of(line: forms.Ending) -> Ending | None:
    return "signalled" if line.signalled else line.exit_code


class LinearizationSearch:
    def __init__(self, history: History, refusals: Refusals, work: WorkBudget) -> None:
        """The history holds only the lines to explain: those of one table, and of the `KINDS`."""
        self.profile, self.watched, _, self.entries = history
        self.refusals, self.work = refusals, work
        self.origins = {entry.origin.name: entry.origin for entry in self.entries}
        self.answers: dict[str, object] = {}
        self.returns_at: dict[str, int] = {}
        self.last_alive: dict[str, int] = {}
        self.interrupted_at: dict[str, int] = {}
        self.exits: dict[str, list[tuple[int, Ending | None]]] = {}
        """Each way in which a process may end by itself, after that index."""
        self.ending: dict[str, Ending] = {}
        self.ids: dict[str, int] = {}
        for index, (_, kind, _, (name, request, _, _), data) in enumerate(self.entries):
            if kind == "return":
                self.answers[name], self.returns_at[name] = data, index
                first = data[0] if request.verb == "exec" and type(data) is tuple else data
                if request.verb in ("run", "exec") and isinstance(first, Row) and first.id is not None:
                    self.ids[name] = first.id
                elif request.verb == "enrol" and isinstance(data, int):
                    self.ids[name] = data
            elif kind == "alive":
                self.last_alive[name] = index
            elif kind == "interrupt":
                self.interrupted_at.setdefault(name, index)
            elif kind == "exiting":
                self.exits.setdefault(name, []).append((index, ending_of(data)))
            elif kind == "ended" and (ending := ending_of(data)) is not None:
                self.ending.setdefault(name, ending)
        self.disturbed = bool(self.interrupted_at) or any(seam in ("poll", "kill") for _, seam in refusals)
        """Whether a call may move after it has its answer, or give a command up."""
        self.taken = frozenset(self.ids.values())
        """The member ids that some call's answer gives."""
        for _, row, command in deliveries(self.entries):
            if command is not None and (isinstance(row.ending, int) or row.ending == "signalled"):
                self.ending.setdefault(command.name, row.ending)

    def explained(self) -> int:
        """How many lines the best attempt got through."""
        furthest = 0
        for index, _ in self.nodes():
            furthest = max(furthest, index)
            if index == len(self.entries):
                break
        return furthest

    def nodes(self) -> Iterator[tuple[int, State]]:
        """Each state that the table can be in just before the line of that index."""
        seen: set[tuple[int, State]] = set()
        stack: list[Iterator[tuple[int, State]]] = [iter([(0, State())])]
        while stack:
            if (node := next(stack[-1], None)) is None:
                stack.pop()
                continue
            index, state = node
            self.work.spend(state, min(index, len(self.entries) - 1))
            if index < len(self.entries):
                node = index, self._after_forced_moves(index, state)
            if node not in seen:
                seen.add(node)
                yield node
                if index < len(self.entries):
                    stack.append(self._after(*node))

    def _after(self, index: int, state: State) -> Iterator[tuple[int, State]]:
        entry = self.entries[index]
        passed = self._pass(index, entry, state)
        yield from [(index + 1, new) for new in passed]
        # Only an ending takes choices away. After any other line, a move that was put off can still be made.
        if passed and (entry.kind != "ended" or not entry.data.noticed):
            return
        self.work.spend(state, index, len(state.calls) // 2)
        name, never = entry.origin.name, len(self.entries)
        calls = list(state.calls) if self.disturbed else dependent_calls(state, name)
        # Members come before any goes, so that the first attempt passes through every count of them.
        calls.sort(
            key=lambda c: (c.caller != name, c.phase == "waiting", self.returns_at.get(c.caller, never))
        )
        for call in calls:
            for new in self._moves(index, state, call):
                if self._can_still_answer(new.call(call.caller)):
                    yield index, new
                else:
                    self.work.spend(state, index)

    def _pass(self, index: int, entry: HistoryEntry, state: State) -> list[State]:
        """The states just after this line."""
        name, process = entry.origin.name, state.process(entry.origin.name)
        if entry.kind == "call":
            starts = entry.origin.request.verb in ("run", "exec")
            return [machine.begin(state, name, entry.origin.request, name * starts)]
        if entry.kind == "return":
            call = state.call(name)
            return [machine.finish(state, name)] * (
                machine.can_return(state, call) and allows(call, entry.data)
            )
        if entry.kind == "spawning":
            entered = not any(c.caller == name and c.phase == "called" for c in state.calls)
            return [state] * (entered or self.profile == "core")
        if entry.kind == "alive":
            return [state] * (process is not None and process.ending is None and not process.killed)
        if entry.kind != "ended":
            return [state]
        said = ending_of(entry.data)
        if said is not None and said != self.ending[name]:
            return []
        if process is None:
            return [state] * (not any(c.caller == name and c.phase in _UNSPAWNED for c in state.calls))
        if process.ending is not None:
            return [state]
        endings = self._endings(index, state, name)
        if not endings and isinstance(said, int) and index > self.last_alive.get(name, -1):
            endings = [said]
        if not entry.data.noticed:
            return [state] * bool(endings)
        return [machine.process_ends(state, name, ending) for ending in endings]

    def _endings(self, index: int, state: State, job: str) -> list[Ending]:
        """The endings that the job's process can have at this line."""
        process, known = state.process(job), self.ending.get(job)
        if process is None or process.ending is not None or index <= self.last_alive.get(job, -1):
            return []
        own = [ending for since, ending in self.exits.get(job, ()) if since < index and ending is not None]
        if not self.watched:
            own += [known if isinstance(known, int) else ANY_CODE]
        return [e for e in dict.fromkeys(["signalled"] * process.killed + own) if known is None or e == known]

    def _moves(self, index: int, state: State, call: Call) -> Iterator[State]:
        looked_at = call.job if call.phase == "waiting" else call.todo[0][0] if call.todo else ""
        for ending in self._endings(index, state, looked_at):
            ended = machine.process_ends(state, looked_at, ending)
            moves = machine.table_moves(ended, call, self.profile)
            yield from [move.state for move in moves if move.name in ("settle", "deliver", "drop")]
        yield from [move.state for move in machine.table_moves(state, call, self.profile)]
        interrupted = self.interrupted_at.get(call.caller, index) < index
        if self.disturbed or call.phase in _UNSPAWNED:
            for move in machine.outside_moves(state, call, self.profile):
                if (move.job, _SEAM_OF.get(move.name)) in self.refusals or (
                    move.name == "spawn"
                    or (move.name == "interrupt" and interrupted)
                    or (move.name == "kill" and index > self.last_alive.get(move.job or "", -1))
                ):
                    yield move.state

    def _after_forced_moves(self, index: int, state: State) -> State:
        """Makes each spawn, expiry and kill that nothing in the history speaks against."""
        for call in state.calls:
            name = call.caller
            if (
                call.phase in ("entered", "minted")
                and not {(name, "spawn"), (name, "scratch")} & self.refusals
            ):
                state = self._outside(state, name, "spawn", name)
            elif call.phase == "waiting" and not call.may_background and self._may_expire(index, name):
                state = self._outside(state, name, "expire", call.job)
            for job in sorted(call.owes):
                if index > self.last_alive.get(job, -1) and (job, "kill") not in self.refusals:
                    self.work.spend(state, index)
                    state = machine.kill(state, state.call(name), job)
        return state

    def _outside(self, state: State, caller: str, name: str, job: str) -> State:
        moves = machine.outside_moves(state, state.call(caller), self.profile)
        return next((move.state for move in moves if (move.name, move.job) == (name, job)), state)

    def _may_expire(self, index: int, caller: str) -> bool:
        (_, request, _, began_ms), now_ms = self.origins[caller], self.entries[index].ms
        if began_ms is None or now_ms is None:
            return True
        return now_ms - began_ms >= shortest_window_ms(request, self.profile)

    def _can_still_answer(self, call: Call) -> bool:
        """Whether the call can still give the answer that the history records for it."""
        name = call.caller
        if name not in self.answers or name in self.interrupted_at:
            return True
        answer = self.answers[name]
        if call.id and (call.id != self.ids[name] if name in self.ids else call.id in self.taken):
            return False
        if call.phase == "done":
            return allows(call, answer) or any((job, "kill") in self.refusals for job in call.owes)
        if call.rows and not isinstance(answer, Error):
            assert isinstance(answer, tuple)
            return allows(call._replace(answer=call.rows), answer[: len(call.rows)])
        return True
