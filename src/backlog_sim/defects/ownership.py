"""Defects of who gets a result, and how often."""

from collections.abc import Mapping

from backlog.names import MemberId
from backlog.seams import Exit
from backlog.table import Cursors, Member, Members, Table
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

    def collect(self, exits: Mapping[MemberId, Exit], cursors: Mapping[MemberId, Cursors]) -> Members:
        gone = [self.surveyed[id] for id in exits if id not in self.members]
        return tuple(sorted([*super().collect(exits, cursors), *gone]))
