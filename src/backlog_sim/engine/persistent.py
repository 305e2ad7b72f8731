"""Which tasks the reduced search must run from a state, and which may sleep. `reduction.py` says why."""

import heapq
from collections.abc import Iterable, Iterator

from backlog_sim.engine.accesses import Accesses
from backlog_sim.engine.graph import NOBODY, Asleep, Edge, Move, Node


class Rules:
    def __init__(self, bounded: bool) -> None:
        self.accesses = Accesses()
        self._bounded = bounded
        self._futures: dict[int, int] = {}
        self._sleepers: dict[tuple[tuple[int, Move], ...], Asleep] = {(): NOBODY}
        """Few of these and of the futures are distinct, so states share them."""

    def move(self, edge: Edge) -> Move:
        accesses, disabled, source = [edge.access], edge.disabled, edge.source
        if self._bounded and source is not None and edge.bit != source.last:
            while (node := edge.target) and node.last == edge.bit and node.enabled & edge.bit:
                if edge.quiescent or not node.edges:
                    break
                edge = node.edges[0]
                accesses.append(edge.access)
                disabled |= edge.disabled
        return Move(tuple(accesses), disabled)

    def asleep_beyond(self, node: Node, bit: int) -> Asleep:
        """Before the step of `bit` has woken any. A woken task counts as the first that was tried."""
        if not node.edges or bit & node.woken:
            return node.asleep
        return {**node.asleep, **{edge.bit: self.move(edge) for edge in node.edges if edge.access >= 0}}

    def still_asleep(self, asleep: Asleep, task: int, access: int, enabled: int) -> Asleep:
        conflicts = self.accesses.conflicts[access]
        left = tuple(
            [
                (bit, move)
                for bit, move in asleep.items()
                if bit & enabled
                and not move.disabled & task
                and not any(conflicts >> a & 1 for a in move.accesses)
            ]
        )
        return self._sleepers.get(left) or self._sleepers.setdefault(left, dict(left))

    def pass_back(self, edges: Iterable[Edge]) -> Iterator[Node]:
        """Takes the edges' futures to their sources, and on to every state before those. Yields each."""
        due = {edge.source: None for edge in edges if edge.source is not None}
        # The deepest first, or each branch of a long execution would be passed back to the start by itself.
        order = [(-node.depth, number, node) for number, node in enumerate(due)]
        number = len(order)
        heapq.heapify(order)
        while order:
            node = heapq.heappop(order)[2]
            del due[node]
            future = node.future
            for edge in node.edges:
                if edge.access >= 0:
                    if edge.target is not None and not edge.quiescent:
                        both = edge.future | edge.target.future
                        edge.future = self._futures.setdefault(both, both)
                    future |= edge.future | 1 << edge.access
            if future != node.future:
                node.future = self._futures.setdefault(future, future)
                for parent in node.parents:
                    source = parent.source
                    if source and not parent.quiescent and source not in due and future & ~parent.future:
                        due[source] = None
                        number += 1
                        heapq.heappush(order, (-source.depth, number, source))
            yield node

    def rivals(self, node: Node) -> int:
        """The tasks that the persistent set must hold, by what is known of the future."""
        accesses, conflicts = self.accesses, self.accesses.conflicts
        racing = tasks = 0
        for edge in node.edges:
            if edge.access >= 0:
                steps, disabled = self.move(edge) if self._bounded else ((edge.access,), edge.disabled)
                tasks |= disabled
                for access in steps:
                    racing |= conflicts[access] & edge.future
        tasks |= accesses.tasks_of(racing)
        asked = node.enabled & ~sum(node.asleep)
        while more := tasks & ~asked:
            asked |= more
            racing = accesses.waking(more & ~node.enabled)
            for bit, move in node.asleep.items():
                if bit & more:
                    tasks |= move.disabled
                    for access in move.accesses:
                        racing |= conflicts[access]
            tasks |= accesses.tasks_of(racing & node.future)
        return tasks & node.enabled
