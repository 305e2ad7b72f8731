"""The life of a process: it runs its program step by step, takes signals, and ends.

A program is a generator. A step resumes it, so that the call in flight takes effect, and runs it up to its
next call. What lies between two calls is internal, and costs no step.

What a signal will do is decided when it is sent, as in Linux. An ignored one is dropped. A caught one only
sets a flag, which the program sees in its own next step. One that ends or stops the process lands in a step
of its own. Until then the process may finish the call in flight, if that was not blocked, but starts no more.

An exit closes the outputs, then the inputs, and then tells the parent, so a reader can see end of file
while `waitpid` still has nothing to report.
"""

import errno
from collections.abc import Callable
from signal import SIGCHLD, SIGCONT, SIGHUP, SIGKILL, SIGSTOP
from typing import Any, Literal, NoReturn, Self

from backlog_sim.engine.events import Event
from backlog_sim.engine.tasks import Actor
from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.calls import FORK, TURN, Syscall, Unsupported, never, os_error
from backlog_sim.simos.fdtable import DescriptorTable
from backlog_sim.simos.life import Life
from backlog_sim.simos.signals import (
    DUMPING,
    HARMLESS,
    LAST_SIGNAL,
    STOPPING,
    UNCATCHABLE,
    Disposition,
    signal_name,
)
from backlog_sim.simos.table import ProcessTable

State = Literal["running", "stopped", "zombie", "reaped"]
INIT_PID = 1
CONTINUED = 0xFFFF
"""The wait status of a process that SIGCONT has resumed."""


