"""The search for programs with a scheduling point at every line, whose schedules are too many to exhaust.

A schedule is the plain one with some deviations. Each execution offers children: its own deviations, and one
more at a later choice. They are taken in two orders by turns:

- fewest preemptions first (Musuvathi and Qadeer, 2007), which gives the bound that a pass can claim;
- lightest deviations first (as delay bounding: Emmi, Qadeer and Rakamarić, 2011), since orders that need no
  preemption can be countless, and most bugs need few deviations of any kind.

A deviation is heavier at a site where a switch is unlikely to matter, and where an earlier one in the same
execution switches between the same two sites, as in a later round of a loop or to a second worker. Weights
only order the search, and leave nothing out. What `sleep` leaves out has a twin that is run.

Such programs fill caches and keep other state, so a schedule may not repeat. That is counted, and no failure.
"""

from array import array
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backlog_sim.engine.executor import Execution, Executor
from backlog_sim.engine.registry import bits
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.sleep import Foresee, Sleeper, put_to_sleep

FREE_WEIGHT, COSTLY_WEIGHT, REPEAT_WEIGHT = 1, 2, 3
"""Of a deviation that preempts nothing, of a step of a costly task, and added for a repeat."""
WARM_UPS = 4
"""The most runs of the plain schedule, until two in a row are alike."""

Cost = tuple[int, int]
"""Preemptions, and weight."""
Turns = tuple[tuple[int, int], ...]
"""For each deviation: the index of its choice, and the bit taken there."""


class _Situation(NamedTuple):
    """A choice, as far as the search can tell it from another."""

    enabled: int
    others: tuple[tuple[int, Cost, Cost, int], ...]
    """Each task but the plain choice: its bit, its cost at first and as a repeat, and the sites' number."""


