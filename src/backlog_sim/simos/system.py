"""The simulated operating system of one execution: its table of processes, and what they share."""

from collections.abc import Callable, Mapping, Sequence
from signal import SIGPIPE, SIGXFSZ

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Actor
from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.simos.calls import Main, Syscall, T, Unsupported
from backlog_sim.simos.descriptors import Description, RealFile
from backlog_sim.simos.lookup import UserProgram, find_program
from backlog_sim.simos.process import Process

FIRST_PID = 5_000_000
"""Above Linux's maximum of 2**22, so it names no real process."""


class System:
    def __init__(self, scheduler: Scheduler, host_pid: int, host_pgid: int, host_sid: int) -> None:
        self.scheduler = scheduler
        self.gate = Gate(scheduler)
        self.programs: Mapping[str, UserProgram] = {}
        """The user's own, by the whole shell line, `argv[0]` or its base name."""
        self.supply: Callable[[Sequence[str], str], UserProgram | None] = lambda argv, path: None
        """Asked, with its argv and path, for a program that really exists and is not simulated."""
        self.on_host_signal: Callable[[int], None] = lambda number: None
        """Called within the sender's step, unless the host's disposition is to ignore the signal."""
        self.on_unsupported: Callable[[Unsupported, Process], None] = self._fail
        self.warnings: list[str] = []
        self.processes: dict[int, Process] = {}
        """Those not yet reaped, the host among them, by pid and oldest first."""
        self.reaped: dict[int, Process] = {}
        self.real_files: list[RealFile] = []
        self.functions: dict[Actor, Process] = {}
        """The processes whose programs are Python functions."""
        self._names: dict[str, int] = {}
        self._next_pid = FIRST_PID
        self.host = Process(self, "the test", host_pid, None)
        """Stands for the Python process under test."""
        self.host.ppid, self.host.pgid, self.host.sid = 0, host_pgid, host_sid
        self.host.dispositions = {SIGPIPE: "ignore", SIGXFSZ: "ignore"}  # as Python starts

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

    def close(self) -> None:
        """Ends the execution: drops every program and closes the real descriptors."""
        for process in self.processes.values():
            process.discard_program()
        for file in list(self.real_files):
            file.close()

    # The table of processes

    def new_process(self, name: str, parent: Process) -> Process:
        name = name if parent.is_host else f"{parent.name}>{name}"
        count = self._names[name] = self._names.get(name, 0) + 1
        self._next_pid += 1
        return Process(self, name if count == 1 else f"{name}#{count}", self._next_pid - 1, parent)

    def find_program(
        self, argv: Sequence[str], executables: Sequence[str] | None, cwd: str, env: Mapping[str, str]
    ) -> Main:
        return find_program(self, argv, executables, cwd, env)

    def process_of(self, actor: Actor) -> Process:
        return self.functions.get(actor, self.host)

    def children(self, pid: int) -> list[Process]:
        return [process for process in self.processes.values() if process.ppid == pid]

    def group(self, pgid: int) -> list[Process]:
        return [process for process in self.processes.values() if process.pgid == pgid]

    def holders(self, description: Description) -> list[Process]:
        return [process for process in self.processes.values() if description in process.fds.values()]

    def leftovers(self) -> list[Process]:
        """The processes that are alive or unreaped."""
        return [process for process in self.processes.values() if not process.is_host]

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

    def _wait_as(self, process: Process, wait: Wait) -> None:
        def what() -> str:
            if process.state == "stopped":
                return "SIGCONT"
            return wait.what if isinstance(wait.what, str) else wait.what()

        self.gate.wait(Wait(lambda: not process.held and wait.holds(), what, wait.timeout_ms))

    def _fail(self, error: Unsupported, process: Process) -> None:
        self.scheduler.fail(Failure("unsupported", f"{process.name}: {error}", exception=error))