class RunningProcess(Life, DescriptorTable):
    """The part of a process that the scheduler runs."""

    system: ProcessTable[Self]
    pid: int
    ppid: int
    pgid: int
    sid: int

    def __init__(self, system: ProcessTable[Any], name: str, is_host: bool) -> None:
        Life.__init__(self, system.scheduler, name)
        DescriptorTable.__init__(self, system, is_host)
        self.state: State = "running"
        self.status: int | None = None
        """The wait status, from the moment that it starts to exit."""
        self.unreported: int | None = None
        """The wait status of a stop or a resumption that the parent has not collected."""
        self.dispositions: dict[int, Disposition] = {}
        self.pending: list[int] = []
        """Signals that were sent and have not landed."""
        self.caught: list[int] = []
        """Signals whose handlers the program has yet to run."""
        self.on_caught: Callable[[], object] = bool
        self.actor: Actor | None = None
        """If its program is a Python function."""
        self._body: Syscall[int] | None = None
        self._wait = TURN
        self._deadline_ms = 0
        self._fatal = 0
        """The first signal that was sure to end it. Not even a later SIGKILL changes the wait status."""
        self._forked_at = -1
        """The scheduler's count of quiescences at its latest fork."""
        self._unseen = False
        """The step has done nothing yet that anyone could observe."""

    @property
    def alive(self) -> bool:
        return self.state in ("running", "stopped")

    @property
    def held(self) -> bool:
        """Whether a signal, or its end, keeps it from starting a call."""
        return bool(self.pending) or self.state != "running" or self.status is not None

    @property
    def waits_for(self) -> str:
        what = "SIGCONT" if self.state == "stopped" else self._wait.what
        return what if isinstance(what, str) else what()

    def note(self, text: str) -> None:
        if not self.scheduler.verdict.over:  # what threads do as they are unwound is no part of the failure
            who = self.scheduler.actor if self.is_host else self.task
            self.scheduler.log.append(Event("note", who.name, "", text))

    # Running

    def start(self, body: Syscall[int]) -> None:
        """Runs the program up to its first call, within the parent's step."""
        self._body = self._to_exit(body)
        self._advance()

    def step(self) -> None:
        self.system.gate.remove(self.task)
        if self.status is None:
            self._advance()
        else:
            self.continue_exit()

    def pause(self, wait: Wait) -> Syscall[None]:
        """A wait whose end nobody can observe. The next call shares its step, if it can go on at once."""
        yield wait
        self._unseen = True

    def sleep(self, ms: int) -> Syscall[None]:
        if ms > 0:
            yield from self.pause(Wait(never, f"{ms} ms to pass", ms))

    def hang(self, what: str = "a signal") -> Syscall[NoReturn]:
        while True:
            yield Wait(never, what)

    def _to_exit(self, body: Syscall[int]) -> Syscall[int]:
        code = yield from body
        yield TURN
        return code

    def _advance(self) -> None:
        assert self._body is not None
        try:
            wait = next(self._body)
            while self._unseen:
                self._unseen = False
                if wait.timeout_ms is None and not self.pending and wait.holds():
                    wait = next(self._body)
        except StopIteration as stop:
            self.exit(stop.value)
            return
        except Unsupported as error:
            self._body = self.hang(error.what)
            self.system.on_unsupported(error, self.system.processes[self.pid])
            return
        self._wait = wait
        if wait.timeout_ms is not None:
            self._deadline_ms = self.scheduler.clock.now_ms + wait.timeout_ms
        if self.pending:
            self._withhold()
        elif self.actor is None:
            self.system.gate.add(self.task, wait)

    def _withhold(self) -> None:
        if self.actor is None:
            self.system.gate.remove(self.task)
            self.scheduler.suspend(self.task)

    def _resume(self) -> None:
        if self.actor is None:
            wait = self._wait
            if wait.timeout_ms is not None:  # time does not stop with the process
                left_ms = self._deadline_ms - self.scheduler.clock.now_ms
                wait = Wait(wait.holds, wait.what, left_ms) if left_ms > 0 else TURN
            self._withhold()
            self.system.gate.add(self.task, wait)

    # Signals

    def set_disposition(self, number: int, disposition: Disposition) -> None:
        if number in UNCATCHABLE or not 0 < number <= LAST_SIGNAL:
            raise os_error(errno.EINVAL)
        self.dispositions[number] = disposition

    def receive(self, number: int) -> None:
        if self.status is not None:
            return
        if number == SIGCONT:
            self._continue()
        disposition = self.dispositions.get(number, "default")
        if disposition == "ignore":
            return
        if self.is_host:
            self.system.on_host_signal(number)
        elif disposition == "catch":
            if number not in self.caught:
                self.caught.append(number)
                self.on_caught()
                self.system.gate.changed()
        elif number in STOPPING and number != SIGSTOP and self.system.is_orphaned(self.pgid):
            return  # POSIX: nobody would be there to resume it
        elif number not in HARMLESS and number not in self.pending:
            self.pending.append(number)
            if not self._fatal and disposition == "default" and self._is_certain_death(number):
                self._fatal = number
            if self._wait is FORK or not self.scheduler.ready & self.task.bit:
                self._withhold()
            if self.state == "running" or number == SIGKILL:
                self._start_landing()
            self.system.gate.changed()

    def _is_certain_death(self, number: int) -> bool:
        """If not, the search tries each order in which the pending signals can land."""
        if self.state == "stopped":
            return number == SIGKILL
        # Shells block signals around a fork.
        forking = self._wait is FORK or self._forked_at == self.scheduler.quiescences
        return not forking and number not in STOPPING and number not in DUMPING

    def land(self) -> None:
        if self.status is not None:
            self.continue_exit()
            return
        self._end_landing()
        number = self._fatal or self.pending[self.scheduler.pick(len(self.pending))]
        self.pending.remove(number)
        self._withhold()
        handler = self.dispositions.get(number)
        if isinstance(handler, int):
            self.note(f"handles {signal_name(number)} and exits with {handler}")
            self._die(handler << 8)
        elif number in STOPPING:
            self.note(f"is stopped by {signal_name(number)}")
            self.state, self.unreported = "stopped", number << 8 | 0x7F
            if SIGKILL in self.pending:
                self._fatal = SIGKILL
                self._start_landing()
            self._tell_parent()
        else:
            self.note(f"is killed by {signal_name(number)}")
            self._die(int(number))

    def _continue(self) -> None:
        was_held = self.held
        self.pending = [number for number in self.pending if number not in STOPPING]
        if self.state == "stopped":
            self.state, self.unreported = "running", CONTINUED
            self._tell_parent()
        if self.pending:
            self._start_landing()
        elif was_held:
            self._end_landing()
            self._resume()
            self.system.gate.changed()

    # Ending

    def exit(self, code: int) -> None:
        """Until it is a zombie, `continue_exit` is its next step."""
        self.note(f"exits with {code & 0xFF}")
        self._end_landing()
        self._begin_exit((code & 0xFF) << 8)

    def exit_from_actor(self, code: int) -> None:
        """The actor takes no further step, so the rest of the exit is left to the landing task."""
        self.note(f"exits with {code & 0xFF}")
        self._die((code & 0xFF) << 8)

    def _die(self, status: int) -> None:
        if self.actor is not None:
            self.system.abandon(self.actor)
        self._start_landing()
        self._begin_exit(status)

    def _begin_exit(self, status: int) -> None:
        self.status, self.state, self.unreported, self._wait = status, "running", None, TURN
        self.pending.clear()
        self.discard_program()
        self.continue_exit()

    def continue_exit(self) -> None:
        """The task that is taking this step stays ready if there is more to do."""
        if not self.close_for_exit():
            self._finish_exit()

    def discard_program(self) -> None:
        if self._body is not None:
            self._body.close()
            self._body = None

    def _finish_exit(self) -> None:
        system = self.system
        self._end_tasks()
        stopped = {p.pgid: None for p in system.processes.values() if p.state == "stopped"}
        attended = [pgid for pgid in stopped if not system.is_orphaned(pgid)]
        self.state = "zombie"
        for child in system.children(self.pid):
            child.ppid = INIT_PID
            if child.state == "zombie":
                child.reap()
        for pgid in attended:
            if system.is_orphaned(pgid):  # POSIX: its stopped members would otherwise stay for ever
                for member in system.group(pgid):
                    member.receive(SIGHUP)
                    member.receive(SIGCONT)
        parent = system.processes.get(self.ppid)
        if parent is None or parent.dispositions.get(SIGCHLD) == "ignore":
            self.reap()
        self._tell_parent()

    def reap(self) -> None:
        self.state = "reaped"
        self.system.reaped[self.pid] = self.system.processes.pop(self.pid)

    def _tell_parent(self) -> None:
        if parent := self.system.processes.get(self.ppid):
            parent.receive(SIGCHLD)
        self.system.gate.changed()
