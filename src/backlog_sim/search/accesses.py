"""Numbers each distinct (task, footprint, tasks woken), so that a set of them is one integer."""

from backlog_sim.registry import bits


class Accesses:
    def __init__(self) -> None:
        self.conflicts: list[int] = []
        """For each access, the set of other tasks' accesses with which it does not commute."""
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._by_task: dict[int, int] = {}
        self._by_woken: dict[int, int] = {}
        self._by_bit: dict[int, int] = {}
        """By position in a footprint."""

    def number(self, task: int, footprint: int, woken: int) -> int:
        number = self._numbers.get((task, footprint, woken))
        if number is None:
            number = self._numbers[task, footprint, woken] = len(self.conflicts)
            self._enter(1 << number, task, footprint, woken)
        return number

    def tasks_of(self, accesses: int) -> int:
        return sum([task for task, its in self._by_task.items() if its & accesses]) if accesses else 0

    def waking(self, tasks: int) -> int:
        accesses = 0
        for task in bits(tasks):
            accesses |= self._by_woken.get(task, 0)
        return accesses

    def _enter(self, access: int, task: int, footprint: int, woken: int) -> None:
        self._by_task[task] = self._by_task.get(task, 0) | access
        for other in bits(woken):
            self._by_woken[other] = self._by_woken.get(other, 0) | access
        conflicts = 0
        for position in [bit.bit_length() - 1 for bit in bits(footprint)]:
            self._by_bit[position] = self._by_bit.get(position, 0) | access
            conflicts |= self._by_bit.get(position ^ 1, 0)  # changing against observing, and the reverse
        conflicts &= ~self._by_task[task]
        self.conflicts.append(conflicts)
        for other in bits(conflicts):
            self.conflicts[other.bit_length() - 1] |= access
