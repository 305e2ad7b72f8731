"""Every schedule that can be told apart: state caching with partial-order reduction.

Two steps *commute* if running them in either order gives the same state, and then one order is enough.
This is dynamic partial-order reduction (Flanagan and Godefroid, 2005), made stateful as by Yang, Chen,
Gopalakrishnan and Kirby (2008): states are known by fingerprint, and a known one is not explored again.

The search keeps the graph of states. At each state it runs only a *persistent set* of the tasks that could
run: one such that nothing the other tasks can do first fails to commute with its steps. That loses no final
state and no failure, since the checks' own reads and writes are in each step's footprint and their facts are
in each fingerprint.

The set is found from what was seen to happen. Each state knows its *future*: every (task, footprint) on any
path from it, until nothing can run: no step is reordered across that. For each step taken from a state,

1. a task whose later footprint conflicts with the step joins the set, as does one that the step disabled;
2. if such a task cannot run in that state, every task that was seen to wake it joins in its place.

Futures only grow, and each growth is passed back along every edge, so the order of exploration does not
matter and a state may be met again by any path. Why it is enough: take a path of outsiders whose last step
is the first to conflict with a step in the set. The earlier ones commute with that step, so by induction
they and the conflict are in its future, and rule 1 or 2 would have let one of the outsiders in.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice

from backlog_sim.engine.accesses import Accesses
from backlog_sim.engine.events import Event
from backlog_sim.engine.executor import Execution, Executor
from backlog_sim.engine.failure import Failed, Failure
from backlog_sim.engine.registry import OBSERVES, bits
from backlog_sim.engine.replay import diverged, divergence
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.state import EVERYTHING
from backlog_sim.engine.tree import Prefix

LOOKAHEAD = 40
"""How many known states an execution searches for pending work before it gives up."""


class Node:
    __slots__ = (
        "cost", "depth", "edges", "enabled", "future", "key", "last", "parents", "pending", "via", "wanted",
    )  # fmt: skip

    def __init__(self, key: int, enabled: int, via: "Edge", last: int, cost: int) -> None:
        self.key = key
        self.enabled = enabled
        self.via = via
        """The edge by which it was first reached, after `cost` preemptions and a step of `last`."""
        self.last = last
        self.cost = cost
        self.depth: int = 0 if via.source is None else via.source.depth + 1
        self.wanted = 0
        self.pending = 0
        """The wanted tasks that have not been run from here."""
        self.future = 0
        self.edges: list[Edge] = []
        self.parents: list[Edge] = []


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


class ReducedSearch:
    def __init__(
        self, executor: Executor, prefixes: Sequence[Prefix] = ((),), most_preemptions: int | None = None
    ) -> None:
        """With `most_preemptions` it makes no partial-order reduction, so failures come in order of cost."""
        self._executor = executor
        self._most = most_preemptions
        self._accesses = Accesses()
        self._everything = executor.registry.resources[EVERYTHING] | OBSERVES
        self._nodes: dict[int, Node] = {}
        self._roots = {Edge(None, 0): [executor.registry.task_ids[name].bit for name in p] for p in prefixes}
        self._unstarted = list(reversed(self._roots))
        self._queue: list[tuple[int, int, int, Node, int]] = []
        """Fewest preemptions first. Then the earliest, as its execution takes in the work beyond it."""
        self._queued = 0

    @property
    def done(self) -> bool:
        queue = self._queue
        while queue and not queue[0][3].pending & queue[0][4]:
            heapq.heappop(queue)
        return not (queue or self._unstarted)

    def __iter__(self) -> Iterator[Execution]:
        while not self.done:
            if self._unstarted:
                yield self._execute([self._unstarted.pop()], None, 0)
                continue
            *_, node, bit = heapq.heappop(self._queue)
            path = [node.via]
            while path[-1].source is not None:
                path.append(path[-1].source.via)
            yield self._execute(path, node, bit)

    # One execution: follow the path, take `bit` at `node`, and go on until nothing new is ahead

    def _execute(self, path: list[Edge], node: Node | None, bit: int) -> Execution:
        self._edge = path.pop()
        self._prefix = list(reversed(self._roots[self._edge]))
        self._path, self._goal_bit = path, bit
        self._new: list[Edge] = [] if node is not None else [self._edge]
        self._recording = node is None
        self._cost = self._enabled = self._quiescences = self._log_length = 0
        execution, scheduler = self._executor.execute(self._choose, tracking=True)
        if not self._recording and (execution.failure is None or execution.failure.kind != "diverged"):
            execution = execution._replace(failure=self._divergence(scheduler))
        elif self._recording and not execution.pruned:
            self._record_step(scheduler, 0)
        self._pass_back(self._new)
        return execution

    def _choose(self, scheduler: Scheduler, enabled: int) -> int:
        choice = enabled & (enabled - 1)
        if self._prefix:
            if choice and not self._prefix[-1] & enabled:
                raise Failed(diverged(f"event {len(scheduler.log)}", "the given prefix cannot be followed"))
            return self._prefix.pop() if choice else enabled
        quiescent = scheduler.quiescences != self._quiescences
        self._quiescences = scheduler.quiescences
        if self._recording:
            self._record_step(scheduler, enabled, quiescent)
        if not (choice or quiescent):
            bit = enabled
        elif self._recording:
            bit = self._arrive(scheduler, enabled)
        else:
            bit = self._retrace(scheduler)
        scheduler.state.touched = [self._everything]
        self._enabled = enabled
        return bit

    def _retrace(self, scheduler: Scheduler) -> int:
        """On known ground."""
        node = self._edge.target
        assert node is not None
        if node.key != self._key(scheduler, node.enabled):
            raise Failed(self._divergence(scheduler))
        self._log_length = len(scheduler.log)
        if self._path:
            self._edge = self._path.pop()
            return self._edge.bit
        self._recording, self._cost = True, node.cost
        return self._depart(node, self._goal_bit)

    def _arrive(self, scheduler: Scheduler, enabled: int) -> int:
        edge, key = self._edge, self._key(scheduler, enabled)
        node = self._nodes.get(key)
        known = node is not None
        if node is None:
            node = self._nodes[key] = Node(key, enabled, edge, scheduler.last, self._cost)
            node.wanted = node.pending = scheduler.plain_choice(enabled)
            if self._most is not None:
                self._want(node, enabled)
        edge.target, edge.events = node, scheduler.log[self._log_length :]
        node.parents.append(edge)
        self._log_length = len(scheduler.log)
        if not known:
            return self._depart(node, scheduler.plain_choice(enabled))
        return 0 if self._most is not None else self._go_on(node)

    def _go_on(self, start: Node) -> int:
        """Work that is pending a little way ahead is cheaper to reach from here than from the beginning."""
        paths: list[tuple[Node, list[Edge]]] = [(start, [])]
        seen = {start}
        for node, path in islice(paths, LOOKAHEAD):
            if node.pending:
                self._goal_bit = node.pending & -node.pending
                if not path:
                    return self._depart(node, self._goal_bit)
                self._recording, self._edge, self._path = False, path.pop(), path
                return self._edge.bit
            for edge in node.edges:
                if edge.target is not None and edge.target not in seen:
                    seen.add(edge.target)
                    paths.append((edge.target, [edge, *path]))
        return 0

    def _depart(self, node: Node, bit: int) -> int:
        node.pending ^= bit
        self._cost = node.cost + _preempts(node, bit)
        self._edge = Edge(node, bit)
        node.edges.append(self._edge)
        self._new.append(self._edge)
        return bit

    def _key(self, scheduler: Scheduler, enabled: int) -> int:
        # What a preemption is depends on who ran last.
        return scheduler.fingerprint() ^ (0 if self._most is None else scheduler.last & enabled)

    def _record_step(self, scheduler: Scheduler, enabled: int, quiescent: bool = False) -> None:
        """The step that has just ended. With `enabled` empty, the execution has ended too."""
        edge = self._edge
        if edge.source is None or edge.quiescent:
            return
        quiescent = quiescent or scheduler.quiescences != self._quiescences
        if quiescent:
            enabled = 0
        access = self._accesses.number(
            scheduler.last, frozenset(scheduler.state.touched), enabled & ~self._enabled
        )
        if edge.access < 0:
            edge.access = access
            edge.disabled = self._enabled & ~enabled & ~edge.bit
        else:
            edge.future |= 1 << access
        edge.quiescent = quiescent

    def _divergence(self, scheduler: Scheduler) -> Failure:
        found = divergence(
            self._executor, self._edge.events, scheduler.log[self._log_length :], self._log_length
        )
        return found or diverged(
            f"event {len(scheduler.log)}", "the events are the same, and the state is not"
        )

    # The reduction

    def _pass_back(self, edges: list[Edge]) -> None:
        """Takes the edges' futures to their sources, and on to every state before those."""
        if self._most is not None:
            return
        due = {edge.source: None for edge in edges if edge.source is not None}
        # The deepest first, or each branch of a long execution would be passed back to the start by itself.
        order = [(-node.depth, node.key, node) for node in due]
        heapq.heapify(order)
        while order:
            node = heapq.heappop(order)[2]
            del due[node]
            future = node.future
            for edge in node.edges:
                if edge.access >= 0:
                    if edge.target is not None and not edge.quiescent:
                        edge.future |= edge.target.future
                    future |= edge.future | 1 << edge.access
            if future != node.future:
                node.future = future
                for parent in node.parents:
                    source = parent.source
                    if source and not parent.quiescent and source not in due and future & ~parent.future:
                        due[source] = None
                        heapq.heappush(order, (-source.depth, source.key, source))
            if node.wanted != node.enabled:
                self._want(node, self._rivals(node))

    def _rivals(self, node: Node) -> int:
        accesses = self._accesses
        racing = tasks = 0
        for edge in node.edges:
            if edge.access >= 0:
                racing |= accesses.conflicts[edge.access] & edge.future
                tasks |= edge.disabled
        tasks |= accesses.tasks_of(racing)
        asked = node.enabled
        while blocked := tasks & ~asked:
            asked |= blocked
            tasks |= accesses.tasks_of(accesses.waking(blocked) & node.future)
        return tasks & node.enabled

    def _want(self, node: Node, tasks: int) -> None:
        for bit in bits(tasks & ~node.wanted):
            cost = node.cost + _preempts(node, bit)
            if self._most is None or cost <= self._most:
                node.wanted |= bit
                node.pending |= bit
                self._queued -= 1
                heapq.heappush(self._queue, (cost, node.depth, self._queued, node, bit))


def _preempts(node: Node, bit: int) -> bool:
    return bit != node.last and bool(node.last & node.enabled)
