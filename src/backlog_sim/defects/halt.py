"""Defects of scopes, of halting and of the grace."""

from collections.abc import Iterable, Mapping, Sequence

from backlog.calls import REAPING, Calls
from backlog.names import MemberId, covers
from backlog.seams import Exit, Process
from backlog.table import Cursor, Member, Members, Table, Taken
from backlog.values import PollBudget, Settled, Signalled
from backlog.waits import Waits
from backlog_sim.defects.defect import defect

Refused = Mapping[Process, OSError]


@defect("scope-ignores-case", "A1", "Scopes are compared without their letter case.")
class ScopeIgnoresCase(Table):
    def _under(self, scope: str | None) -> list[Member]:
        return [m for m in self.members.values() if covers(scope and scope.lower(), m.scope.lower())]


@defect("scope-as-prefix", "A2", "A scope is matched as a string prefix, so `lab` covers `lab2`.")
class ScopeAsPrefix(Table):
    def _under(self, scope: str | None) -> list[Member]:
        return [m for m in self.members.values() if m.scope.startswith(scope or "")]


@defect("halt-skips-subscopes", "H1", "A halt reaches its own scope, and none under it.")
class HaltSkipsSubscopes(Table):
    def halt(self, scope: str | None) -> Members:
        reached = tuple([m for m in self._under(scope) if scope in (None, m.scope)])
        self.members.update({m.id: m._replace(stopping=True) for m in reached if m.process is None})
        return reached


@defect("halt-skips-window", "H1", "A halt passes over a command whose call still waits for it.")
class HaltSkipsWindow(Table):
    def halt(self, scope: str | None) -> Members:
        return tuple([m for m in super().halt(scope) if m.claim != "window" or not m.process or m.spent])


@defect("halt-lingers", "H1", "A scope stays halted, so a command that comes later is killed too.")
class HaltLingers(Table):
    def __init__(self) -> None:
        super().__init__()
        self.halted: frozenset[str | None] = frozenset()

    def halt(self, scope: str | None) -> Members:
        self.halted |= {scope}
        return super().halt(scope)

    def enter(self, id: MemberId, owner: str, scope: str, what: str) -> None:
        super().enter(id, owner, scope, what)
        self.members[id] = self.members[id]._replace(stopping=any(covers(h, scope) for h in self.halted))


@defect("halt-counts-refusals", "H2", "A halt counts a command that the system refused to kill.")
class HaltCountsRefusals(Calls):
    def halt(self, scope: str | None, grace: PollBudget | None) -> Waits[int]:
        reached = self.guard.apply(self.table.halt, scope)
        yield from self.end(reached, grace)
        return sum([not member.spent for member in reached])


@defect("halt-stops-at-refusal", "H2", "One refused kill ends the walk, and the other commands live on.")
class HaltStopsAtRefusal(Calls):
    def end(self, members: Sequence[Member], grace: PollBudget | None) -> Waits[Refused]:
        if grace is not None:
            return (yield from super().end(members, grace))
        for member in members:
            if refused := self.kill([member]):
                return refused
        return {}


@defect("halt-drops-results", "H2", "A halt disowns what it kills, so the owner gets no result.")
class HaltDropsResults(Table):
    def halt(self, scope: str | None) -> Members:
        reached = super().halt(scope)
        self._disown([member for member in reached if member.claim == "run"])
        return reached


@defect("spawn-before-entry", "H3", "A command becomes a member only once its process exists.")
class SpawnBeforeEntry(Table):
    def __init__(self) -> None:
        super().__init__()
        self.arriving: dict[MemberId, tuple[str, str, str]] = {}

    def enter(self, id: MemberId, owner: str, scope: str, what: str) -> None:
        self.arriving[id] = owner, scope, what

    def attach(self, id: MemberId, process: Process, directory: str) -> tuple[Member, bool]:
        self._arrive(id)
        return super().attach(id, process, directory)

    def abandon(self, id: MemberId, process: Process | None, directory: str) -> Member | None:
        self._arrive(id)
        return super().abandon(id, process, directory)

    def _arrive(self, id: MemberId) -> None:
        if id in self.arriving:
            super().enter(id, *self.arriving.pop(id))
            self.members = dict(sorted(self.members.items()))


@defect("halt-mark-ignored", "H3", "A halt counts a starting command, which is then never killed.")
class HaltMarkIgnored(Table):
    def attach(self, id: MemberId, process: Process, directory: str) -> tuple[Member, bool]:
        self.members[id] = self.members[id]._replace(stopping=False)
        return super().attach(id, process, directory)


@defect("halt-waits-for-deaths", "H3", "A halt does not return until its commands have died.")
class HaltWaitsForDeaths(Calls):
    def end(self, members: Sequence[Member], grace: PollBudget | None) -> Waits[Refused]:
        refused = yield from super().end(members, grace)
        yield from self.await_deaths([m for m in members if m.process not in refused], REAPING)
        return refused


@defect("killed-command-waited-out", "H4", "A call whose command was killed waits until its window closes.")
class KilledCommandWaitedOut(Calls):
    def poll(
        self, member: Member, window: PollBudget, cursors: list[Cursor], taken: Taken, last: bool
    ) -> Settled | None:
        if not last and (exit := self.look(member)) and exit.ending == Signalled():
            return None
        return super().poll(member, window, cursors, taken, last)


@defect("forgets-survivors", "H6", "What a command leaves behind is forgotten once its result is taken.")
class ForgetsSurvivors(Table):
    def _take(self, member: Member, exit: Exit, taken: Taken) -> Member:
        return super()._take(member, exit._replace(survivors=False), taken)


@defect("grace-never-kills", "H8", "A command that ignores SIGTERM outlives its grace.")
class GraceNeverKills(Calls):
    def end(self, members: Sequence[Member], grace: PollBudget | None) -> Waits[Refused]:
        refused = self.kill(members, gently=grace is not None)
        if grace is not None:
            yield from self.await_deaths(members, grace)
        return refused


@defect("grace-never-asks", "H8", "A grace begins with SIGKILL, so nothing gets to clean up.")
class GraceNeverAsks(Calls):
    def kill(self, members: Iterable[Member], gently: bool = False) -> Refused:
        return super().kill(members)


@defect("grace-for-each", "H8", "Each command gets a whole grace, one after another.")
class GraceForEach(Calls):
    def await_deaths(self, members: Iterable[Member], budget: PollBudget) -> Waits[None]:
        for member in members:
            yield from super().await_deaths([member], budget)
