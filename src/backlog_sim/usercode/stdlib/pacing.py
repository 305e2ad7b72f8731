"""The constraint on schedules that lets time pass while work is pending, and that holds back busy loops."""

from collections.abc import Callable

from backlog_sim.engine.events import Event
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Actor, Task
from backlog_sim.simos.process import Process

LAG = "=lag"
"""The task whose step moves time to the next timer although others could run."""


class Pacing:
    __slots__ = (
        "_lag", "_lag_left_ms", "_scheduler", "_timers", "changes", "guests", "on_step", "parked",
        "stuck",
    )  # fmt: skip

    def __init__(self, scheduler: Scheduler, max_lag_ms: int, stuck: Callable[[], Failure]) -> None:
        self.parked: dict[Actor, tuple[Callable[[], object], bool]] = {}
        """Actors that wait for what no gate hears of: each with its condition, which is looked at before
        every step, and whether it also goes on when nothing else can run."""
        self.guests: dict[Actor, Process] = {}
        """The threads of simulated programs. A signal that stops or ends the process holds them."""
        self.changes = 0
        """Counts what a polling loop could notice in the simulated system."""
        self.on_step: list[Callable[[Task], None]] = []
        self.stuck = stuck
        self._scheduler = scheduler
        self._timers = scheduler.clock.timers
        self._lag_left_ms = max_lag_ms
        self._lag = scheduler.add_task(LAG, self._let_time_pass, costly=True).bit
        scheduler.constrain(self)

    def may_lag(self) -> bool:
        clock = self._scheduler.clock
        due_ms = clock.next_ms()
        return due_ms is not None and due_ms - clock.now_ms <= self._lag_left_ms

    def goes_on(self, bit: int) -> bool:
        """Passes a scheduling point of the running actor if that takes no hand-over, as most do.

        If not, the actor must come to the scheduler's own.
        """
        if self.parked or self.guests or (self._timers and self.may_lag()):
            return False
        return self._scheduler.ready == bit or (not self.on_step and self._scheduler.goes_on())

    def allow(self, ready: int) -> int:
        if not (self.parked or self.guests or self._timers):
            return ready
        held = (
            sum([actor.bit for actor, process in self.guests.items() if process.held]) if self.guests else 0
        )
        if self.parked:
            scheduler = self._scheduler
            for actor, (holds, _) in self.parked.items():
                if not ready & actor.bit and holds():
                    scheduler.wake(actor)
            if not scheduler.ready & ~held:
                for actor in [
                    actor
                    for actor, (_, when_idle) in self.parked.items()
                    if when_idle and not actor.bit & held
                ][:1]:
                    scheduler.wake(actor)
            ready = scheduler.ready
        ready &= ~held
        return ready | self._lag if ready and self.may_lag() else ready

    def stepped(self, task: Task) -> None:
        if task.step is not None:
            task.progress += 1
            self.changes += 1
        for action in self.on_step:
            action(task)

    def _let_time_pass(self) -> None:
        scheduler, clock = self._scheduler, self._scheduler.clock
        due_ms, before = clock.next_ms(), scheduler.ready
        assert due_ms is not None
        self._lag_left_ms -= due_ms - clock.now_ms
        scheduler.log.append(Event("time", "", "", due_ms))
        clock.move_to(due_ms)
        scheduler.favour(scheduler.ready & ~before)
