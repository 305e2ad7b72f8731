"""Every schedule, with no reduction, fewest preemptions first. It assumes nothing about what actors share.

This is iterative context bounding (Musuvathi and Qadeer, 2007).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backlog_sim.engine.events import Event
from backlog_sim.engine.executor import Execution, Executor
from backlog_sim.engine.failure import Failed
from backlog_sim.engine.replay import diverged, divergence
from backlog_sim.engine.scheduler import Scheduler

Prefix = tuple[str, ...]


class Branch(NamedTuple):
    """An untried choice, with the execution that came past it."""

    bits: list[int]
    log: list[Event]
    depth: int
    log_length: int
    enabled: int
    bit: int


class TreeSearch:
    def __init__(
        self,
        executor: Executor,
        prefixes: Sequence[Prefix] = ((),),
        most_preemptions: int | None = None,
        *,
        count_all: bool = False,
    ) -> None:
        """With `count_all`, running any task but the plain choice counts as a preemption."""
        self._count_all = count_all
        self._executor = executor
        self._most = most_preemptions
        self._by_cost: list[list[Branch]] = [[], []]
        for prefix in reversed(prefixes):
            bits = [executor.registry.task_ids[name].bit for name in prefix]
            self._by_cost[0].append(Branch(bits, [], len(bits), 0, 0, 0))
        self._cost = 0
        self.cut = False
        """Whether the bound has left a choice out."""

    @property
    def done(self) -> bool:
        return not any(self._by_cost)

    @property
    def preemptions(self) -> int:
        """Of the latest execution."""
        return self._cost

    @property
    def left(self) -> int:
        """The least that the executions to come can be."""
        return sum(map(len, self._by_cost))

    def __iter__(self) -> Iterator[Execution]:
        while not self.done:
            while not self._by_cost[self._cost]:
                self._cost += 1
                self._by_cost.append([])
            branch = self._branch = self._by_cost[self._cost].pop()
            self._bits = branch.bits[: branch.depth]
            self._depth = 0
            execution = self._executor.run(self._choose)
            if self._depth < branch.depth + bool(branch.bit) and execution.failure is None:
                failure = divergence(self._executor, branch.log[: branch.log_length + 1], execution.log)
                execution = execution._replace(failure=failure or diverged("its end"))
            yield execution

    def _choose(self, scheduler: Scheduler, enabled: int) -> int:
        depth, branch = self._depth, self._branch
        self._depth = depth + 1
        if depth < branch.depth:
            bit = self._bits[depth]
            if not bit & enabled:
                raise self._diverged(scheduler)
            return bit
        if depth == branch.depth and branch.bit:
            if enabled != branch.enabled or scheduler.log != branch.log[: branch.log_length]:
                raise self._diverged(scheduler)
            bit = branch.bit
        else:
            bit = scheduler.plain_choice(enabled)
            cost = self._cost + (bit == scheduler.last or (self._count_all and not scheduler.picking))
            others = enabled ^ bit
            if self._most is not None and cost > self._most:
                others, self.cut = 0, True
            while others:
                other = others & -others
                others ^= other
                self._by_cost[cost].append(
                    Branch(self._bits, scheduler.log, depth, len(scheduler.log), enabled, other)
                )
        self._bits.append(bit)
        return bit

    def _diverged(self, scheduler: Scheduler) -> Failed:
        before = self._branch.log[: min(self._branch.log_length, len(scheduler.log) + 1)]
        failure = divergence(self._executor, before, scheduler.log) if before else None
        return Failed(failure or diverged(f"event {len(scheduler.log)}", "other tasks could run than before"))
