"""The simulated operating system of one execution: the host, its descendants and their programs."""

from collections.abc import Mapping, Sequence
from signal import SIGPIPE, SIGXFSZ

from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Actor
from backlog_sim.simos.lookup import find_program
from backlog_sim.simos.process import Main, Process
from backlog_sim.simos.table import ProcessTable

FIRST_PID = 5_000_000
"""Above Linux's maximum of 2**22, so it names no real process."""


class System(ProcessTable[Process]):
    def __init__(self, scheduler: Scheduler, host_pid: int, host_pgid: int, host_sid: int) -> None:
        super().__init__(scheduler, FIRST_PID)
        self.host = Process(self, "the test", host_pid, None)
        self.host.ppid, self.host.pgid, self.host.sid = 0, host_pgid, host_sid
        self.host.dispositions = {SIGPIPE: "ignore", SIGXFSZ: "ignore"}  # as Python starts

    def find_program(
        self, argv: Sequence[str], executables: Sequence[str] | None, cwd: str, env: Mapping[str, str]
    ) -> Main:
        return find_program(self, argv, executables, cwd, env)

    def process_of(self, actor: Actor) -> Process:
        return self.functions.get(actor, self.host)

    def leftovers(self) -> list[Process]:
        """The processes that are alive or unreaped."""
        return [process for process in self.processes.values() if not process.is_host]

    def close(self) -> None:
        """Ends the execution: drops every program and closes the real descriptors."""
        for process in self.processes.values():
            process.discard_program()
        for file in list(self.real_files):
            file.close()
