"""What one shell or subshell knows: variables, options, traps and jobs."""

import copy
import os
from collections.abc import Callable, Sequence
from signal import SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2

from backlog_sim.simos.calls import Syscall
from backlog_sim.simos.process import Process
from backlog_sim.simos.shell.syntax import Block, Command, refusal
from backlog_sim.simos.streams import put

EXIT = 0
"""The number of the EXIT trap."""
DEFAULT_IFS = " \t\n"
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TERMINATING = (SIGHUP, SIGINT, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM)
"""bash catches these while it has an EXIT trap, so as to run that before it dies."""
_SET_BY_BASH = ("BASH", "RANDOM", "SRANDOM", "SECONDS", "EPOCH", "PIPESTATUS", "LINENO", "HOSTNAME", "OSTYPE")


class Exit(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class Jump(Exception):
    """`break` or `continue`."""

    def __init__(self, name: str, levels: int) -> None:
        self.name = name
        self.levels = levels


class Job:
    def __init__(self, members: list[tuple[Process, str]]) -> None:
        self.members = members
        """Each process with the text of its command."""
        self.reported = False

    @property
    def done(self) -> bool:
        return not any(process.alive for process, _ in self.members)


class Shell:
    # Set by the interpreter, which the modules that it imports call back.
    run: Callable[["Shell", Command], Syscall[int]]
    substitute: Callable[["Shell", Block], Syscall[str]]

    def __init__(self, process: Process, bash: bool, name: str, arguments: Sequence[str]) -> None:
        self.process = process
        self.bash = bash
        self.name = name
        self.arguments = list(arguments)
        self.variables = {"PATH": DEFAULT_PATH, **process.env, "IFS": DEFAULT_IFS, "PPID": str(process.ppid)}
        self.exported = dict.fromkeys([*process.env, "PWD"])
        inherited = process.env.get("PWD", "")
        if inherited != process.cwd and not _same_directory(inherited, process.cwd):
            self.variables["PWD"] = process.cwd
        self.directory = self.variables["PWD"]
        """The working directory as `cd` was given it, with symbolic links."""
        self.options: set[str] = set()
        self.pid = process.pid
        self.status = 0
        self.line = 1
        self.lines_before = 0
        """Those of stdin that were parsed before the current text."""
        self.last_background: int | None = None
        self.jobs: list[Job] = []
        self.traps: dict[int, str] = {}
        self.untrappable = [number for number, how in process.dispositions.items() if how == "ignore"]
        """POSIX: those that were ignored when the shell started."""
        self.status_before_trap: int | None = None
        self.substitution_status = 0
        self.conditions = 0
        """How many commands whose status is tested enclose this one. There `set -e` does nothing."""
        self.loops = 0
        self.in_substitution = False
        self.stdin_redirected = False
        self.defers_interrupt = bash
        """SIGINT waits for the foreground command to end."""

    def subshell(self, process: Process) -> "Shell":
        child = copy.copy(self)
        child.process, child.jobs, child.status_before_trap = process, [], None
        child.variables, child.exported = dict(self.variables), dict(self.exported)
        child.options, child.arguments = set(self.options), list(self.arguments)
        child.traps, child.defers_interrupt = {}, self.bash
        if self.bash:
            child.loops = 0
        return child

    def environment(self, extra: dict[str, str]) -> dict[str, str]:
        variables = self.variables
        return {name: variables[name] for name in self.exported if name in variables} | extra

    def value(self, name: str) -> str | None:
        if name in self.variables:
            return self.variables[name]
        if name.isdigit():
            values = [self.name, *self.arguments]
            return values[int(name)] if int(name) < len(values) else None
        numbers = {"?": self.status, "$": self.pid, "!": self.last_background, "#": len(self.arguments)}
        if name in numbers:
            return None if numbers[name] is None else str(numbers[name])
        if name in ("@", "*"):
            return " ".join(self.arguments)
        if self.bash and name == "BASHPID":
            return str(self.process.pid)
        if name == "-" or (self.bash and (name.startswith(_SET_BY_BASH) or name in ("_", "UID", "EUID"))):
            raise refusal(f"the shell's own variable ${name}")
        return None

    def complain(self, dash: str, bash: str | None = None) -> Syscall[None]:
        """Writes an error message in this shell's words."""
        text = bash if self.bash and bash is not None else dash
        yield from put(self.process, 2, f"{self.prefix()}{text}\n")

    def prefix(self) -> str:
        return f"{self.name}: {'line ' if self.bash else ''}{self.lines_before + self.line}: "

    def set_trap(self, number: int, action: str | None) -> None:
        """None restores the default, and an empty action ignores the signal."""
        if number in self.untrappable:
            return
        self.traps.pop(number, None)
        if action:
            self.traps[number] = action
        dispositions = self.process.dispositions
        if number != EXIT:
            dispositions[number] = "default" if action is None else "catch" if action else "ignore"
        if self.bash:
            for other in (*TERMINATING, SIGQUIT):
                if other not in self.traps and dispositions.get(other) != "ignore":
                    # bash ignores SIGQUIT, though not in the programs that it starts.
                    caught = self.process.pid == self.pid if other == SIGQUIT else EXIT in self.traps
                    dispositions[other] = "catch" if caught else "default"

    def fatal_signal(self) -> int | None:
        """One that was caught only so that the EXIT trap can run."""
        caught = self.process.caught
        return next((n for n in caught if n not in self.traps and n in TERMINATING), None) if caught else None

    def interrupted(self) -> bool:
        return any(number in self.traps or number in TERMINATING for number in self.process.caught)


def _same_directory(path: str, other: str) -> bool:
    try:
        return os.path.isabs(path) and os.path.samefile(path, other)
    except OSError:
        return False
