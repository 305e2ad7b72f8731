"""The search for programs with a scheduling point at every line, whose schedules are too many to exhaust.

A schedule is the plain one with some deviations. Each execution offers children: its own deviations, and one
more at a later choice. They are taken in two orders by turns:

- fewest preemptions first (Musuvathi and Qadeer, 2007), which gives the bound that a pass can claim;
- fewest deviations first (delay bounding: Emmi, Qadeer and Rakamarić, 2011), since orders that need no
  preemption can be countless, and most bugs need few deviations of any kind.

Such programs fill caches and keep other state, so a schedule may not repeat. That is counted, and no failure.
"""

from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

from backlog_sim.engine.executor import Execution, Executor
from backlog_sim.engine.registry import bits
from backlog_sim.engine.scheduler import Scheduler

FREE, PREEMPTION, MINOR_PREEMPTION = 1, 2, 3
"""What a deviation weighs in the second order."""
WARM_UPS = 4
"""The most runs of the plain schedule, until two in a row are alike."""


class _Parent(NamedTuple):
    deviations: tuple[tuple[int, int], ...]
    """The index of each choice, and the bit taken there."""
    situations: "array[int]"
    """A number for each choice from its last deviation on: see `BoundedSearch._situations`."""


class _Situation(NamedTuple):
    enabled: int
    others: tuple[int, int, int]
    """The tasks that could be run in place of the plain choice, by weight."""


_Child = tuple[tuple[tuple[int, int], ...], int]
"""Its deviations, and the tasks that could run at the last of them."""


class BoundedSearch:
    def __init__(self, executor: Executor, prefixes: Sequence[tuple[str, ...]] = ((),)) -> None:
        self.diverged = 0
        """How many schedules did not go as the execution that offered them."""
        self._executor = executor
        ids = executor.registry.task_ids
        self._roots = [tuple([(i, ids[name].bit) for i, name in enumerate(p)]) for p in reversed(prefixes)]
        self._queues: dict[tuple[int, int], deque[Iterator[_Child]]] = {}
        """By preemptions and weight."""
        self._left: dict[tuple[int, int], int] = {}
        self._numbers: dict[tuple[int, int, bool], int] = {}
        self._situations: list[_Situation] = []
        """Few are distinct, so a pending execution costs four bytes a choice."""

    @property
    def done(self) -> bool:
        return not (self._roots or self._left)

    @property
    def bound(self) -> int:
        """Every schedule with up to this many preemptions has run. It is -1 until those with none have."""
        return -1 if self._roots else min(self._left, default=(0, 0))[0] - 1

    def __iter__(self) -> Iterator[Execution]:
        while self._roots:
            root, before = self._roots[-1], None
            for attempt in range(1, WARM_UPS + 1):
                execution = self._execute(root, 0)
                if self._seen == before or not self._seen or attempt == WARM_UPS:
                    self.diverged += bool(self._seen) and self._seen != before
                    self._offer(self._roots.pop(), (0, 0))
                    yield execution
                    break
                before = self._seen
                yield execution
        for order in cycle((None, lambda cost: (cost[1], cost[0]))):
            if not self._left:
                return
            cost = min(self._left, key=order)
            queue = self._queues[cost]
            while (child := next(queue[0], None)) is None:
                queue.popleft()
            execution = self._execute(*child)
            self._left[cost] -= 1
            if not self._left[cost]:
                del self._left[cost], self._queues[cost]
            if self._followed:
                self._offer(child[0], cost)
            else:
                self.diverged += 1
            yield execution

    def _execute(self, deviations: tuple[tuple[int, int], ...], expected: int) -> Execution:
        turns, last = dict(deviations), deviations[-1][0] if deviations else -1
        seen = self._seen = array("I")
        numbers, index, self._followed = self._numbers, -1, not expected

        def choose(scheduler: Scheduler, enabled: int) -> int:
            nonlocal index
            index += 1
            plain = scheduler.plain_choice(enabled)
            if index <= last:
                if index == last:
                    self._followed = enabled == expected or not expected
                return turns.get(index, 0) & enabled or plain
            preempts = plain == scheduler.last
            key = enabled, plain if preempts else -plain, preempts and scheduler.actor.minor
            if (number := numbers.get(key)) is None:
                number = numbers[key] = len(self._situations)
                others, costly = enabled ^ plain, enabled if preempts else scheduler.costly
                weighed = (0, others & costly) if key[2] else (others & costly, 0)
                self._situations.append(_Situation(enabled, (others & ~costly, *weighed)))
            seen.append(number)
            return plain

        return self._executor.execute(choose)[0]

    def _offer(self, deviations: tuple[tuple[int, int], ...], cost: tuple[int, int]) -> None:
        parent, counts = _Parent(deviations, self._seen), [0, 0, 0]
        for number in dict.fromkeys(self._seen):
            times = self._seen.count(number)
            for kind, others in enumerate(self._situations[number].others):
                counts[kind] += times * others.bit_count()
        for weight, count in enumerate(counts, FREE):
            if count:
                key = cost[0] + (weight != FREE), cost[1] + weight
                self._queues.setdefault(key, deque()).append(self._children(parent, weight))
                self._left[key] = self._left.get(key, 0) + count

    def _children(self, parent: _Parent, weight: int) -> Iterator[_Child]:
        first = parent.deviations[-1][0] + 1 if parent.deviations else 0
        for index, number in enumerate(parent.situations, first):
            enabled, others = self._situations[number]
            for bit in bits(others[weight - FREE]):
                yield (*parent.deviations, (index, bit)), enabled
