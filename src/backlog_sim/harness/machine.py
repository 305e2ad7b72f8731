"""The simulated machine: what an execution's tables share, and the faults and events of each seam call."""

import errno
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from backlog_sim.engine.events import Event
from backlog_sim.engine.registry import CHANGES, OBSERVES, WRITES
from backlog_sim.engine.scheduler import MAX_STEPS, Scheduler
from backlog_sim.engine.tasks import Abort, Actor, Interrupted
from backlog_sim.harness.polling import PollingLimit
from backlog_sim.harness.prefix import SchedulePrefix
from backlog_sim.harness.script import Fault
from backlog_sim.simos.files import ROOT, TempDirectory
from backlog_sim.simos.processes import Processes
from backlog_sim.simos.programs import Op
from backlog_sim.spec.events import AT_THE_LOCK, Remains, Request, Sunk


@dataclass(eq=False, slots=True)
class OpenCall:
    """An actor's call on a table. Calls nest when a sink or a finalizer makes one."""

    caller: str
    request: Request
    job: str
    outer: "OpenCall | None"
    waits: int = 0
    cancelled: bool = False
    """Its task was cancelled during a step, and has not been told yet."""
    unsent: list[tuple[str, str, bytes]] = field(default_factory=list)
    """Job, stream and bytes of its reads since its last look: they tell whose output a chunk is."""
    interrupted: bool = False

    @property
    def is_cleaning_up(self) -> bool:
        return self.interrupted or self.request.verb in ("close", "hold", "leave")


