"""Deals the pending branches of a reduced search out to shards. Any deal is sound: this one repeats little.

Shards do not know each other's states, so branches that lead to the same ones should stay together. Which
do is a guess. The order in which tasks write the most contended resource is the same on all equivalent
schedules, and tends to stay in the state for good, as ids do. So branches are grouped by its first writers.
"""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from math import perm

from backlog_sim.engine.accesses import Accesses
from backlog_sim.engine.graph import Node
from backlog_sim.engine.registry import WRITES, bits

Branch = tuple[Node, int]
GROUPS_PER_SHARD = 3


class Division:
    def __init__(self, accesses: Accesses, nodes: Iterable[Node], shards: int) -> None:
        """`nodes` are those of the first execution."""
        writers: dict[tuple[int, int], int] = {}
        """By the depth at which an instant begins, and the touch."""
        for node in nodes:
            if node.via.quiescent or node.via.source is None:
                for access in bits(node.future):
                    task, footprint = accesses.entries[access.bit_length() - 1]
                    for key in [(node.depth, touch) for touch in footprint if touch & WRITES == WRITES]:
                        writers[key] = writers.get(key, 0) | task
        key = min(writers, key=lambda key: (-writers[key].bit_count(), key), default=(0, 0))
        self._touch, most = key[1], writers.get(key, 0).bit_count()
        enough = (length for length in range(most) if perm(most, length) >= GROUPS_PER_SHARD * shards)
        self._length = next(enough, max(most - 1, 0))
        self._accesses = accesses
        self._shards = shards
        self._orders: dict[Node, tuple[int, ...]] = {}

    def ungrouped(self, branches: Sequence[Branch]) -> list[Branch]:
        """Those that part before their group is decided."""
        return [branch for branch in branches if len(self._order(branch[0])) < self._length]

    def owners(self, branches: Sequence[Branch], sizes: Mapping[int, float]) -> dict[Branch, int]:
        """Each branch's shard, from 1. `sizes` guesses a branch's executions from its depth."""
        orders = sorted({order for node, _ in branches if len(order := self._order(node)) == self._length})
        groups = {order: number % self._shards + 1 for number, order in enumerate(orders)}
        fullest = -(-len(groups) // self._shards)
        if 4 * len(groups) < 3 * fullest * self._shards:
            groups = {}  # too few to keep the shards busy
        owners = {branch: groups.get(self._order(branch[0]), 0) for branch in branches}
        loads = [(0.0, number + 1) for number in range(self._shards)]
        for branch in sorted(branches, key=lambda branch: -sizes[branch[0].depth]):
            if not owners[branch]:
                load, owners[branch] = loads[0]
                heapq.heapreplace(loads, (load + sizes[branch[0].depth], owners[branch]))
        return owners

    def _order(self, node: Node) -> tuple[int, ...]:
        unknown = []
        while node not in self._orders and node.via.source is not None:
            unknown.append(node)
            node = node.via.source
        order = self._orders.get(node, ())
        for node in reversed(unknown):
            task, footprint = self._accesses.entries[node.via.access]
            if len(order) < self._length and self._touch in footprint and task not in order:
                order = (*order, task)
            self._orders[node] = order
        return order
