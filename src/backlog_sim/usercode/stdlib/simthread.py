"""One thread of the code under test: its scheduling points, its waits, and the time that its work takes."""

import sys
from collections import deque
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NoReturn, TypeVar

from backlog_sim.engine.events import Event
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.tasks import LIKELY, POSSIBLE, Abort, Actor
from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.simos.calls import Syscall, never
from backlog_sim.simos.process import Process
from backlog_sim.usercode.sources import stack_of
from backlog_sim.usercode.stdlib.bytecode import Site, Sites
from backlog_sim.usercode.stdlib.places import short
from backlog_sim.usercode.stdlib.plain import OpaqueError
from backlog_sim.usercode.stdlib.spinning import BusyLoops
from backlog_sim.usercode.stdlib.state import ExecutionState

T = TypeVar("T")
LINE_NS, CLOCK_READ_NS, POLL_NS = 100, 10_000, 25_000
"""What work is taken to cost. A thread that does 1 ms of it without blocking sleeps for that 1 ms."""
SLICE_NS = 1_000_000
HOT_VISITS = 32
"""Past this many visits by one thread, a line is a scheduling point only once in as many."""
FIRST_PATIENCE_MS, PATIENCE_MS = 10, 1
"""A `while` loop that works for this long may be waiting, and counting as it does.
The second holds once one has."""
HURRIED_SLICE_NS = 50_000
STUBBORN_ABORTS, MOST_ABORTS = 10, 200
"""How many aborts a thread may swallow before each line raises one too, and before it is abandoned."""
_MUTABLE = (list, dict, set, bytearray, deque)