class Machine:
    def __init__(
        self,
        scheduler: Scheduler,
        programs: Mapping[str, Sequence[Op]],
        faults: Sequence[Fault] = (),
        processes_first: bool = False,
        counted: Collection[str] = (),
        piped: bool = True,
    ) -> None:
        """`counted` names the seams whose calls will be asked for: no other count enters the state."""
        self.scheduler = scheduler
        self.processes = Processes(scheduler, programs)
        self.piped = piped
        """The spawner of a table that names none."""
        if any(fault.at == "write" for fault in faults):
            self.processes.refuses_write = lambda job, stream: bool(self._fire("write", job, stream))
        self.temp = TempDirectory(scheduler)
        self.processes_first = processes_first
        self.program_of: dict[str, str] = {}
        """By job."""
        self.job_of: dict[str, str] = {}
        """By scratch directory."""
        self.scratch_users: dict[str, tuple[str, str]] = {}
        """The host and the job that first asked for each scratch name."""
        self.chunks: list[tuple[str, Sunk]] = []
        """All that sinks have had, each with its job."""
        self.asyncio = False
        """Whether actors are tasks, which hear of an interruption only between steps."""
        self.beginning: Callable[[], None] | None = None
        """Begins the running actor's call, when that comes to its first seam."""
        self.prefix: SchedulePrefix | None = None
        self.polling: PollingLimit | None = None
        self._in_call: dict[Actor, OpenCall | None] = {}
        self.late_ms = 0
        """How long after the latest seam call its effect comes, by a `late` fault."""
        self.dying: set[str] = set()
        """The jobs with a late kill, which may land only after the last actor has finished."""
        self._errno = "EIO"
        self._faults = faults
        self._matches = [0] * len(faults)
        self._calls = dict.fromkeys(counted, 0)
        self._tables: dict[str, int] = {}
        self._sunk: dict[tuple[str, str | None, str], int] = {}
        """For each stream, a code for all its chunks so far."""
        scheduler.on_finish(self._take_stock)

    def number_table(self, host: str) -> int:
        self._tables[host] = self._tables.get(host, 0) + 1
        return self._tables[host]

    # A call on a table

    def begin(self, request: Request, job: str = "", program: str = "") -> None:
        """A call begins in the step of its first seam call: no later start could make a check stricter."""
        actor = self.scheduler.point()
        outer = self._in_call.get(actor)
        caller = actor.name if outer is None else f"{outer.caller}+"
        self._in_call[actor] = OpenCall(caller, request, job, outer)
        if job:
            self.program_of[job] = program
        self.report("call", job, request)
        actor.fresh = True

    def end(self, answer: Hashable) -> None:
        actor, call = self.scheduler.actor, self.call
        actor.fresh = False
        self.report("return", call.job, answer)
        self._in_call[actor] = call.outer

    @property
    def call(self) -> OpenCall:
        """The running actor's."""
        if self.beginning is not None:
            self._begin_now()
        call = self._in_call.get(self.scheduler.actor)
        if self.scheduler.verdict.over:
            raise Abort
        if call is None:
            raise RuntimeError("a simulated seam was used outside a call on its table")
        return call

    def has_fault_at(self, site: str) -> bool:
        return any(fault.can_strike(site) for fault in self._faults)

    def is_fault_to_come(self) -> bool:
        """Whether polling could bring some fault to its `nth` call, within the limit on steps."""
        polled = ("wait", "poll", "read", "lock")
        pairs = zip(self._faults, self._matches, strict=True)
        return any(fault.at in polled and made < (fault.nth or 0) <= MAX_STEPS for fault, made in pairs)

    def jobs_in_call(self) -> list[str]:
        return sorted([call.job for call in self._in_call.values() if call is not None])

    def verb_of(self, actor: Actor) -> str:
        call = self._in_call.get(actor)
        return "" if call is None else call.request.verb

    def _begin_now(self) -> None:
        begin, self.beginning = self.beginning, None
        assert begin is not None
        begin()

    # A seam call

    def enter(self, seam: str, job: str = "", stream: str | None = None, point: bool = True) -> bool:
        """Lets others run first, then applies the faults. Returns whether the call is refused."""
        scheduler = self.scheduler
        if self.beginning is not None:
            self._begin_now()
        if point:
            scheduler.point()
        refused = self._apply_faults(seam, job, stream) if self._faults else False
        if seam in self._calls:
            self._calls[seam] += 1
            scheduler.state.touch(("calls", seam), CHANGES)
            scheduler.state.store(("calls", seam), self._calls[seam])
        if seam == "wait" and self.polling is not None:
            self.polling.before_wait(self.call.request, self.call.waits)
        if self.prefix is not None:
            self.prefix.made(scheduler.actor, seam)
        return refused

    def refusal(self) -> OSError:
        """The error for the seam call that has just been refused."""
        return OSError(getattr(errno, self._errno), "refused by an injected fault")

    def report(self, kind: str, job: str = "", data: Hashable = None, refused: bool = False) -> None:
        """Emits an event of the running actor's call."""
        scheduler = self.scheduler
        actor = scheduler.actor
        call = self._in_call[actor]
        assert call is not None
        event = tuple.__new__(Event, (kind, call.caller, job, data, refused, bool(actor.held)))
        if scheduler.state.tracking:
            actor.seen = scheduler.state.codes[actor.seen, event]
        scheduler.emit(event)

    def _fire(self, seam: str, job: str, stream: str | None) -> list[Fault]:
        scheduler = self.scheduler
        fired = []
        for index, fault in enumerate(self._faults):
            if (
                fault.can_strike(seam)
                and not (fault.interrupt and self._is_shielded(seam))
                and fault.stream in (None, stream)
                and (fault.actor is None or fault.actor == scheduler.actor.name)
                and fault.program in (None, self.program_of.get(job))
                and (self._is_picked(index) if fault.at == "any" else self._is_due(index, fault.nth))
            ):
                scheduler.verdict.marks.append(("fault", index))
                fired.append(fault)
        return fired

    def _is_shielded(self, seam: str) -> bool:
        """No table can finish a clean-up that Ctrl-C breaks into, so it never strikes there."""
        cleans_up = seam in ("kill", "remove") or (seam == "lock" and self.call.is_cleaning_up)
        return cleans_up and not self.asyncio

    def _apply_faults(self, seam: str, job: str, stream: str | None) -> bool:
        scheduler = self.scheduler
        fired = self._fire(seam, job, stream)
        if stall_ms := sum([fault.stall_ms for fault in fired]):
            scheduler.note(f"is stalled for {stall_ms} ms")
            scheduler.state.remember(tuple(fired))
            scheduler.sleep(stall_ms)
        self._errno = next((fault.errno for fault in fired if fault.refuses), "EIO")
        if any(fault.interrupt for fault in fired):
            scheduler.state.remember("interrupted")
            if seam not in ("wait", "result") and self.asyncio:
                self.call.cancelled = True
                return any(fault.refuses for fault in fired)
            scheduler.actor.fresh, self.call.interrupted = False, True
            scheduler.point()
            self.report("interrupt", "" if seam == "wait" else job, AT_THE_LOCK if seam == "lock" else None)
            raise Interrupted
        self.late_ms = sum([fault.late_ms for fault in fired])
        return any(fault.refuses for fault in fired)

    def _is_due(self, index: int, nth: int | None) -> bool:
        if nth is None:
            return True
        spent = self._matches[index] >= nth
        self.scheduler.state.touch(("fault", index), OBSERVES if spent else WRITES)
        if spent:
            return False
        self._matches[index] += 1
        self.scheduler.state.store(("fault", index), self._matches[index])
        return self._matches[index] == nth

    def _is_picked(self, index: int) -> bool:
        """For a fault at `any` call: the search tries it at each in turn, and at none."""
        state = self.scheduler.state
        state.touch(("fault", index), OBSERVES)
        if self._matches[index] or not self.scheduler.strikes():
            return False
        self._matches[index] = 1
        state.touch(("fault", index), WRITES)
        state.store(("fault", index), 1)
        for what, program in sorted(self.processes.awaited):  # what an `until` waits for may now never come
            self.processes.record(what, program)
        return True

    # What can be asked of the machine

    def is_upset(self) -> bool:
        """Whether a fault at `any` call has struck, after which no file can say what to expect."""
        struck = False
        for index, fault in enumerate(self._faults):
            if fault.at == "any":
                self.scheduler.state.touch(("fault", index), OBSERVES)
                struck = struck or bool(self._matches[index])
        return struck

    def calls(self, seam: str) -> int:
        self.scheduler.state.touch(("calls", seam), OBSERVES)
        return self._calls[seam]

    def sunk(self, job: str, chunk: Sunk) -> None:
        scheduler, key = self.scheduler, ("streamed", self.program_of.get(job), chunk.stream)
        self.chunks.append((job, chunk))
        if scheduler.state.tracking:
            scheduler.state.touch(key, WRITES)
            code = self._sunk[key] = scheduler.state.codes[self._sunk.get(key), chunk.run, chunk.data]
            scheduler.state.store(key, code)

    def streamed(self, program: str, stream: str, owner: str | None) -> bytes:
        self.scheduler.state.touch(("streamed", program, stream), OBSERVES)
        chunks = [chunk for job, chunk in self.chunks if self.program_of.get(job) == program]
        return b"".join([c.data for c in chunks if c.stream == stream and owner in (None, c.run)])

    def _take_stock(self) -> None:
        trees = self.processes.trees.values()
        remains = Remains(
            tuple(sorted([tree.job for tree in trees if tree.living and tree.job not in self.dying])),
            tuple(sorted([tree.job for tree in trees if not tree.disposed])),
            tuple(sorted([path.removeprefix(ROOT) for path in self.temp.directories])),
        )
        self.scheduler.emit(Event("end", "", "", remains))
