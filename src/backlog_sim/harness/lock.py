"""A table's lock. Greenlets share one thread, so it knows its holder by actor."""

from backlog_sim.engine.registry import OBSERVES, WRITES
from backlog_sim.engine.tasks import Actor
from backlog_sim.harness.machine import Machine


class TableLock:
    """Holds commute, unless someone who can see the table reports that one `changed` all of it."""

    def __init__(self, machine: Machine, table: str) -> None:
        self._machine = machine
        self._scheduler = machine.scheduler
        self._table = table
        self._resource = ("lock", table)
        self._holder: Actor | None = None
        self._taken_at = 0
        self._waiters: list[Actor] = []

    def __enter__(self) -> None:
        scheduler = self._scheduler
        self._machine.enter("lock")
        actor = scheduler.actor
        if scheduler.state.tracking:
            scheduler.state.touch(self._resource, OBSERVES)
        while self._holder is not None:
            self._waiters.append(actor)
            scheduler.state.remember("blocked")
            scheduler.block(f"the table, which {self._holder.name} holds")
            scheduler.state.touch(self._resource, OBSERVES)
        self._holder, self._taken_at = actor, scheduler.steps
        self._machine.report("lock", "", self._table)
        actor.held.append(self._resource)

    def __exit__(self, kind: object = None, error: object = None, traceback: object = None, /) -> None:
        scheduler = self._scheduler
        if self._holder is None or scheduler.verdict.over:
            return
        self._holder.held.remove(self._resource)
        self._holder = None
        if scheduler.steps != self._taken_at:
            self.changed()
            for actor in self._waiters:
                scheduler.wake(actor)
            self._waiters = []

    def held_by_caller(self) -> bool:
        return self._holder is self._scheduler.actor and not self._scheduler.verdict.over

    def changed(self) -> None:
        self._scheduler.state.touch(self._resource, WRITES)