class SimThread:
    __slots__ = (
        "_busy_ms", "_code", "_loops", "_search", "_sites", "_visits", "_work_ns", "aborts", "actor",
        "blocked", "child", "daemon", "execution", "frame", "ident", "idle", "muted", "pacing", "position",
        "real_id", "scheduler", "signals", "tracer", "verdict", "watched",
    )  # fmt: skip

    def __init__(
        self, execution: "ExecutionState[SimThread]", actor: Actor, process: Process | None, ident: int
    ) -> None:
        self.execution: ExecutionState[SimThread] = execution
        self.scheduler = execution.scheduler
        self.verdict = execution.scheduler.verdict
        self.pacing = execution.pacing
        self.actor = actor
        self.child = process
        """The simulated process that it belongs to, if that is not the test's own."""
        self.ident = ident
        """What `get_ident` gives it."""
        self.real_id = 0
        self.muted = 0
        """While positive, it has no scheduling points but where it must block."""
        self.daemon = True
        """The execution does not wait for it."""
        self.idle: Callable[[], object] | None = None
        """For a pool's worker that waits for work: whether some has come."""
        self.aborts = 0
        self.signals: list[Callable[[], object]] = []
        """Handlers that it has yet to run."""
        self.blocked: frozenset[int] = frozenset()
        """Its signal mask."""
        self.tracer: Any = None
        """The trace function that others have set for it."""
        self.frame: FrameType | None = None
        """Where it is blocked."""
        self.position: tuple[Any, ...] | None = None
        """Where it stands: a frame, with None before a line or with the lock that it is about to take.
        `commuting` may add what it foresees."""
        self.watched: dict[object, Callable[[], object]] = {}
        """What its fruitless polls looked at, in this round of a loop."""
        self._search = execution.search
        self._code: CodeType | None = None
        self._sites: Sites
        self._work_ns = 0
        self._visits: dict[Site, int] = {}
        self._busy_ms = 0
        self._loops: BusyLoops | None = None

    @property
    def process(self) -> Process:
        return self.child or self.execution.system.host

    @property
    def unconfirmed(self) -> str:
        """The place of a loop that was taken to spin, ran on with nothing changed, and has not come round."""
        return self._loops.unconfirmed if self._loops else ""

    # Scheduling points

    def point(self, weight: int = 0) -> None:
        """Lets any other task run first. A line gives its own weight."""
        if self.muted or self.verdict.over:
            self.position = None
            return
        actor = self.actor
        actor.progress += 1
        if not weight and self.execution.verbose:
            self.log_place(sys._getframe())
        if actor.fresh:
            actor.fresh = False
        else:
            actor.weight = weight or LIKELY
            if not self.pacing.goes_on(actor.bit):
                self._schedule(self.scheduler.point)
            actor.weight = LIKELY
        self.position = None
        if self.signals:
            self.run_handlers()

    def run_handlers(self) -> None:
        while self.signals:
            self.signals.pop(0)()

    def passes(self) -> bool:
        """As `wait` for what holds already, if no other task runs first. Otherwise it must now `wait`."""
        if self.muted or self.verdict.over:
            return True
        if self.signals or self.execution.verbose:
            return False
        actor = self.actor
        actor.progress += 1
        if actor.fresh or self.pacing.goes_on(actor.bit):
            actor.fresh = False
            return True
        actor.progress -= 1
        return False

    def wait(self, gate: Gate, wait: Wait) -> bool:
        """A scheduling point that lasts until the condition holds. False if the time ran out."""
        holds, what, timeout_ms = wait
        if self.muted or self.verdict.over:
            if holds() or timeout_ms == 0:
                return bool(holds())
            if self.verdict.over or self.actor.done:
                self.abort()
        if self._is_alone() and not self.signals and (timeout_ms == 0 or holds()):
            self.point()
            return bool(holds())
        clock = self.scheduler.clock
        deadline_ms = clock.now_ms + (timeout_ms or 0)
        while True:
            self.actor.progress += 1
            self.frame = sys._getframe(1)
            if timeout_ms != 0 and not holds():
                self._work_ns = 0
                if self.execution.lines > self.execution.max_lines:
                    self._schedule(self.execution.check_length)
                if self.actor not in self.pacing.parked:
                    self.moved_on()
                if self.execution.verbose:
                    self.note(f"waits for {what if isinstance(what, str) else what()}", "wait")
            elif self.execution.verbose:
                self.log_place(self.frame)
            if self is self.execution.main or self.child is not None:
                wait = Wait(lambda: self.signals or holds(), what, timeout_ms)
            self._schedule(gate.wait, wait)
            self.frame = self.position = None
            if self.verdict.over and not (holds() or timeout_ms == 0):
                self.abort()
            due = timeout_ms is not None and clock.now_ms >= deadline_ms
            if not self.signals and (due or gate is self.execution.park_gate or holds()):
                return bool(holds())
            self.run_handlers()  # as PEP 475 has it, the call goes on unless the handler raises
            timeout_ms = timeout_ms and max(deadline_ms - clock.now_ms, 0)

    def call(self, syscall: Syscall[T]) -> T:
        """Makes a call on the simulated system that may block."""
        gate = self.execution.system.gate
        try:
            while True:
                self.wait(gate, next(syscall))
        except StopIteration as stop:
            result: T = stop.value
            return result
        finally:
            syscall.close()

    def sleep(self, ms: int) -> None:
        self.wait(self.execution.gate, Wait(never, f"{ms:,} ms to pass", ms))

    def park(self, holds: Callable[[], object], what: str, timeout_ms: int | None, when_idle: bool) -> None:
        """As `wait`, for a condition that is looked at before every step, since nothing announces it."""
        parked = self.pacing.parked
        parked[self.actor] = holds, when_idle
        try:
            self.wait(self.execution.park_gate, Wait(holds, what, timeout_ms))
        finally:
            parked.pop(self.actor, None)

    def _is_alone(self) -> bool:
        """Whether a scheduling point would offer no choice."""
        pacing = self.pacing
        return self.scheduler.ready == self.actor.bit and not (
            pacing.parked or pacing.guests or pacing.may_lag()
        )

    def _schedule(self, call: Callable[..., object], *args: object) -> None:
        self.muted += 1  # a finalizer may run inside the scheduler
        try:
            call(*args)
        except Abort:
            pass  # see `abort`
        finally:
            self.muted -= 1

    # Lines and loops

    def line(self, frame: FrameType, code: CodeType) -> bool:
        """It is about to run a line of the user's code, or the rest of one. Returns whether that splits."""
        execution, search = self.execution, self._search
        if self.aborts > STUBBORN_ABORTS and self.verdict.over:
            self.abort()
        execution.lines += 1
        if execution.verbose:
            self.log_place(frame)
        if code is not self._code:
            self._code, self._sites = code, search.sites_of(code)
        site = self._sites.get(frame.f_lasti) or self._sites[frame.f_lasti]
        if site.loop and not self.verdict.over:
            self._begin_round(frame, site)
        self._work_ns += LINE_NS
        if self._work_ns >= SLICE_NS:
            self.spend(0)
        if site.private:
            return False
        actor = self.actor
        if site.version != search.sharing.version or not site.threads & actor.bit:
            search.sharing.weigh(site, actor.bit)
        visits = self._visits[site] = self._visits.get(site, 0) + 1
        actor.site = site
        if visits <= HOT_VISITS or not visits % HOT_VISITS or self.signals:
            self.position = frame, None
            self.point(site.weight)
            actor.site = site.within
        elif self.scheduler.ready != self.actor.bit:
            execution.limit(f"{short(frame)} ran many times, and not each time was a switch tried there")
        return site.splits

    def stops_at(self, site: Site | None) -> bool:
        """Whether a step of a few lines that comes to the site ends there. It raises if more may happen."""
        if (
            site is None
            or site.loop
            or self._visits.get(site, 0) >= HOT_VISITS
            or self._work_ns > SLICE_NS // 2
        ):
            raise OpaqueError
        return not site.private

    def is_operator(self, frame: FrameType) -> bool:
        """Whether an operator of the user's code called it, as `total += part` calls `Fraction.__add__`."""
        caller, search = frame.f_back, self._search
        if caller is None or not search.places.is_theirs(caller):
            return False
        return search.sites_of(caller.f_code).is_operator(caller.f_lasti)

    def returned(self, frame: FrameType, value: object) -> None:
        """As in `self.count = self.next_count`, where a property reads on one line and its caller writes, or
        in `if pending():`, where another thread may empty the list that was returned before it is tested."""
        caller, search = frame.f_back, self._search
        if caller is None or not search.places.is_theirs(caller):
            return
        if search.sites_of(caller.f_code).splits_on_return(caller.f_lasti, issubclass(type(value), _MUTABLE)):
            self.point(POSSIBLE)

    def spend(self, ns: int) -> None:
        self._work_ns += ns
        if self._work_ns < SLICE_NS or self.muted:
            return
        execution, clock, others_can_run = (
            self.execution,
            self.scheduler.clock,
            self.scheduler.ready != self.actor.bit,
        )
        if others_can_run:
            execution.limit(f"{self.actor.name} worked for long, and was made to let others run")
        execution.check_length()
        ms, due_ms, loops, busy_ms = 1, clock.next_ms(), self._loops, self._busy_ms
        looping = loops and loops.known
        if execution.search.hurrying is None and looping and busy_ms >= FIRST_PATIENCE_MS and due_ms:
            execution.search.hurrying = True
        hurried = bool(execution.search.hurrying and looping and busy_ms >= PATIENCE_MS and due_ms)
        if hurried and due_ms and not others_can_run:
            ms, execution.hurried = max(1, min(busy_ms, due_ms - clock.now_ms)), True
            execution.limit(f"{self.actor.name} worked for long, and was hurried on to the next timer")
        self._loops = None  # or the sleep would count as progress
        self.sleep(ms)
        self._loops, self._busy_ms = loops, busy_ms + ms
        self._work_ns = SLICE_NS - HURRIED_SLICE_NS if hurried else 0

    def polled(self, what: object = None, look: Callable[[], object] | None = None) -> None:
        """A call has found nothing. `look` gives what it depends on: by default, the simulated system."""
        pacing = self.pacing
        self.watched[what] = look or (lambda: pacing.changes)
        self.spend(POLL_NS)

    def moved_on(self) -> None:
        """It has done something that a loop which only waits would not."""
        if self._loops:
            self._loops.known.clear()
        self._busy_ms = 0
        self.pacing.changes += 1

    def _begin_round(self, frame: FrameType, site: Site) -> None:
        watched = self.watched
        if site.loop == "while":
            self.execution.unused_locks.clear()  # it is about to look at all that it can reach
            self.watched = {}
        loops = self._loops = self._loops or BusyLoops(self.execution.places)
        idle = loops.begin_round(frame, site, watched, self.scheduler.clock.next_ms() is not None)
        if idle is not None:
            self._visits.clear()
            self.park(idle.has_changed, "a change that would end its loop", idle.sleep_ms, idle.runs_for_free)
            loops.unconfirmed = "" if idle.reads_clock or idle.has_changed() else short(frame)
            self.actor.fresh = True

    # The timeline

    def log_place(self, frame: FrameType | None) -> None:
        self.execution.log_place(self, next(self.execution.places.frames(frame), None))

    def note(self, text: str, about: str = "") -> None:
        """Callers that must first work the text out check `execution.verbose`."""
        if self.execution.verbose and not self.verdict.over:
            self.log_place(sys._getframe())
            self.scheduler.log.append(Event("note", self.actor.name, about, text))

    # Ending

    def refuse(self, did: str, advice: str) -> NoReturn:
        """Fails the execution, for something that is not simulated."""
        frame = sys._getframe()
        self.note("leaves the simulation")
        message = f"{self.actor.name} {did}, which is not simulated"
        if source := self.execution.places.source(frame):
            message = f"{source}: {message}"
        self.fail(Failure("unsupported", message, details=(advice, stack_of(frame)), cause=did))

    def fail(self, failure: Failure) -> NoReturn:
        self.verdict.fail(failure)
        self.abort()

    def abort(self) -> NoReturn:
        """Once the execution is over, a thread runs on until it would block, and is unwound from there.

        An exception between two lines could strike as a `with` block or a `finally` begins to clean up.
        """
        self.aborts += 1
        if self.aborts > MOST_ABORTS and self is not self.execution.main:
            self.execution.abandon()
        if self.aborts > STUBBORN_ABORTS:
            self.execution.tracer.follow(self)
        raise Abort