class BoundedSearch:
    def __init__(
        self, executor: Executor, foresee: Foresee, prefixes: Sequence[tuple[str, ...]] = ((),)
    ) -> None:
        self.diverged = 0
        """How many schedules did not go as the execution that offered them."""
        self.by_preemptions = False
        """Set it to go on in the first order alone."""
        self._lightest_next = False
        self._executor = executor
        self._foresee = foresee
        self._fixed = max(map(len, prefixes), default=0)
        """No task falls asleep at these first choices, as the twin schedule might be another shard's."""
        ids = executor.registry.task_ids
        self._roots = [tuple([(i, ids[name].bit) for i, name in enumerate(p)]) for p in reversed(prefixes)]
        self._queues: dict[Cost, deque[tuple[Turns, array[int], Cost]]] = {}
        """The executions with children of that cost: each with its situations, and what such a child adds."""
        self._open: dict[Cost, Iterator[tuple[Turns, int]]] = {}
        """The children of the first in each queue."""
        self._left: dict[Cost, int] = {}
        self._numbers: defaultdict[object, dict[object, int]] = defaultdict(dict)
        """Of situations: by the other tasks and their sites, then by the plain choice's site and weight."""
        self._pairs: dict[object, int] = {}
        self._situations: list[_Situation] = []
        """Few are distinct, so a pending execution costs four bytes a choice."""

    @property
    def done(self) -> bool:
        return not (self._roots or self._left)

    @property
    def bound(self) -> int:
        """Every schedule with up to this many preemptions has run. It is -1 until those with none have."""
        return -1 if self._roots else min(self._left, default=(1 << 30, 0))[0] - 1

    def pending(self, most_preemptions: int) -> int:
        """How many schedules with up to that many are known and have not run."""
        return sum([count for cost, count in self._left.items() if cost[0] <= most_preemptions])

    def __iter__(self) -> Iterator[Execution]:
        while self._roots:
            before = None
            for attempt in range(1, WARM_UPS + 1):
                execution = self._execute(self._roots[-1], 0)
                seen = [self._situations[number].enabled for number in self._seen]
                if seen == before or not seen or attempt == WARM_UPS:
                    self.diverged += bool(seen) and seen != before
                    self._offer(self._roots.pop(), (0, 0))
                    yield execution
                    break
                before = seen
                yield execution
        while self._left:
            self._lightest_next = not (self._lightest_next or self.by_preemptions)
            cost = min(self._left, key=(lambda cost: cost[::-1]) if self._lightest_next else None)
            while (child := next(self._open.get(cost, iter(())), None)) is None:
                self._open[cost] = self._children(*self._queues[cost].popleft())
            execution = self._execute(*child)
            self._left[cost] -= 1
            if not self._left[cost]:
                del self._left[cost], self._queues[cost], self._open[cost]
            if self._followed:
                self._offer(child[0], cost)
            else:
                self.diverged += 1
            yield execution

    def _execute(self, deviations: Turns, expected: int) -> Execution:
        """`expected` are the tasks that could run at its last deviation."""
        turns, last = dict(deviations), deviations[-1][0] if deviations else -1
        seen = self._seen = array("I")
        index, self._followed = -1, not expected
        running = running_among = 0
        numbers: dict[object, int] = {}
        """For as long as one task goes on among the same others, none of those moves."""

        sleeper: Sleeper | None = None
        redundant = False

        def choose(scheduler: Scheduler, enabled: int) -> int:
            nonlocal index, sleeper, redundant, running, running_among, numbers
            index += 1
            if index <= last or redundant:
                bit = turns.get(index, 0) & enabled or scheduler.plain_choice(enabled)
                if index == last:
                    self._followed = enabled == expected or not expected
                    if enabled & scheduler.last & ~bit and index >= self._fixed:
                        tasks = scheduler.tasks
                        sleeper = put_to_sleep(self._foresee, tasks[scheduler.last], tasks[bit])
                return bit
            asleep = 0
            if sleeper is not None and not scheduler.picking:
                asleep = sleeper.bit if sleeper.has_slept_through() else 0
                sleeper = sleeper if asleep else None
            if enabled == running_among and scheduler.last == running:
                plain, task = running, scheduler.tasks[running]
                key = task.site, task.weight, asleep
            else:
                plain, tasks = scheduler.plain_choice(enabled), scheduler.tasks
                sites = [task.site for bit, task in tasks.items() if bit & enabled & ~plain]
                numbers = self._numbers[enabled, plain, *sites]
                if plain in tasks:
                    running, running_among, task = plain, enabled, tasks[plain]
                    key = task.site, task.weight if plain == scheduler.last else 0, asleep
                else:
                    key = None, 0, asleep
            if (number := numbers.get(key)) is None:
                number = numbers[key] = len(self._situations)
                self._situations.append(self._situation(scheduler, enabled, plain, *key[1:]))
            seen.append(number)
            if asleep and sleeper is not None:
                redundant = plain == asleep  # all that follows has a twin, so it offers nothing
                sleeper = None if redundant or not sleeper.may_sleep_through(task) else sleeper
            return plain

        return self._executor.execute(choose)[0]

    def _situation(
        self, scheduler: Scheduler, enabled: int, plain: int, weight: int, asleep: int
    ) -> _Situation:
        others = []
        for bit in bits(enabled & ~plain & ~asleep):
            cost = (
                (1, COSTLY_WEIGHT) if bit & scheduler.costly else (1, weight) if weight else (0, FREE_WEIGHT)
            )
            sites = [getattr(scheduler.tasks.get(each), "site", None) or each for each in (plain, bit)]
            pair = self._pairs.setdefault((*sites, cost[0]), len(self._pairs))
            others.append((bit, cost, (cost[0], cost[1] + REPEAT_WEIGHT), pair))
        return _Situation(enabled, tuple(others))

    def _offer(self, deviations: Turns, cost: Cost) -> None:
        counts: dict[Cost, int] = {}
        for added in self._costs(self._seen):
            counts[added] = counts.get(added, 0) + 1
        for added, count in counts.items():
            key = cost[0] + added[0], cost[1] + added[1]
            self._queues.setdefault(key, deque()).append((deviations, self._seen, added))
            self._left[key] = self._left.get(key, 0) + count

    def _costs(self, situations: "array[int]") -> list[Cost]:
        """Of each deviation that an execution offers, in order."""
        pairs, costs, known = set(), [], self._situations
        for number in situations:
            for _, cost, repeat_cost, pair in known[number].others:
                if pair in pairs:
                    costs.append(repeat_cost)
                else:
                    costs.append(cost)
                    pairs.add(pair)
        return costs

    def _children(
        self, deviations: Turns, situations: "array[int]", added: Cost
    ) -> Iterator[tuple[Turns, int]]:
        first = deviations[-1][0] + 1 if deviations else 0
        costs = iter(self._costs(situations))
        for index, number in enumerate(situations, first):
            enabled, others = self._situations[number]
            for other in others:
                if next(costs) == added:
                    yield (*deviations, (index, other[0])), enabled
