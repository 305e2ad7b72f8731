"""Runs executions of one program, one after another."""

import gc
from collections.abc import Callable, Hashable
from typing import NamedTuple

from backlog_sim.engine.events import Event, Observer
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.interrupts import heed_interrupts
from backlog_sim.engine.registry import Registry
from backlog_sim.engine.scheduler import Chooser, Scheduler
from backlog_sim.engine.tasks import Abort

Program = Callable[[Scheduler], object]
"""Sets up the tasks of one execution."""

MEMO_LIMIT = 20_000
"""How many findings a search remembers. Past it they are forgotten, so that memory stays flat."""


class Execution(NamedTuple):
    log: list[Event]
    failure: Failure | None
    outcome: Hashable
    marks: list[Hashable]
    pruned: bool
    """It came to a state that the search had seen, and was abandoned there."""
    unfinished: tuple[str, ...] = ()
    """The actors that a failure cut short."""

    @property
    def choices(self) -> tuple[str, ...]:
        """Who ran at each point where more than one could."""
        return tuple([event.who for event in self.log if event.kind == "turn" and event.data])


class CollectorPaused:
    """A search that keeps it paused until it has dropped the scheduler has that freed at the first look."""

    __slots__ = ("_collecting",)

    def __enter__(self) -> None:
        self._collecting = gc.isenabled()
        gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._collecting:
            gc.enable()


class Executor:
    def __init__(self, program: Program, observe: Callable[[Registry], Observer] = lambda _: Observer()):
        self.program = program
        self.executions = 0
        self._observe = observe
        self.forget()

    def forget(self) -> None:
        self.registry = Registry()
        self.observer = self._observe(self.registry)

    def trim(self) -> None:
        """Only for searches that keep no fingerprints, footprints or bits between executions."""
        if len(self.observer.memo) > MEMO_LIMIT:
            self.forget()

    def thin(self) -> None:
        """For the other searches: forgets only what can be worked out again."""
        if len(self.observer.memo) > MEMO_LIMIT:
            self.observer.memo.clear()

    def run(self, chooser: Chooser) -> Execution:
        with CollectorPaused():
            return self.execute(chooser)[0]

    def execute(self, chooser: Chooser, tracking: bool = False) -> tuple[Execution, Scheduler]:
        heed_interrupts()
        self.executions += 1
        scheduler = Scheduler(self.registry, self.observer, chooser, tracking)
        collecting = gc.isenabled()
        gc.disable()  # a finalizer must not run at a moment that the collector picks
        try:
            self.program(scheduler)
            scheduler.run()
        except Abort:
            pass
        finally:
            if collecting:
                gc.enable()
        log, verdict = scheduler.log, scheduler.verdict
        if verdict.failure is None:
            return Execution(log, None, verdict.outcome, verdict.marks, verdict.pruned), scheduler
        unfinished = tuple([actor.name for actor in scheduler.actors if not actor.done])
        return Execution(log, verdict.failure, None, verdict.marks, False, unfinished), scheduler
