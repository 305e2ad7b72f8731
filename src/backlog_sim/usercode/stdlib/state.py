"""What the handlers share: the state of one search, and of one execution in it."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from types import CodeType, FrameType
from typing import Any, Generic, TypeVar

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.pool import ThreadPool
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Actor
from backlog_sim.engine.waiting import Gate
from backlog_sim.simos.process import Process
from backlog_sim.simos.system import System
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.patching import Handler, Target
from backlog_sim.usercode.settings import Settings
from backlog_sim.usercode.stdlib.affinity import Affinity
from backlog_sim.usercode.stdlib.bytecode import Sharing, Sites
from backlog_sim.usercode.stdlib.pacing import Pacing
from backlog_sim.usercode.stdlib.places import Places

Thread = TypeVar("Thread")
Part = TypeVar("Part")
LINES_PER_STEP = 25
"""How many lines `max_steps` allows for each step."""


@dataclass(slots=True)
class SearchState:
    settings: Settings
    handlers: dict[Target, Handler]
    places: Places
    tracer: Any
    """See `lines.Tracer`."""
    real_handlers: dict[int, Any]
    """Of signals, as the search began."""
    host_ids: tuple[int, int, int]
    """The real pid, process group and session."""
    watchdog_id: int
    pool: ThreadPool
    affinity: Affinity
    prepare_for_concurrency: Callable[[], None]
    verbose: bool = False
    """Whether the log gets every line and wait. Only an execution that may be shown needs that."""
    work: int = 0
    """What the executions so far have cost, in the units of the budget."""
    notes: dict[str, None] = field(default_factory=dict)
    limits: dict[str, None] = field(default_factory=dict)
    """Why some schedules were left out."""
    recordings: dict[object, Any] = field(default_factory=dict)
    """By `recording.Run`: its `Recording`, or why it could not be made."""
    sites: dict[int, Sites] = field(default_factory=dict)
    """By the id of each code object, which they keep alive."""
    opaque_steps: dict[tuple[int, int], int] = field(default_factory=dict)
    """By a code object's id and an offset: how often the step from there was opaque, or -1 if once not."""
    sharing: Sharing = field(default_factory=Sharing)
    hurrying: bool | None = None
    """Whether a long `while` loop may take more virtual time than its lines would.

    It is None until one has run for very long.
    """
    locked_before: set[object] = field(default_factory=set)
    """Locks that were found held with no thread at work on them, so that none is looked for again."""
    left_alone: set[object] = field(default_factory=set)
    """The locks of tracers, which stay wholly real."""

    def sites_of(self, code: CodeType) -> Sites:
        sites = self.sites.get(id(code))
        if sites is None:
            sites = self.sites[id(code)] = Sites(code)
            self.tracer.watch(code, sites.splits)
        return sites


class ExecutionState(UserExecution, ABC, Generic[Thread]):
    if_blocked = "It may wait on a pipe from before the search, a file lock, or a call in C."
    locates_waits = True

    __slots__ = (
        "_made", "_parts", "_random", "_system", "clock_reads", "concurrent", "gate", "holders",
        "hurried", "labels", "lines", "lock_gates", "main", "max_lines", "pacing", "park_gate", "places",
        "quiet_locks", "random_seed", "search", "threads", "tracer", "unused_locks", "verbose",
    )  # fmt: skip

    def __init__(self, scheduler: Scheduler, search: SearchState) -> None:
        super().__init__(scheduler, search.settings.step_limit, None)
        self.search = search
        self.places, self.tracer, self.verbose = search.places, search.tracer, search.verbose
        self.concurrent = False
        """Whether there has been a second thread, a process or an alarm. Lines count only from then on."""
        self.hurried = False
        self.random_seed = 0
        self.lines = self.clock_reads = 0
        self.max_lines = LINES_PER_STEP * self._max_steps
        self.pacing = Pacing(scheduler, search.settings.max_lag_ms, self.deadlock)
        self.gate, self.park_gate = Gate(scheduler), Gate(scheduler)
        self.main: Thread
        self.threads: dict[Actor, Thread] = {}
        self.holders: dict[Any, tuple[Thread, str, object]] = {}
        """Of each lock that is held, with where it was taken: as text, and as a frame's id and an offset."""
        self.unused_locks: set[object] = set()
        """Any call on a lock takes it out. See `commuting`."""
        self.lock_gates: dict[Any, Gate] = {}
        """Of each lock that a thread has had to stop at."""
        self.labels: dict[object, str] = {}
        """What waiting for one of our own locks means."""
        self.quiet_locks: set[object] = set()
        """Taking one of these while it is free is no scheduling point."""
        self._system: System | None = None
        self._random: Random | None = None
        self._parts: dict[Any, Any] = {}
        self._made: list[weakref.ref[Any]] = []

    @property
    def system(self) -> System:  # type: ignore[override]
        """It is made on first use, as many tests have only threads."""
        self._system = self._system or self.make_system()
        return self._system

    @property
    def random(self) -> Random:
        self._random = self._random or Random(self.random_seed)
        return self._random

    def part(self, kind: Callable[[Any], Part]) -> Part:
        """The state that one module keeps for this execution. It is made on first use, from the execution."""
        part: Part | None = self._parts.get(kind)
        if part is None:
            part = self._parts[kind] = kind(self)
        return part

    def limit(self, why: str) -> None:
        """Some schedules are left out, so the search is not exhaustive."""
        if not self.scheduler.verdict.over:
            self.search.limits[why] = None

    def made(self, value: object) -> None:
        """Keeps track of what must be looked at, or made harmless, when the execution ends."""
        self._made.append(weakref.ref(value))

    def alive(self, kind: Any) -> list[Any]:
        """Of what was `made`."""
        return [value for reference in self._made if isinstance(value := reference(), kind)]

    @abstractmethod
    def make_system(self) -> System: ...

    @abstractmethod
    def add_thread(self, name: str, body: Callable[[], object], process: Process | None) -> Thread: ...

    @abstractmethod
    def go_concurrent(self) -> None: ...

    @abstractmethod
    def real_ids(self) -> list[int]:
        """Of the real threads that belong to the search."""

    @abstractmethod
    def log_place(self, thread: Thread, frame: FrameType | None) -> None: ...

    @abstractmethod
    def crashed(self, thread: Thread, error: BaseException, who: str = "", then: str = "") -> None: ...

    @abstractmethod
    def check_length(self) -> None:
        """Fails an execution that is past `max_steps`."""

    @abstractmethod
    def deadlock(self) -> Failure: ...
