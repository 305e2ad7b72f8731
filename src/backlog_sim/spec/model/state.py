"""The model's state: one table, the processes behind it, and the calls in flight. All of it is immutable."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from backlog_sim.simos.events import Ending
from backlog_sim.spec.events import Request, Row

Phase = Literal[
    "called",
    "minted",  # core only: it has an id and is not yet a member
    "entered",
    "spawned",
    "waiting",
    "failing",  # it will raise, and has yet to give its command up
    "dropping",  # it will take the commands that it killed out of the table
    "collecting",
    "returning",  # it has failed, and has yet to put back what it took
    "done",
]


class Member(NamedTuple):
    id: int
    kind: Literal["command", "run"]
    scope: str
    what: str
    job: str = ""
    owner: str | None = None
    claim: Literal["window", "run", "nobody"] | None = None
    started: bool = False
    """Whether the table knows its process."""
    stopping: bool = False


class Process(NamedTuple):
    job: str
    ending: Ending | None = None
    killed: bool = False


class Call(NamedTuple):
    caller: str
    request: Request
    job: str = ""
    """The command that it starts or waits for."""
    phase: Phase = "called"
    id: int = 0
    may_background: bool = False
    targets: frozenset[str] = frozenset()
    """The jobs that it may kill."""
    owes: frozenset[str] = frozenset()
    """The jobs that must be killed, or have ended, before it returns."""
    blind: frozenset[str] = frozenset()
    """The jobs at which it was refused a look."""
    todo: tuple[tuple[str, bool], ...] = ()
    """A harvest's candidates, each with whether it had ended when the harvest began."""
    rows: tuple[Row, ...] = ()
    taken: tuple[Member, ...] = ()
    """The members that it has taken, and would put back if it failed."""
    answer: Any = None
    rule: str = ""
    """The rule that gives the answer."""

    def done(self, rule: str, answer: object) -> "Call":
        return self._replace(phase="done", rule=rule, answer=answer)

    def owing(self, jobs: Iterable[str]) -> "Call":
        more = frozenset(jobs)
        return self._replace(targets=self.targets | more, owes=self.owes | more)


class State(NamedTuple):
    minted: int = 0
    closed: bool = False
    poisoned: bool = False
    members: tuple[Member, ...] = ()
    processes: tuple[Process, ...] = ()
    calls: tuple[Call, ...] = ()

    def call(self, caller: str) -> Call:
        return next(call for call in self.calls if call.caller == caller)

    def member(self, job: str) -> Member | None:
        return next((member for member in self.members if member.job == job), None)

    def process(self, job: str) -> Process | None:
        return next((process for process in self.processes if process.job == job), None)

    def ending(self, job: str) -> Ending | None:
        process = self.process(job)
        return None if process is None else process.ending

    # Each of these replaces the entries that have the same first field, and keeps the order by that field.

    def with_call(self, call: Call) -> "State":
        return self._replace(calls=_merged(self.calls, [call]))

    def with_members(self, members: Iterable[Member]) -> "State":
        return self._replace(members=_merged(self.members, members))

    def with_process(self, process: Process) -> "State":
        return self._replace(processes=_merged(self.processes, [process]))

    def without(self, *jobs: str) -> "State":
        return self._replace(members=tuple([member for member in self.members if member.job not in jobs]))


def _merged(old: tuple[Any, ...], new: Iterable[Any]) -> tuple[Any, ...]:
    merged = list(old)
    for entry in new:
        index = bisect_left(merged, entry[:1])
        replaces = index < len(merged) and merged[index][0] == entry[0]
        merged[index : index + replaces] = [entry]
    return tuple(merged)
