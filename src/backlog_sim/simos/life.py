"""What every simulated process has, in a scenario or under unmodified code: its two tasks."""

from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Task


class Life:
    """The task `!name` takes the process's own steps. The landing of a signal is a step of `!name!kill`, so
    the search also tries what can happen between the sending and the landing."""

    def __init__(self, scheduler: Scheduler, name: str) -> None:
        self.scheduler = scheduler
        self.name = name
        self.task = scheduler.add_task(f"!{name}", self.step)
        self._landing: Task | None = None

    def step(self) -> None:
        raise NotImplementedError

    def land(self) -> None:
        raise NotImplementedError

    def _start_landing(self) -> None:
        self._landing = self._landing or self.scheduler.add_task(f"!{self.name}!kill", self.land)
        self.scheduler.wake(self._landing)

    def _end_landing(self) -> None:
        if self._landing is not None:
            self.scheduler.suspend(self._landing)

    def _end_tasks(self) -> None:
        self.scheduler.suspend(self.task)
        self._end_landing()
