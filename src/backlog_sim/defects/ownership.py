"""Defects of who gets a result, and how often."""

from collections.abc import Iterable, Mapping

from backlog.calls import Calls
from backlog.names import MemberId
from backlog.seams import Exit
from backlog.table import Cursors, Member, Members, Table, Taken
from backlog.values import Output, PollBudget, Verdict
from backlog.waits import Waits
from backlog_sim.defects.defect import defect


@defect("harvest-by-scope", "O2", "A harvest takes the results of every run in the caller's scope.")
class HarvestByScope(Table):
    def __init__(self) -> None:
        super().__init__()
        self.rooms: dict[str, str] = {}

    def enter(self, id: MemberId, owner: str, scope: str, what: str) -> None:
        self.rooms[owner] = scope
        super().enter(id, owner, scope, what)

    def survey(self, owner: str, skip: MemberId | None, lend_cursors: bool) -> Members:
        room = [m for m in self.members.values() if m.scope == self.rooms.get(owner) and m.claim == "run"]
        others = [m._replace(cursors=None) for m in room if m.owner != owner]
        return tuple(sorted([*super().survey(owner, skip, lend_cursors), *others]))


@defect("harvest-in-window", "O4", "A harvest takes a command whose own call still waits for it.")
class HarvestInWindow(Table):
    def survey(self, owner: str, skip: MemberId | None, lend_cursors: bool) -> Members:
        waited_on = [m for m in self._of(owner) if m.claim == "window" and m.process and not m.spent]
        return tuple(sorted([*super().survey(owner, skip, lend_cursors), *waited_on]))


@defect("double-delivery", "O3", "A harvest delivers what it saw end, though a racing one took it first.")
class DoubleDelivery(Table):
    def __init__(self) -> None:
        super().__init__()
        self.surveyed: dict[MemberId, Member] = {}

    def survey(self, owner: str, skip: MemberId | None, lend_cursors: bool) -> Members:
        found = super().survey(owner, skip, lend_cursors)
        self.surveyed.update({m.id: m for m in found})
        return found

    def collect(
        self, exits: Mapping[MemberId, Exit], cursors: Mapping[MemberId, Cursors], taken: Taken
    ) -> Members:
        gone = [self.surveyed[id] for id in exits if id not in self.members]
        return tuple(sorted([*super().collect(exits, cursors, taken), *gone]))


@defect("released-never-removed", "O4", "No harvest removes a released command that has ended.")
class ReleasedNeverRemoved(Table):
    def survey(self, owner: str, skip: MemberId | None, lend_cursors: bool) -> Members:
        return tuple([m for m in super().survey(owner, skip, lend_cursors) if m.claim != "nobody"])


@defect("failed-call-drops-results", "O5", "What a call has taken is gone if the call then fails.")
class FailedCallDropsResults(Calls):
    def put_back(self, *takens: Taken) -> None:
        for taken in takens:
            while taken:
                self.discard(taken.popitem()[1])


@defect(
    "put-back-undoes-release", "O5", "A failed call gives results back to a run that was released meanwhile."
)
class PutBackUndoesRelease(Table):
    def put_back(self, takens: Iterable[Taken]) -> Members:
        self.released.clear()
        return super().put_back(takens)


@defect("any-owner-reaches", "C1", "`stop`, `wait` and `peek` act on another run's command.")
class AnyOwnerReaches(Table):
    def find(self, owner: str, id: MemberId, lend_cursors: bool = False) -> Member | None:
        member = self.members.get(id)
        return super().find((member and member.owner) or owner, id, lend_cursors)


@defect("stop-halts-the-scope", "C2", "Stopping one command kills all that share its scope.")
class StopHaltsTheScope(Calls):
    def stop(self, owner: str, id: MemberId, grace: PollBudget | None) -> Waits[bool]:
        member = self.find("stop", owner, id)
        refused = yield from self.end(self.guard.apply(self.table.halt, member.scope), grace)
        return member.process not in refused


@defect("interrupted-wait-kills", "C3", "Ctrl-C in a further wait takes the command down.")
class InterruptedWaitKills(Calls):
    def wait(self, owner: str, id: MemberId, window: PollBudget, taken: Taken) -> Waits[Verdict]:
        member = self.find("wait for", owner, id)
        try:
            return (yield from super().wait(owner, id, window, taken))
        except GeneratorExit:
            self.kill([member])
            raise


@defect("peek-consumes", "C4", "A peek at a command that has ended takes its result.")
class PeekConsumes(Calls):
    def peek(self, owner: str, id: MemberId, start: tuple[int, int] = (0, 0)) -> Output:
        output = super().peek(owner, id, start)
        if exit := self.look(self.find("peek at", owner, id)):
            taken: Taken = {}
            self.results(self.guard.apply(self.table.collect, {id: exit}, {}, taken), {id: exit}, taken)
        return output
