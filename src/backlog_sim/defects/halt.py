"""Defects of halting."""

from backlog.names import MemberId
from backlog.seams import Process
from backlog.table import Member, Table
from backlog_sim.defects.defect import defect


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
