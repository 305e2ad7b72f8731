"""The states that the reduced search has seen, and the steps between them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from backlog_sim.engine.events import Event


class Move(NamedTuple):
    """What a task does next from some state: one step or, under a bound, all its steps until it stops."""

    accesses: tuple[int, ...]
    disabled: int


Asleep = Mapping[int, Move]
"""By the bit of the task. It is shared between states, and never changed."""
NOBODY: Asleep = {}


class Node:
    __slots__ = (
        "asleep", "cost", "depth", "edges", "enabled", "future", "key", "last", "parents", "pending", "twin",
        "via", "wanted", "woken",
    )  # fmt: skip

    def __init__(self, key: int, enabled: int, via: "Edge", last: int, cost: int, asleep: Asleep) -> None:
        self.key = key
        self.enabled = enabled
        self.via = via
        """The edge by which it was first reached, after `cost` preemptions and a step of `last`."""
        self.last = last
        self.cost = cost
        self.depth: int = 0 if via.source is None else via.source.depth + 1
        self.asleep = asleep
        self.woken = 0
        """The tasks that were asleep here, until it was reached again with them awake."""
        self.wanted = 0
        self.pending = 0
        """The wanted tasks that are awake, and have not been run from here."""
        self.future = 0
        self.edges: tuple[Edge, ...] = ()
        self.parents: tuple[Edge, ...] = ()
        self.twin: Node | None = None
        """Under a bound: the same state, reached at another cost or with other tasks asleep."""

    def cost_of(self, bit: int) -> int:
        return self.cost + (bit != self.last and bool(self.last & self.enabled))


class Edge:
    """One chosen step, and the steps after it for which there was no choice."""

    __slots__ = ("access", "bit", "disabled", "events", "future", "quiescent", "source", "target")

    def __init__(self, source: Node | None, bit: int) -> None:
        self.source = source
        self.bit = bit
        self.access = -1
        self.disabled = 0
        self.future = 0
        """Of the steps after its first."""
        self.quiescent = False
        self.target: Node | None = None
        self.events: Sequence[Event] = ()


def branch_sizes(nodes: Iterable[Node]) -> dict[int, float]:
    """For each depth, a guess at the executions that one more branch from there takes.

    It is the mean of those that were taken, as in Chen's heuristic sampling (1992) with depth as the stratum.
    """
    beyond: dict[Edge, float] = {}
    sizes: dict[int, float] = {}
    size, depth_of = 1.0, attrgetter("depth")
    for depth, group in groupby(sorted(nodes, key=depth_of, reverse=True), depth_of):
        level = [(node, [beyond.pop(edge, 1.0) for edge in node.edges]) for node in group]
        if later := [each for _, taken in level for each in taken[1:]]:
            size = sum(later) / len(later)
        sizes[depth] = size
        for node, taken in level:
            beyond[node.via] = sum(taken) + size * node.pending.bit_count()
    return sizes
