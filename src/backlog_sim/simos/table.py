"""The table of processes, and all else that the processes of one execution share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Actor
from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.simos.calls import Syscall, T, Unsupported
from backlog_sim.simos.descriptors import Description, RealFile
from backlog_sim.simos.programs import Op

UserProgram = Sequence[Op] | Callable[..., object]


class Entry(Protocol):
    """What the table knows of a process."""

    name: str
    ppid: int
    pgid: int
    sid: int
    fds: dict[int, Description]

    @property
    def state(self) -> str: ...

    @property
    def alive(self) -> bool: ...

    @property
    def held(self) -> bool: ...


P = TypeVar("P", bound=Entry)


class ProcessTable(Generic[P]):
    host: P
    """Stands for the Python process under test."""

    def __init__(self, scheduler: Scheduler, first_pid: int) -> None:
        self.scheduler = scheduler
        self.gate = Gate(scheduler)
        self.programs: Mapping[str, UserProgram] = {}
        """The user's own, by the whole shell line, `argv[0]` or its base name."""
        self.supply: Callable[[Sequence[str], str, str], Callable[[P], Syscall[int]] | None] = lambda *_: None
        """Asked, with its argv, path and directory, for a program that really exists and is not built in."""
        self.on_host_signal: Callable[[int], None] = lambda number: None
        """Called within the sender's step, unless the host's disposition is to ignore the signal."""
        self.on_unsupported: Callable[[Unsupported, P], None] = self._fail
        self.warnings: list[str] = []
        self.processes: dict[int, P] = {}
        """Those not yet reaped, the host among them, by pid and oldest first."""
        self.reaped: dict[int, P] = {}
        self.real_files: list[RealFile] = []
        self.functions: dict[Actor, P] = {}
        """The processes whose programs are Python functions."""
        self._names: dict[str, int] = {}
        self._next_pid = first_pid

    def run(self, call: Syscall[T]) -> T:
        """Makes a system call for the running actor."""
        process = self.functions.get(self.scheduler.actor)
        try:
            while True:
                wait = next(call)
                if process is None:
                    self.gate.wait(wait)
                else:
                    self._wait_as(process, wait)
        except StopIteration as stop:
            result: T = stop.value
            return result
        finally:
            call.close()

    def find_program(
        self, argv: Sequence[str], executables: Sequence[str] | None, cwd: str, env: Mapping[str, str]
    ) -> Callable[[P], Syscall[int]]:
        raise NotImplementedError

    def allot(self, name: str) -> tuple[str, int]:
        """A name that no other process has had, and the next pid."""
        count = self._names[name] = self._names.get(name, 0) + 1
        self._next_pid += 1
        return name if count == 1 else f"{name}#{count}", self._next_pid - 1

    def children(self, pid: int) -> list[P]:
        return [process for process in self.processes.values() if process.ppid == pid]

    def group(self, pgid: int) -> list[P]:
        return [process for process in self.processes.values() if process.pgid == pgid]

    def holders(self, description: Description) -> list[str]:
        """The names of the processes that have it open."""
        return [process.name for process in self.processes.values() if description in process.fds.values()]

    def is_orphaned(self, pgid: int) -> bool:
        """POSIX's term: no member has a parent in another group of the same session."""
        if pgid == self.host.pgid:
            return pgid == self.host.sid
        for member in self.group(pgid):
            parent = self.processes.get(member.ppid)
            if member.alive and parent is not None and parent.pgid != pgid and parent.sid == member.sid:
                return False
        return True

    def abandon(self, actor: Actor) -> None:
        """The actor's process was killed, so it takes no further step."""
        self.gate.remove(actor)
        self.scheduler.suspend(actor)
        actor.background = actor.done = True

    def _wait_as(self, process: P, wait: Wait) -> None:
        def what() -> str:
            if process.state == "stopped":
                return "SIGCONT"
            return wait.what if isinstance(wait.what, str) else wait.what()

        self.gate.wait(Wait(lambda: not process.held and wait.holds(), what, wait.timeout_ms))

    def _fail(self, error: Unsupported, process: P) -> None:
        self.scheduler.fail(Failure("unsupported", f"{process.name}: {error}", exception=error))
