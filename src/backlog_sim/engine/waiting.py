"""Waiting for a condition. A task can be chosen only while it could go on, so blocking costs no step."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Task


class Wait(NamedTuple):
    holds: Callable[[], object]
    what: str | Callable[[], str]
    """Completes "waits for", in the report of a deadlock."""
    timeout_ms: int | None = None


class Gate:
    """The tasks that wait for one thing to change. Whoever changes it calls `changed`."""

    __slots__ = ("_scheduler", "_waiting")

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._waiting: dict[Task, tuple[Callable[[], object], int]] = {}

    def wait(self, wait: Wait) -> bool:
        """A scheduling point of the running actor. False if the time ran out."""
        scheduler = self._scheduler
        actor = scheduler.actor
        if self.add(actor, wait):
            scheduler.point()
        else:
            scheduler.block(wait.what)
        self.remove(actor)
        return bool(wait.holds())

    def add(self, task: Task, wait: Wait) -> bool:
        """The task is now ready while the condition holds, or once the time is up. Returns whether it is."""
        scheduler, (holds, task.waits_for, timeout_ms) = self._scheduler, wait
        if timeout_ms != 0:
            timer = scheduler.clock.after(timeout_ms, partial(self._expire, task)) if timeout_ms else 0
            self._waiting[task] = holds, timer
        ready = timeout_ms == 0 or bool(holds())
        (scheduler.wake if ready else scheduler.suspend)(task)
        return ready

    def remove(self, task: Task) -> None:
        if timer := self._waiting.pop(task, (None, 0))[1]:
            self._scheduler.clock.cancel(timer)

    def changed(self) -> None:
        scheduler = self._scheduler
        for task, (holds, _) in self._waiting.items():
            if holds():
                scheduler.wake(task)
            else:
                scheduler.suspend(task)

    def _expire(self, task: Task) -> None:
        del self._waiting[task]
        self._scheduler.wake(task)
