"""Sleep sets (Godefroid, 1996) for the search that is bounded by preemptions.

A task that is preempted falls asleep, and stays so while its next step commutes with all that the others do.
To resume it meanwhile is no new schedule: the same comes of letting it take that step first, and preempting
it afterwards. That twin has no more preemptions, and makes the plain choice where the two part. So of all
schedules that differ only so, the first of the cheapest is never left out, and each bound stays true.

A task that was passed over at no cost does not sleep, since its twin would need a preemption more. And only
that of a schedule's last deviation does: earlier ones have nearly always woken by then.
"""

from collections.abc import Callable
from typing import Protocol
from weakref import ref

from backlog_sim.engine.tasks import Task


class NextStep(Protocol):
    """What a task would do if it were chosen. The task keeps this alive until it is."""

    def may_commute(self, other: Task) -> bool:
        """Asked before the other task's step."""

    def has_commuted(self) -> bool:
        """Asked after it."""


Foresee = Callable[[Task], NextStep | None]
"""None if it cannot be told."""


class Sleeper:
    __slots__ = ("_step", "bit")

    def __init__(self, task: Task, step: NextStep) -> None:
        self.bit = task.bit
        self._step = ref(step)
        """A strong reference would keep the program's objects alive for longer."""

    def may_sleep_through(self, task: Task) -> bool:
        return (step := self._step()) is not None and step.may_commute(task)

    def has_slept_through(self) -> bool:
        return (step := self._step()) is not None and step.has_commuted()


def put_to_sleep(foresee: Foresee, preempted: Task, by: Task) -> Sleeper | None:
    step = foresee(preempted)
    return Sleeper(preempted, step) if step is not None and step.may_commute(by) else None
