"""A simulated process, and the system calls by which it starts, signals and waits for others."""

import errno
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from signal import SIGCHLD, SIGCONT
from typing import NamedTuple, TypeAlias

from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.calls import TURN, Syscall, Unsupported, os_error
from backlog_sim.simos.descriptors import Pidfd
from backlog_sim.simos.fdtable import STREAMS
from backlog_sim.simos.pipes import End
from backlog_sim.simos.running import CONTINUED, RunningProcess
from backlog_sim.simos.signals import LAST_SIGNAL, signal_name
from backlog_sim.simos.table import ProcessTable

WNOHANG, WUNTRACED, WEXITED, WCONTINUED, WNOWAIT = 1, 2, 4, 8, 0x1000000
P_ALL, P_PID, P_PGID, P_PIDFD = 0, 1, 2, 3
CLD_EXITED, CLD_KILLED, CLD_STOPPED, CLD_CONTINUED = 1, 2, 5, 6
Main: TypeAlias = Callable[["Process"], Syscall[int]]
"""A simulated program. It returns its exit code."""


class ChildInfo(NamedTuple):
    """The fields of `os.waitid_result`."""

    si_pid: int
    si_uid: int
    si_signo: int
    si_status: int
    si_code: int


class Process(RunningProcess):
    """`name` is its name in the timeline, such as `sh>sleep`, and stays the same across an exec."""

    system: ProcessTable["Process"]

    def __init__(
        self, system: ProcessTable["Process"], name: str, pid: int, parent: "Process | None"
    ) -> None:
        super().__init__(system, name, is_host=parent is None)
        self.pid = pid
        self.started_ms = system.scheduler.clock.now_ms
        self.has_execed = False
        self.argv: Sequence[str] = parent.argv if parent else ()
        self.env: Mapping[str, str] = parent.env if parent else {}
        self.origin: str = parent.origin if parent else ""
        """Where the user's code started it, or its ancestor."""
        self.cwd = parent.cwd if parent else ""
        self.inherited_mask: frozenset[int] = parent.inherited_mask if parent else frozenset()
        """The signals that were blocked in the thread that started it, or its ancestor."""
        if parent is not None:
            self.ppid, self.pgid, self.sid = parent.pid, parent.pgid, parent.sid
            self.dispositions = {n: how for n, how in parent.dispositions.items() if how == "ignore"}
        system.processes[pid] = self

    def __repr__(self) -> str:
        return f"<Process {self.name} pid={self.pid} {self.state}>"

    @property
    def command(self) -> str:
        """The name that `ps` shows."""
        return os.path.basename(self.argv[0]) if self.argv else self.name

    # Starting

    def spawn(
        self,
        argv: Sequence[str],
        *,
        executables: Sequence[str] | None = None,
        fds: Mapping[int, int] | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        new_session: bool = False,
        pgid: int | None = None,
        default_signals: Collection[int] = (),
        origin: str | None = None,
    ) -> "Process":
        """Forks and execs. `executables` are the paths to try, by default `argv[0]` along the PATH. `fds`
        maps each descriptor that the child is to have to one of the caller's."""
        here = os.getcwd() if self.is_host else self.cwd
        if cwd is not None:
            here = os.path.join(here, cwd)
            if not os.path.isdir(here):
                raise os_error(errno.ENOTDIR if os.path.exists(here) else errno.ENOENT, cwd)
            here = os.path.realpath(here)
        env = dict((os.environ if self.is_host else self.env) if env is None else env)
        if pgid is not None and pgid >= 0 and (new_session or (pgid and not self._shares_session(pgid))):
            raise os_error(errno.EPERM)
        main = self.system.find_program(argv, executables, here, env)
        child = self.fork(os.path.basename(argv[0]), self.inheritable_fds() if fds is None else fds)
        child.cwd = here
        if origin is not None:
            child.origin = origin
        if new_session:
            child.sid = child.pgid = child.pid
        elif pgid is not None and pgid >= 0:
            child.pgid = pgid or child.pid
        for number in default_signals:
            child.dispositions.pop(number, None)
        child.start(child.exec(main, argv, env))
        return child

    def fork(self, name: str, fds: Mapping[int, int]) -> "Process":
        """A child that has yet to be given a program with `start`."""
        descriptions = {fd: self.shared(own) for fd, own in fds.items()}
        child = Process(
            self.system, *self.system.allot(name if self.is_host else f"{self.name}>{name}"), self
        )
        child.fds, self._forked_at = descriptions, self.scheduler.quiescences
        child.streams = [descriptions.get(fd) for fd in range(len(STREAMS))]
        for fd, description in descriptions.items():
            description.references += 1
            if isinstance(description, End) and fd < len(STREAMS):
                buffer = description.outgoing if fd else description.incoming
                buffer.name = buffer.name or f"{child.name}'s {STREAMS[fd]}"
        self.note(f"starts {child.name}")
        return child

    def exec(self, main: Main, argv: Sequence[str], env: Mapping[str, str]) -> Syscall[int]:
        """Becomes another program. The caller must exit with the code that this returns."""
        ignored = {number: how for number, how in self.dispositions.items() if how == "ignore"}
        if "catch" in self.dispositions.values() or self.gives_up_pipe_end(self.close_on_exec):
            yield TURN
        for fd in sorted(self.close_on_exec):
            self.close(fd)
        self.argv, self.env, self.has_execed = tuple(argv), env, True
        self.dispositions, self.caught = dict(ignored), []
        return (yield from main(self))

    # Signals

    def kill(self, pid: int, number: int) -> None:
        """-1 reaches every simulated process but the caller."""
        system = self.system
        if pid > 0:
            targets = [system.processes[pid]] if pid in system.processes else []
        elif pid == -1:
            targets = [process for process in system.processes.values() if process is not self]
        else:
            targets = system.group(-pid or self.pgid)
        if not targets:
            if number and (gone := system.reaped.get(abs(pid))):
                whom = f"pid {pid}" if pid > 0 else f"process group {-pid}"
                system.warnings.append(
                    f"{self.name} sent {signal_name(number)} to {whom} ({gone.name}), which was already "
                    "reaped: on a real system that number may belong to another process by then"
                )
            raise os_error(errno.ESRCH)
        self._send(targets, number)

    def pidfd_open(self, pid: int) -> int:
        if pid <= 0:
            raise os_error(errno.EINVAL)
        return self.install(Pidfd(self._find(pid)))

    def pidfd_send_signal(self, fd: int, number: int) -> None:
        target = self._behind(fd)
        if target.state == "reaped":
            raise os_error(errno.ESRCH)
        self._send([target], number)

    def _send(self, targets: list["Process"], number: int) -> None:
        if not 0 <= number <= LAST_SIGNAL:
            raise os_error(errno.EINVAL)
        if any(number in target.inherited_mask for target in targets):  # only some programs unblock it
            advice = "unblock the signal before the process is started, since it inherits the mask"
            raise Unsupported(f"{signal_name(number)} while it is blocked", advice)
        if number:
            self.note(f"sends {signal_name(number)} to {', '.join([target.name for target in targets])}")
            # The host comes last, as its handler may raise.
            for target in sorted(targets, key=lambda target: target.is_host):
                target.receive(number)

    # Groups and sessions

    def getpgid(self, pid: int) -> int:
        return self._find(pid).pgid

    def getsid(self, pid: int) -> int:
        return self._find(pid).sid

    def setsid(self) -> None:
        if self.system.group(self.pid):
            raise os_error(errno.EPERM)
        self.sid = self.pgid = self.pid
        self.note("starts a session of its own")
        self.system.gate.changed()

    def setpgid(self, pid: int, pgid: int) -> None:
        if pgid < 0:
            raise os_error(errno.EINVAL)
        target = self._find(pid)
        if target is not self:
            if target.ppid != self.pid:
                raise os_error(errno.ESRCH)
            if target.sid != self.sid:
                raise os_error(errno.EPERM)
            if target.has_execed:
                raise os_error(errno.EACCES)
        if target.sid == target.pid or (pgid not in (0, target.pid) and not self._shares_session(pgid)):
            raise os_error(errno.EPERM)
        target.pgid = pgid or target.pid
        self.system.gate.changed()

    def _shares_session(self, pgid: int) -> bool:
        return any(member.sid == self.sid for member in self.system.group(pgid))

    # Waiting

    def waitpid(self, pid: int, options: int = 0) -> Syscall[tuple[int, int]]:
        """The pid and the wait status, or (0, 0) under WNOHANG."""
        if options & ~(WNOHANG | WUNTRACED | WCONTINUED):
            yield TURN
            raise os_error(errno.EINVAL)
        kind = P_PID if pid > 0 else P_ALL if pid == -1 else P_PGID
        return (yield from self._wait_for_child(kind, abs(pid), options | WEXITED))

    def waitid(self, kind: int, number: int, options: int) -> Syscall[ChildInfo | None]:
        if kind == P_PIDFD:
            kind, number = P_PID, self._behind(number).pid
        if kind not in (P_ALL, P_PID, P_PGID) or not options & (WEXITED | WUNTRACED | WCONTINUED):
            yield TURN
            raise os_error(errno.EINVAL)
        pid, status = yield from self._wait_for_child(kind, number, options)
        if not pid:
            return None
        if status == CONTINUED:
            value, code = int(SIGCONT), CLD_CONTINUED
        elif status & 0x7F == 0x7F:
            value, code = status >> 8, CLD_STOPPED
        else:
            value, code = (status, CLD_KILLED) if status & 0x7F else (status >> 8, CLD_EXITED)
        return ChildInfo(pid, os.getuid(), int(SIGCHLD), value, code)

    def _wait_for_child(self, kind: int, number: int, options: int) -> Syscall[tuple[int, int]]:
        system = self.system

        def candidates() -> list[Process]:
            if kind == P_PID:
                child = system.processes.get(number)
                return [child] if child is not None and child.ppid == self.pid else []
            children = system.children(self.pid)
            return [child for child in children if kind == P_ALL or child.pgid == (number or self.pgid)]

        def over() -> bool:
            children = candidates()
            return not children or any(child._report(options) is not None for child in children)

        def what() -> str:
            return " or ".join([child.name for child in candidates()]) + " to exit"

        yield TURN if options & WNOHANG else Wait(over, what)
        children = candidates()
        if not children:
            raise os_error(errno.ECHILD)
        for child in children:
            if (status := child._report(options)) is not None:
                if not options & WNOWAIT:
                    child.unreported = None
                    if child.state == "zombie":
                        child.reap()
                        self.note(f"reaps {child.name}")
                    system.gate.changed()
                return child.pid, status
        return 0, 0

    def _report(self, options: int) -> int | None:
        """The status that a wait with these options would get now."""
        if self.state == "zombie":
            return self.status if options & WEXITED else None
        wanted = WCONTINUED if self.unreported == CONTINUED else WUNTRACED
        return self.unreported if options & wanted else None

    def _find(self, pid: int) -> "Process":
        process = self.system.processes.get(pid or self.pid)
        if process is None:
            raise os_error(errno.ESRCH)
        return process

    def _behind(self, fd: int) -> "Process":
        description = self.description(fd)
        if not isinstance(description, Pidfd):
            raise os_error(errno.EBADF)
        process: Process = description.process
        return process
