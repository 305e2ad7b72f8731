"""Runs executions of one program, one after another."""

import gc
import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.interrupts import heed_interrupts
from backlog_sim.engine.registry import Registry
from backlog_sim.engine.scheduler import Chooser, Scheduler
from backlog_sim.engine.tasks import Abort
from backlog_sim.spec.check.monitor import Monitor
from backlog_sim.spec.events import Event, Profile

Program = Callable[[Scheduler], object]
"""Sets up the actors of one execution."""

MEMO_LIMIT = 20_000
"""How many findings a sample remembers. Past it they are forgotten, so that memory stays flat."""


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


class Executor:
    def __init__(self, program: Program, profile: Profile = "strict", with_model: bool = True) -> None:
        self.program = program
        self.profile = profile
        self.with_model = with_model
        self.executions = 0
        self._forget()

    def _forget(self) -> None:
        self.registry = Registry()
        self._monitor = Monitor(self.registry, self.profile, self.with_model)

    def trim(self) -> None:
        """Only for searches that keep no fingerprints, footprints or bits between executions."""
        if len(self._monitor.memo) > MEMO_LIMIT:
            self._forget()

    def execute(self, chooser: Chooser, tracking: bool = False) -> tuple[Execution, Scheduler]:
        heed_interrupts()
        self.executions += 1
        scheduler = Scheduler(self.registry, self._monitor, chooser, tracking)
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
        failure = scheduler.failure
        if failure is None:
            return Execution(
                scheduler.log, None, scheduler.outcome, scheduler.marks, scheduler.pruned
            ), scheduler
        if failure.place is None and failure.rule:
            failure = replace(failure, place=_place(scheduler))
        unfinished = tuple([actor.name for actor in scheduler.actors if not actor.done])
        return Execution(scheduler.log, failure, None, scheduler.marks, False, unfinished), scheduler


def _place(scheduler: Scheduler) -> tuple[int, int] | None:
    """The step of the actor whose event broke a rule."""
    who = scheduler.log[-1].who.rstrip("+")
    return next((actor.place for actor in scheduler.actors if actor.name == who), None)


@contextmanager
def quiet() -> Iterator[None]:
    """The table logs each injected refusal, on each of thousands of executions."""
    log = logging.getLogger("backlog")
    was, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was
