"""Numbers each distinct (task, footprint, tasks woken), so that a set of them is one integer."""

from backlog_sim.engine.registry import CHANGES, OBSERVES, WRITES, bits


class Accesses:
    def __init__(self) -> None:
        self.conflicts: list[int] = []
        """For each access, the set of other tasks' accesses with which it does not commute."""
        self.entries: list[tuple[int, frozenset[int]]] = []
        """The task and the footprint of each."""
        self._numbers: dict[tuple[int, frozenset[int], int], int] = {}
        self._by_task: dict[int, int] = {}
        self._by_woken: dict[int, int] = {}
        self._by_touch: dict[int, tuple[int, int]] = {}
        """The first access, and the set shifted down by it: most resources are in use for a short while."""

    def number(self, task: int, footprint: frozenset[int], woken: int) -> int:
        number = self._numbers.get((task, footprint, woken))
        if number is None:
            number = self._numbers[task, footprint, woken] = len(self.conflicts)
            self._enter(number, task, footprint, woken)
        return number

    def tasks_of(self, accesses: int) -> int:
        return sum([task for task, its in self._by_task.items() if its & accesses]) if accesses else 0

    def waking(self, tasks: int) -> int:
        accesses = 0
        for task in bits(tasks):
            accesses |= self._by_woken.get(task, 0)
        return accesses

    def _enter(self, number: int, task: int, footprint: frozenset[int], woken: int) -> None:
        access = 1 << number
        self.entries.append((task, footprint))
        self._by_task[task] = self._by_task.get(task, 0) | access
        for other in bits(woken):
            self._by_woken[other] = self._by_woken.get(other, 0) | access
        conflicts = 0
        for touch in {
            each & ~WRITES | how for each in footprint for how in (CHANGES, OBSERVES) if each & how
        }:
            first, accesses = self._by_touch.get(touch, (number, 0))
            self._by_touch[touch] = first, accesses | access >> first
            first, accesses = self._by_touch.get(touch ^ WRITES, (0, 0))  # changing against observing
            conflicts |= accesses << first
        conflicts &= ~self._by_task[task]
        self.conflicts.append(conflicts)
        for other in bits(conflicts):
            self.conflicts[other.bit_length() - 1] |= access
