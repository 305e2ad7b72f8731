"""Sleep sets (Godefroid, 1996) for the search that is bounded by preemptions.

A task that is preempted falls asleep, and stays so while its next step commutes with all that the others do.
To resume it meanwhile is no new schedule: the same comes of letting it take that step first, and preempting
it afterwards. That twin has no more preemptions, and makes the plain choice where the two part. So of all
schedules that differ only so, the first of the cheapest is never left out, and each bound stays true.

A task that was passed over at no cost does not sleep, since its twin would need a preemption more.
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


class SleepSet:
    __slots__ = ("_foresee", "steps")

    def __init__(self, foresee: Foresee) -> None:
        self.steps: dict[int, ref[NextStep]] = {}
        """By the bit of each task. A strong reference would keep the program's objects alive for longer."""
        self._foresee = foresee

    def asleep(self) -> int:
        """Ask it at each choice of a task, before the other two."""
        for bit, reference in list(self.steps.items()):
            if (step := reference()) is None or not step.has_commuted():
                del self.steps[bit]
        return sum(self.steps)

    def preempt(self, task: Task) -> None:
        if (step := self._foresee(task)) is not None:
            self.steps[task.bit] = ref(step)

    def run(self, task: Task) -> None:
        for bit, reference in list(self.steps.items()):
            if bit == task.bit or (step := reference()) is None or not step.may_commute(task):
                del self.steps[bit]
