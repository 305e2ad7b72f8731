"""Runs one execution: tasks take steps in the order that a chooser picks, and time moves when none can.

A step runs from one scheduling point to the next. The scheduler has no greenlet of its own: it runs on the
actor that has just stopped, which makes no switch at all if it is chosen again.
"""

import heapq
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, NoReturn

from greenlet import getcurrent, greenlet

from backlog_sim.engine.failure import Failed, Failure
from backlog_sim.engine.registry import WRITES, Registry
from backlog_sim.engine.tasks import Abort, Actor, Interrupted, Task, idle, new_worker
from backlog_sim.spec.check.monitor import Monitor
from backlog_sim.spec.events import Event

if TYPE_CHECKING:
    from backlog_sim.harness.prefix import SchedulePrefix

MAX_STEPS = 1_000_000
Chooser = Callable[["Scheduler", int], int]
"""Given the mask of tasks that can run, returns the bit of the one that does, or 0 to give up here."""


class Scheduler:
    def __init__(self, registry: Registry, monitor: Monitor, chooser: Chooser, tracking: bool) -> None:
        self.registry = registry
        self.tracking = tracking
        """Whether the chooser wants fingerprints, and to be asked even when only one task can run."""
        self.now_ms = 0
        self.log: list[Event] = []
        self.tasks: dict[int, Task] = {}
        self.actors: list[Actor] = []
        self.actor: Actor = None  # type: ignore[assignment]  # set before any actor's code runs
        self.ready = 0
        self.last = 0
        """The task that took the latest step."""
        self.steps = 0
        self.max_steps = MAX_STEPS
        self.touched: list[int] = []
        """The footprint since the chooser last cleared it."""
        self.lulls = 0
        """How often nothing could run. No step can be reordered across a lull."""
        self.picking = False
        """The chooser is picking a value for an actor, not a task."""
        self.opening: SchedulePrefix | None = None
        self.over = False
        self.pruned = False
        self.failure: Failure | None = None
        self.escaped: BaseException | None = None
        """A bug in the harness, or a real Ctrl-C: it is no verdict on the code under test."""
        self.outcome: Hashable = None
        self.marks: list[Hashable] = []
        """What the execution got to, such as a fault firing. A search gathers them."""
        self.at_end: list[Callable[[], None]] = []
        """Called once every actor has finished. They may fail the execution."""
        self.teardown: list[Callable[[], None]] = []
        """Called however the execution ends."""
        self.chooser = chooser
        self._monitor = monitor
        self._memo = monitor.memo
        self._facts: dict[Hashable, Any] = {}
        self._facts_code = 0
        self._cells: dict[Hashable, int] = {}
        self._cells_code = 0
        self._timers: list[tuple[int, int, Callable[[], None]]] = []
        self._timer_count = 0
        self._cancelled: set[int] = set()
        self._settling: list[Actor] = []
        self._main = getcurrent()
        self._idle = idle.workers

    # Setting up and running

    def add_task(self, name: str, step: Callable[[], None]) -> Task:
        task = Task(name, self.registry.task_ids[name], step)
        self.tasks[task.bit] = task
        return task

    def add_actor(self, name: str, body: Callable[[], object], ready: bool = True) -> Actor:
        actor = Actor(name, self.registry.task_ids[name], body)
        self.tasks[actor.bit] = actor
        self.actors.append(actor)
        actor.seen = self.registry.codes[name]
        if ready:
            self.ready |= actor.bit
        return actor

    def run(self) -> None:
        try:
            worker, message = self._next()
            if worker is not self._main:
                worker.switch(message)
            if not self.over:
                self._finish()
        except Abort:
            pass
        except BaseException as error:
            self.escaped = self.escaped or error
        self.over = True
        for actor in self.actors:
            while actor.worker is not None:  # more than once if it catches the Abort and waits again
                self.actor = actor
                actor.worker.throw(Abort)
        for action in reversed(self.teardown):
            action()
        if self.escaped is not None:
            raise self.escaped

    def fail(self, failure: Failure) -> NoReturn:
        if not self.over:
            self.failure, self.over = failure, True
        raise Abort

    # For the running actor

    def point(self) -> Actor:
        """Lets any other task run first. Returns the running actor."""
        actor = self.actor
        if self.over:
            raise Abort
        if actor.fresh:
            actor.fresh = False
        else:
            self._yield(actor)
        return actor

    def block(self, waits_for: str) -> None:
        """Stops the running actor until something makes it ready."""
        actor = self.actor
        if self.over:
            raise Abort
        actor.waits_for = waits_for
        actor.fresh = False
        self.ready &= ~actor.bit
        self._yield(actor)

    def wake(self, task: Task) -> None:
        self.ready |= task.bit

    def sleep(self, ms: int) -> None:
        actor = self.actor
        if ms <= 0:
            actor.fresh = False
            self.point()
            return
        self.after(ms, lambda: self.wake(actor))
        self.remember(self.now_ms + ms)
        self.block(f"{ms} ms to pass")

    def settle(self) -> None:
        """Waits until all that is due now has happened."""
        self.remember("settle")
        self.wake_at_quiescence(self.actor)
        self.block("all that is due to happen")

    def wake_at_quiescence(self, actor: Actor) -> None:
        self._settling.append(actor)

    def pick(self, count: int) -> int:
        """A number below `count`. The search tries each."""
        if self.over:
            raise Abort
        task_ids = [self.registry.task_ids[f"={n}"] for n in range(count)]
        if count == 1:
            return 0
        self.picking = True
        try:
            bit = self.chooser(self, sum([seat.bit for seat in task_ids]))
        except Failed as failed:
            self.fail(failed.failure)
        self.picking = False
        if not bit:
            self._prune()
        number = [seat.bit for seat in task_ids].index(bit)
        self.log.append(task_ids[number].chosen)
        self.remember(number)
        return number

    # Time

    def after(self, ms: int, action: Callable[[], None]) -> int:
        """Calls `action`, which should only make tasks ready, in `ms`. Returns a number for `cancel`."""
        self._timer_count += 1
        heapq.heappush(self._timers, (self.now_ms + ms, self._timer_count, action))
        return self._timer_count

    def cancel(self, timer: int) -> None:
        self._cancelled.add(timer)

    # Events and state

    def emit(self, event: Event) -> None:
        """Logs an event and has it checked."""
        finding = self._memo.get((self._facts_code, event))
        if finding is None:
            try:
                finding = self._monitor.judge(self._facts, self._facts_code, event)
            except Exception as error:  # the code under test would take it for a refusal
                self._escape(error)
        event, self._facts_code, writes, footprint, failure = finding
        self.log.append(event)
        if self.tracking:
            self.touched += footprint
        if writes:
            self._facts.update(writes)
        if failure is not None:
            self.fail(failure)

    def note(self, text: str) -> None:
        self.log.append(Event("note", self.actor.name, "", text))

    def touch(self, resource: Hashable, how: int) -> None:
        """Adds to the footprint of the step."""
        if self.tracking:
            self.touched.append(self.registry.resources[resource] | how)

    def remember(self, value: Hashable) -> None:
        """The running actor has learnt this, so its state now depends on it."""
        if self.tracking:
            self.actor.seen = self.registry.codes[self.actor.seen, value]

    def store(self, cell: Hashable, value: Hashable) -> bool:
        """Makes `value` one part of the state's fingerprint. Returns whether that part changed."""
        code = self.registry.codes[cell, value]
        old = self._cells.get(cell, 0)
        self._cells[cell] = code
        self._cells_code ^= old ^ code
        return old != code

    def fingerprint(self) -> int:
        """Equal for two executions only if all their futures, and all verdicts on those, are equal."""
        code = self._cells_code ^ self._facts_code ^ self.registry.codes[self.now_ms, self.ready]
        for actor in self.actors:
            code ^= actor.seen
        return code

    # The scheduler

    def _yield(self, actor: Actor) -> None:
        if self.tracking:
            for lock in actor.held:
                self.touch(lock, WRITES)
            actor.seen = self.registry.codes[actor.seen]  # a step that learnt nothing is still no loop
        worker, message = self._next()
        if worker is not actor.worker:
            worker.switch(message)

    def _next(self) -> tuple[greenlet, Any]:
        """Runs process events until an actor is chosen. Returns the greenlet to switch to, and with what."""
        try:
            while True:
                enabled = self.ready if self.opening is None else self.opening.allow(self.ready)
                if not enabled:
                    if not self._lull():
                        return self._main, None
                    continue
                if enabled & (enabled - 1):
                    task = self.tasks.get(self.chooser(self, enabled)) or self._prune()
                    self.log.append(task.seat.chosen)
                else:
                    if self.tracking and not self.chooser(self, enabled):
                        self._prune()
                    task = self.tasks[enabled]
                    self.log.append(task.seat.forced)
                self.last = task.bit
                self.steps += 1
                if self.steps > self.max_steps:
                    raise Failed(
                        Failure("livelock", f"the execution has not ended after {self.max_steps:,} steps")
                    )
                if self.opening is not None:
                    self.opening.stepped(task)
                if task.step is None:
                    break
                task.step()
        except Failed as failed:
            self.fail(failed.failure)
        except Exception as error:
            self._escape(error)
        actor: Actor = task  # type: ignore[assignment]  # only actors have no `step`
        self.actor = actor
        if actor.worker is not None:
            return actor.worker, None
        actor.worker = self._idle.pop() if self._idle else new_worker()
        return actor.worker, self._play

    def _lull(self) -> bool:
        """Wakes whoever waits for quiet, or else moves time on. False if nothing is left to happen."""
        self.lulls += 1
        if self._settling:
            for actor in self._settling:
                self.ready |= actor.bit
            self._settling = []
            return True
        timers, due_ms = self._timers, None
        while timers and (due_ms is None or timers[0][0] == due_ms):
            at_ms, number, action = heapq.heappop(timers)
            if number in self._cancelled:
                continue
            if due_ms is None:
                if all(actor.done for actor in self.actors):
                    return False
                due_ms = self.now_ms = at_ms
                self.log.append(Event("time", "", "", at_ms))
            action()
        return due_ms is not None

    def _play(self) -> tuple[greenlet, Any]:
        """The whole life of the actor that has just been chosen for the first time."""
        actor = self.actor
        worker = getcurrent()
        worker.gr_context = None if self._main.gr_context is None else self._main.gr_context.copy()
        try:
            try:
                actor.body()
            except Failed as failed:
                self.fail(failed.failure)
            except (Exception, Interrupted) as error:
                message = f"{actor.name} raised {type(error).__name__}: {error}"
                self.fail(Failure("crash", message, place=actor.place, exception=error))
            actor.done, actor.worker = True, None
            self.ready &= ~actor.bit
            self.remember("done")
            self._idle.append(worker)
            return (self._main, None) if self.over else self._next()
        except Abort as abort:
            cause = _real_interrupt(abort)
            if self.failure is None or cause is not self.failure.exception:  # as `pytest.fail`'s would be
                self.escaped = self.escaped or cause
        except BaseException as error:
            self.escaped = self.escaped or error
        self.over = True
        if actor.worker is not None:
            actor.worker = None
            self._idle.append(worker)
        return self._main, None

    def _finish(self) -> None:
        if self.opening is not None:
            self.fail(self.opening.stuck())
        if stuck := [actor for actor in self.actors if not actor.done]:
            stuck = [actor for actor in stuck if not actor.background] or stuck
            waits = tuple([f"{actor.name} waits for {actor.waits_for}" for actor in stuck])
            self.fail(Failure("deadlock", "nothing can run any more", place=stuck[0].place, details=waits))
        for action in self.at_end:
            action()

    def _prune(self) -> NoReturn:
        self.pruned = self.over = True
        raise Abort

    def _escape(self, error: BaseException) -> NoReturn:
        self.escaped, self.over = self.escaped or error, True
        raise Abort from None


def _real_interrupt(error: BaseException | None) -> BaseException | None:
    """A real Ctrl-C or a timeout that struck an actor, whose clean-up then ended the execution."""
    while error is not None and isinstance(error, Abort | Exception | Interrupted | GeneratorExit):
        error = error.__context__
    return error
