"""Defects of the table's delegated runs."""

from backlog.names import MemberId
from backlog.table import Members, Table
from backlog.values import Standing
from backlog_sim.defects.defect import defect


@defect("id-reused", "A3", "The id of the newest delegated run is given out again once it has left.")
class IdReused(Table):
    def leave(self, id: MemberId) -> None:
        if id == self.minted and id in self.members and self.members[id].kind == "run":
            self.minted -= 1
        super().leave(id)


@defect("runs-not-listed", "D1", "`standing` lists commands, and no delegated run.")
class RunsNotListed(Table):
    def standing(self, scope: str | None) -> tuple[Standing, ...]:
        return tuple([member for member in super().standing(scope) if member.kind != "run"])


@defect("halt-does-not-mark", "D2", "A halt counts a delegated run, and does not mark it.")
class HaltDoesNotMark(Table):
    def halt(self, scope: str | None) -> Members:
        reached = super().halt(scope)
        self.members.update({member.id: member for member in reached if member.kind == "run"})
        return reached


@defect("stopping-told-once", "D2", "Asking `stopping` clears the mark.")
class StoppingToldOnce(Table):
    def stopping(self, id: MemberId) -> bool:
        if marked := super().stopping(id):
            self.members[id] = self.members[id]._replace(stopping=False)
        return marked


@defect("stopping-when-absent", "D2", "`stopping` is true for an id that is not in the table.")
class StoppingWhenAbsent(Table):
    def stopping(self, id: MemberId) -> bool:
        return id not in self.members or super().stopping(id)


@defect("halted-run-unlisted", "D3", "A delegated run is no longer listed once it is marked.")
class HaltedRunUnlisted(Table):
    def standing(self, scope: str | None) -> tuple[Standing, ...]:
        return tuple([member for member in super().standing(scope) if not self.stopping(member.id)])


@defect(
    "leave-removes-a-command", "D3", "`leave` takes a backgrounded command out of the table.", strict=True
)
class LeaveRemovesACommand(Table):
    def leave(self, id: MemberId) -> None:
        if id in self.members and self.members[id].claim == "run":
            self._remove(self.members[id])
        super().leave(id)
