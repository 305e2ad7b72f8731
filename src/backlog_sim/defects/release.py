"""Defects of releasing a run, of poisoning and of closing."""

from backlog.calls import Calls
from backlog.errors import BacklogError
from backlog.names import MemberId
from backlog.seams import Process
from backlog.table import Cursors, Member, Members, Table, Taken
from backlog.values import Finished
from backlog_sim.defects.defect import defect

Released = tuple[Members, tuple[str, ...]]


@defect("hand-over-undoes-release", "O1", "A window that closes gives a released command back to its run.")
class HandOverUndoesRelease(Table):
    def __init__(self) -> None:
        super().__init__()
        self.starters: dict[MemberId, str] = {}

    def enter(self, id: MemberId, owner: str, scope: str, what: str) -> None:
        self.starters[id] = owner
        super().enter(id, owner, scope, what)

    def hand_over(self, id: MemberId, cursors: Cursors | None) -> bool:
        member = self.members.get(id)
        if member is not None and member.owner is None:
            self._unindex(member)
            self.claimed.setdefault(self.starters[id], set()).add(id)
            self.members[id] = member._replace(owner=self.starters[id], claim="window")
        return super().hand_over(id, cursors)


@defect("release-does-not-kill", "R1", "A release disowns its commands and leaves them running.")
class ReleaseDoesNotKill(Calls):
    def release(self, owner: str) -> int:
        members, kept = self.guard.apply(self.table.release, owner, even_poisoned=True)
        for directory in kept:
            self.remove(directory)
        return sum([not member.spent for member in members])


@defect("release-only-kills", "R1", "A release kills, and the run can still harvest the output.")
class ReleaseOnlyKills(Table):
    def release(self, owner: str) -> Released:
        backgrounded = [m for m in self._of(owner) if m.claim == "run"]
        others = self._disown([m for m in self._of(owner) if m.claim != "run"])
        return tuple(sorted([*backgrounded, *others])), self.kept.pop(owner, ())


@defect("release-skips-window", "R2", "A release passes over commands that are starting or in their window.")
class ReleaseSkipsWindow(Table):
    def release(self, owner: str) -> Released:
        backgrounded = [m for m in self._of(owner) if m.claim == "run" or m.spent]
        return self._disown(backgrounded), self.kept.pop(owner, ())


@defect("release-needs-a-sound-table", "R3", "A release of a poisoned table does nothing.")
class ReleaseNeedsASoundTable(Calls):
    def release(self, owner: str) -> int:
        self.guard.apply(lambda: None)
        return super().release(owner)


@defect("harvest-swallows-poison", "R3", "A harvest of a poisoned table finds nothing, and does not raise.")
class HarvestSwallowsPoison(Calls):
    def harvest(self, owner: str, skip: MemberId | None, taken: Taken) -> list[Finished]:
        try:
            return super().harvest(owner, skip, taken)
        except BacklogError:
            return []


@defect("close-misses-a-start", "R5", "A command that is starting as the table closes is never cleaned up.")
class CloseMissesAStart(Table):
    def attach(self, id: MemberId, process: Process, directory: str) -> tuple[Member, bool]:
        return super().attach(id, process, directory)[0], False


@defect("close-leaves-kept-output", "R5", "A close leaves the files that hold the whole of a cut result.")
class CloseLeavesKeptOutput(Table):
    def close(self) -> Released:
        return super().close()[0], ()


@defect("enrol-after-close", "R5", "A closed table still enrols a delegated run.")
class EnrolAfterClose(Table):
    def enrol(self, scope: str, what: str) -> MemberId | None:
        id = self.mint()
        self.members[id] = Member(id, "run", scope, what)
        return id
