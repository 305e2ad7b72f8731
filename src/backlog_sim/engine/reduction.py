"""Every schedule that can be told apart: state caching with partial-order reduction.

Two steps *commute* if running them in either order gives the same state, and then one order is enough.
This is dynamic partial-order reduction (Flanagan and Godefroid, 2005), made stateful as by Yang, Chen,
Gopalakrishnan and Kirby (2008): states are known by fingerprint, and a known one is not explored again.
It loses no final state and no failure, since the checks' own reads and writes are in each step's footprint
and their facts are in each fingerprint.

**Persistent sets.** At each state it runs only a set of tasks such that nothing the others can do first fails
to commute with their steps. The set is found from what was seen to happen. Each state knows its *future*:
every (task, footprint) on any path from it, until nothing can run: no step is reordered across that.

1. A task joins the set if its later footprint conflicts with a step in the set, or if that step disabled it.
2. If such a task cannot run in that state, every task that was seen to wake it joins in its place.

Futures only grow, and each growth is passed back along every edge, so the order of exploration does not
matter. Why it is enough: take a path of outsiders whose last step is the first to conflict with a step in the
set. The earlier ones commute with that step, so by induction they and the conflict are in its future, and
rule 1 or 2 would have let one of the outsiders in.

**Sleep sets** (Godefroid, 1996). A task that was tried from a state sleeps in the later branches until a step
conflicts with its own, since any path that it could begin was covered. A state that is met again with a
sleeper awake runs that one too. A sleeper that joins the set is not run and has no future of its own, so
rule 1 holds its step against the state's. The path above is there, since no sleeper can begin it either.

**A bound on preemptions**, after Coons, Musuvathi and McKinley (2013). To move one step earlier can cost a
preemption. To move all that a task does until it stops costs none, nor does one more step of the task that is
running. So under a bound these *moves* take the place of steps in both reductions, and a known state stands
for a new one only if it was reached as cheaply, with no more tasks asleep. Moves change who ran last before a
quiescence, so the choice after one is free. That covers a little more than the bound asks.

**Shards.** Each runs the same few executions, and then keeps its share of the branches that are pending. All
that a shard comes to want later it runs itself, and it relies on no state of the common part, except after a
quiescence. So each path above lies whole in the graph of some shard, which applies the rules to it.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice

from backlog_sim.engine.division import Branch, Division
from backlog_sim.engine.events import Event
from backlog_sim.engine.executor import CollectorPaused, Execution, Executor
from backlog_sim.engine.failure import Failed, Failure
from backlog_sim.engine.graph import NOBODY, Edge, Node, branch_sizes
from backlog_sim.engine.persistent import Rules
from backlog_sim.engine.registry import OBSERVES, bits
from backlog_sim.engine.replay import diverged, divergence
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.state import EVERYTHING
from backlog_sim.engine.tree import Prefix

LOOKAHEAD = 40
"""How many known states an execution searches for pending work before it gives up."""


class ReducedSearch:
    def __init__(
        self,
        executor: Executor,
        prefixes: Sequence[Prefix] = ((),),
        most_preemptions: int | None = None,
        *,
        in_order: bool = False,
    ) -> None:
        """`in_order` only caches states, so that executions keep to the bound exactly, cheapest first."""
        self._in_order = in_order
        self._executor = executor
        self._most = most_preemptions
        self.cut = False
        """Whether the bound has left a branch out."""
        self._rules = Rules(bounded=most_preemptions is not None)
        self._everything = executor.registry.resources[EVERYTHING] | OBSERVES
        self._prefixes = [[executor.registry.task_ids[name].bit for name in p] for p in prefixes]
        self._events: dict[Sequence[Event], Sequence[Event]] = {}
        """Few are distinct, so edges share them."""
        self._start(sleeping=not in_order)

    def _start(self, sleeping: bool) -> None:
        self._sleeping = sleeping
        self._nodes: dict[int, Node] = {}
        self._common: dict[int, Node] = {}
        """The states that all shards know."""
        self._roots = {Edge(None, 0): prefix for prefix in self._prefixes}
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

    @property
    def left(self) -> int:
        """A rough guess at the executions to come."""
        sizes = branch_sizes(self._all_nodes())
        return round(sum([sizes[node.depth] for node, _ in self._pending()])) + len(self._unstarted)

    def __iter__(self) -> Iterator[Execution]:
        while not self.done:
            execution = self._next()
            if self._sleeping and execution.failure is not None and execution.failure.kind == "model":
                # Of steps that commute, the model blames the last. Whoever goes on wants each to be last.
                self._start(sleeping=False)
            yield execution

    def shard(self, index: int, count: int, common: int) -> Iterator[Execution]:
        """In place of iterating: shard `index` of `count`, from 1, after up to `common` executions."""
        while self._unstarted:
            yield self._next()
        division = Division(self._rules.accesses, self._all_nodes(), count)
        for spent in range(1, common):
            branches = self._pending()
            due = division.ungrouped(branches) or (branches if spent < common // 8 else [])
            if not due:
                break
            yield self._next(min(due, key=lambda branch: branch[0].depth))
        for (node, bit), owner in division.owners(self._pending(), branch_sizes(self._all_nodes())).items():
            if owner != index:
                node.pending ^= bit
        self._common, self._nodes = self._nodes, {}
        yield from self

    def _pending(self) -> list[Branch]:
        return [(node, bit) for *_, node, bit in self._queue if node.pending & bit]

    def _all_nodes(self) -> Iterator[Node]:
        node: Node | None
        for node in (*self._common.values(), *self._nodes.values()):
            while node is not None:
                yield node
                node = node.twin

    # One execution: follow the path, take `bit` at `node`, and go on until nothing new is ahead

    def _next(self, branch: Branch | None = None) -> Execution:
        self._executor.thin()
        if self._unstarted:
            return self._execute([self._unstarted.pop()], None, 0)
        node, bit = branch or heapq.heappop(self._queue)[3:]
        path = [node.via]
        while path[-1].source is not None:
            path.append(path[-1].source.via)
        with CollectorPaused():
            return self._execute(path, node, bit)

    def _execute(self, path: list[Edge], node: Node | None, bit: int) -> Execution:
        self._edge = path.pop()
        self._prefix = list(reversed(self._roots[self._edge]))
        self._path, self._goal_bit = path, bit
        self._new: list[Edge] = [] if node is not None else [self._edge]
        self._recording = node is None
        self._asleep = NOBODY
        self._cost = self._enabled = self._quiescences = self._log_length = 0
        execution, scheduler = self._executor.execute(self._choose, tracking=True)
        if not self._recording and (execution.failure is None or execution.failure.kind != "diverged"):
            execution = execution._replace(failure=self._divergence(scheduler))
        elif self._recording and not execution.pruned:
            self._record_step(scheduler, 0)
        for changed in () if self._in_order else self._rules.pass_back(self._new):
            if changed.wanted != changed.enabled:
                self._want(changed, self._rules.rivals(changed))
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
            if self._asleep and sum(self._asleep) == enabled:
                return 0
        if not (choice or quiescent):
            bit = enabled
        else:
            free = quiescent and self._most is not None and not self._in_order
            last = 0 if free else scheduler.last
            bit = (
                self._arrive(scheduler, enabled, last, quiescent)
                if self._recording
                else self._retrace(scheduler, last)
            )
        scheduler.state.touched = [self._everything]
        self._enabled = enabled
        return bit

    def _retrace(self, scheduler: Scheduler, last: int) -> int:
        """On known ground."""
        node = self._edge.target
        assert node is not None
        if node.key != self._key(scheduler, last & node.enabled):
            raise Failed(self._divergence(scheduler))
        self._log_length = len(scheduler.log)
        if self._path:
            self._edge = self._path.pop()
            return self._edge.bit
        self._recording = True
        return self._depart(node, self._goal_bit)

    def _arrive(self, scheduler: Scheduler, enabled: int, last: int, quiescent: bool) -> int:
        edge, key, asleep = self._edge, self._key(scheduler, last & enabled), self._asleep
        node = self._standing_in(self._nodes.get(key))
        if node is None and quiescent and (node := self._standing_in(self._common.get(key))) and node.asleep:
            node = None
        known = node is not None
        if node is None:
            node = Node(key, enabled, edge, last, self._cost, asleep)
            node.twin, self._nodes[key] = self._nodes.get(key), node
            awake = enabled & ~sum(asleep)
            plain = scheduler.plain_choice(awake) if awake & ~scheduler.costly else awake & -awake
            node.wanted = node.pending = plain
            if self._in_order:
                self._want(node, enabled)
        elif woken := sum(node.asleep) & ~sum(asleep):
            self._wake(node, woken)
        events = tuple(scheduler.log[self._log_length :])
        edge.target, edge.events = node, self._events.setdefault(events, events)
        node.parents += (edge,)
        self._log_length = len(scheduler.log)
        return self._go_on(node) if known else self._depart(node, plain)

    def _standing_in(self, node: Node | None) -> Node | None:
        if self._most is not None:
            while node and not (node.cost <= self._cost and node.asleep.items() <= self._asleep.items()):
                node = node.twin
        return node

    def _wake(self, node: Node, tasks: int) -> None:
        node.asleep = {bit: move for bit, move in node.asleep.items() if not bit & tasks} or NOBODY
        node.woken |= tasks
        node.wanted &= ~tasks
        self._want(node, tasks)

    def _go_on(self, start: Node) -> int:
        """Work that is pending a little way ahead is cheaper to reach from here than from the beginning."""
        if self._in_order or (self._most is not None and start.cost != self._cost):
            return 0  # from here it could cost more than the branch does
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
                ahead = edge.target
                if (
                    ahead
                    and ahead not in seen
                    and (self._most is None or ahead.cost == node.cost_of(edge.bit))
                ):
                    seen.add(ahead)
                    paths.append((ahead, [edge, *path]))
        return 0

    def _depart(self, node: Node, bit: int) -> int:
        node.pending ^= bit
        self._cost = node.cost_of(bit)
        self._asleep = self._rules.asleep_beyond(node, bit) if self._sleeping else NOBODY
        self._edge = Edge(node, bit)
        node.edges += (self._edge,)
        self._new.append(self._edge)
        return bit

    def _key(self, scheduler: Scheduler, running: int) -> int:
        # What a preemption is depends on who could go on.
        return scheduler.fingerprint() ^ (0 if self._most is None else running)

    def _record_step(self, scheduler: Scheduler, enabled: int, quiescent: bool = False) -> None:
        """The step that has just ended. With `enabled` empty, the execution has ended too."""
        edge = self._edge
        if edge.source is None or edge.quiescent:
            return
        quiescent = quiescent or scheduler.quiescences != self._quiescences
        if quiescent:
            enabled = 0
        access = self._rules.accesses.number(
            scheduler.last, frozenset(scheduler.state.touched), enabled & ~self._enabled
        )
        if self._asleep:
            task = edge.bit if edge.access < 0 else scheduler.last  # a pick is no task's step
            self._asleep = self._rules.still_asleep(self._asleep, task, access, enabled)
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

    def _want(self, node: Node, tasks: int) -> None:
        tasks &= ~node.wanted
        node.wanted |= tasks
        for bit in bits(tasks & ~sum(node.asleep)):
            cost = node.cost_of(bit)
            if self._most is None or cost <= self._most:
                node.pending |= bit
                self._queued -= 1
                heapq.heappush(self._queue, (cost, node.depth, self._queued, node, bit))
            else:
                self.cut = True
