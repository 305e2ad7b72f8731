"""Runs a parsed script.

`last` is true for a command after which the process has nothing left to do, so that it can exec a program
rather than fork one. That decides whom a signal to the shell's pid reaches, and the two shells differ: see
`execs_last`.
"""

import os
from collections.abc import Callable, Mapping
from functools import partial
from signal import SIGINT, SIGQUIT

from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.calls import FORK, Syscall
from backlog_sim.simos.shell import syntax as s
from backlog_sim.simos.shell.builtins import SPECIAL, find_builtin
from backlog_sim.simos.shell.expansion import expand_fields, expand_text
from backlog_sim.simos.shell.external import Replaced, run_program
from backlog_sim.simos.shell.jobs import reap_children, report, wait_for_foreground
from backlog_sim.simos.shell.redirection import Saved, keep, redirect, restore
from backlog_sim.simos.shell.state import Exit, Job, Jump, Shell
from backlog_sim.simos.shell.traps import run_exit_trap, run_traps
from backlog_sim.simos.shell.words import literal

BUSY_ROUNDS_PER_MS = 500
LONGEST_SPIN_MS = 50


def run_to_exit(shell: Shell, body: Callable[[], Syscall[int]]) -> Syscall[int]:
    """The whole life of a shell or a subshell."""
    shell.run, shell.substitute = run, _substitute
    try:
        try:
            status = yield from body()
        except Exit as exit:
            status = exit.status
        except Jump:
            status = 0
        return (yield from run_exit_trap(shell, status))
    except Replaced as replaced:
        return replaced.status


def execs_last(shell: Shell, body: s.Block, own_process: bool) -> bool:
    """Debian's dash does in a subshell and never with `-c`. bash does only if the text ends plainly."""
    if not shell.bash or not body.commands:
        return own_process
    *before, last = body.commands
    if not before and own_process and isinstance(last, s.Simple | s.Subshell):
        return True
    alone = not before or (body.last_on_own_line and not own_process)
    if alone and isinstance(last, s.AndOr):
        last = last.right
    return (
        isinstance(last, s.Simple) and not last.redirects and (alone or type(before[-1]) is not s.Background)
    )


def run(shell: Shell, command: s.Command, last: bool = False) -> Syscall[int]:
    tested = False
    status = 0
    match command:
        case s.Simple():
            status, tested = (yield from _simple(shell, command, last)), True
        case s.Block(commands):
            for index, each in enumerate(commands, 1):
                status = yield from run(shell, each, last and index == len(commands))
        case s.AndOr(left, operator, right):
            status = yield from _condition(shell, left)
            if (status == 0) == (operator == "&&"):
                status = yield from run(shell, right, last)
        case s.Not(body):
            status = int(not (yield from _condition(shell, body)))
        case s.Subshell(body) if last and not shell.traps:
            shell.jobs = []
            status = yield from run(shell, body, execs_last(shell, body, own_process=True))
        case s.Subshell() | s.Pipeline():
            job = yield from _start_job(shell, command, background=False)
            status, tested = (yield from wait_for_foreground(shell, job)), True
            yield from report(shell, job)
        case s.Background(body):
            job = yield from _start_job(shell, body, background=True)
            shell.jobs.append(job)
            shell.last_background = job.members[-1][0].pid
        case s.Redirected():
            status, tested = yield from _redirected(shell, command, last)
        case s.If(branches, otherwise):
            for condition, body in branches:
                if not (yield from _condition(shell, condition)):
                    otherwise = body
                    break
            status = yield from run(shell, otherwise, last)
        case s.While() | s.For():
            status = yield from _loop(shell, command)
    shell.status = status
    if shell.process.caught:
        yield from run_traps(shell)
    if status and tested and not shell.conditions and "errexit" in shell.options:
        raise Exit(status)
    return status


def _condition(shell: Shell, command: s.Command) -> Syscall[int]:
    shell.conditions += 1
    try:
        return (yield from run(shell, command))
    finally:
        shell.conditions -= 1


def _simple(shell: Shell, command: s.Simple, last: bool) -> Syscall[int]:
    shell.line, shell.substitution_status = command.line, 0
    if shell.jobs:
        reap_children(shell)
    argv = yield from expand_fields(shell, command.words)
    saved: Saved = []
    assigned: dict[str, str] = {}
    if shell.bash:
        assigned = yield from _assign(shell, command, lasting=not argv)
    if command.redirects and not (yield from redirect(shell, command.redirects, saved)):
        yield from restore(shell, saved)
        if not shell.bash and argv and argv[0] in SPECIAL:
            raise Exit(2)
        return 1 if shell.bash else 2
    if not shell.bash:
        assigned = yield from _assign(shell, command, lasting=not argv or argv[0] in SPECIAL)
    job = None
    try:
        if not argv:
            status = shell.substitution_status
        elif argv == ["exec"]:
            yield from keep(shell, saved)
            status = 0
        elif builtin := find_builtin(shell, argv):
            hidden = _shadow(shell, assigned)
            status = yield from builtin(shell, argv)
            _shadow(shell, hidden)
        else:
            status, job = yield from run_program(shell, argv, assigned, command.source, last)
    except (Exit, Jump):
        yield from restore(shell, saved)
        raise
    if job is not None and not shell.bash:  # dash reports while the redirections are still in place
        yield from report(shell, job)
    if saved:
        yield from restore(shell, saved)
    if job is not None and shell.bash:
        yield from report(shell, job)
    return status


def _assign(shell: Shell, command: s.Simple, lasting: bool) -> Syscall[dict[str, str]]:
    """Each assignment sees those before it."""
    assigned: dict[str, str] = {}
    hidden: dict[str, str | None] = {}
    for name, word in command.assignments:
        assigned[name] = yield from expand_text(shell, word)
        hidden = _shadow(shell, {name: assigned[name]}) | hidden
    if not lasting:
        _shadow(shell, hidden)
    return assigned


def _shadow(shell: Shell, values: Mapping[str, str | None]) -> dict[str, str | None]:
    """Sets or unsets variables. Returns what undoes that."""
    hidden = {name: shell.variables.pop(name, None) for name in values}
    shell.variables.update({name: value for name, value in values.items() if value is not None})
    return hidden


def _redirected(shell: Shell, command: s.Redirected, last: bool) -> Syscall[tuple[int, bool]]:
    """The status, and whether `set -e` looks at it."""
    shell.line = command.line
    saved: Saved = []
    before = shell.stdin_redirected
    shell.stdin_redirected = before or any(each.fd == 0 for each in command.redirects)
    try:
        if not (yield from redirect(shell, command.redirects, saved)):
            result = (1 if shell.bash else 2), True
        elif not isinstance(command.body, s.Subshell):
            result = (yield from run(shell, command.body)), False
        elif last and not shell.traps:
            yield from keep(shell, saved)
            result = (yield from run(shell, command.body, last)), True
        else:  # the subshell's redirections are its own, so a report of its death is not redirected
            job = yield from _start_job(shell, command.body, background=False)
            yield from restore(shell, saved)
            result = (yield from wait_for_foreground(shell, job)), True
            yield from report(shell, job)
    except (Exit, Jump):
        yield from restore(shell, saved)
        raise
    finally:
        shell.stdin_redirected = before
    yield from restore(shell, saved)
    return result


def _loop(shell: Shell, loop: s.While | s.For) -> Syscall[int]:
    values = (yield from expand_fields(shell, loop.words))[::-1] if isinstance(loop, s.For) else []
    pace, status = _Pace(shell), 0
    shell.loops += 1
    try:
        while True:
            try:
                if isinstance(loop, s.While):
                    yield from pace.round()
                    if ((yield from _condition(shell, loop.condition)) == 0) == loop.until:
                        return status
                elif values:
                    shell.variables[loop.name] = values.pop()
                else:
                    return status
                status = yield from run(shell, loop.body)
            except Jump as jump:
                status = shell.status = 0
                if jump.levels > 1 and shell.loops > 1:
                    raise Jump(jump.name, jump.levels - 1) from None
                if jump.name == "break":
                    return 0
    finally:
        shell.loops -= 1


class _Pace:
    """Makes a loop that never blocks take time, so that timers fire and other tasks run. One that changes
    nothing from round to round is polling, and pauses ever longer."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._before: object = None
        self._rounds = 0
        self._spin_ms = 1

    def round(self) -> Syscall[None]:
        process = self._shell.process
        self._rounds += 1
        if self._state() == self._before:
            yield from process.pause(Wait(self._shell.interrupted, "its next round", self._spin_ms))
            self._spin_ms = min(2 * self._spin_ms, LONGEST_SPIN_MS)
        elif self._rounds % BUSY_ROUNDS_PER_MS == 0:
            yield from process.sleep(1)
        self._before = self._state()

    def _state(self) -> object:
        shell = self._shell
        now_ms = shell.process.scheduler.clock.now_ms
        return dict(shell.variables), len(shell.arguments), shell.process.transfers, now_ms


# Subshells


def _start_job(shell: Shell, command: s.Command, background: bool) -> Syscall[Job]:
    process = shell.process
    commands = command.commands if isinstance(command, s.Pipeline) else (command,)
    members = []
    source = None
    if background and not (shell.bash and shell.stdin_redirected):
        source = process.open(os.devnull, os.O_RDONLY)
    for index, each in enumerate(commands, 1):
        yield FORK
        fds = process.inheritable_fds()
        ends = list(process.pipe()) if index < len(commands) else []
        if source is not None:
            fds[0] = source
        if ends:
            fds[1] = ends[1]
        child = shell.subshell(process.fork(_label(shell, each), fds))
        child.stdin_redirected |= index > 1
        if background:
            child.process.dispositions.update({SIGINT: "ignore", SIGQUIT: "ignore"})
        for fd in (source, *ends[1:]):
            if fd is not None:
                process.close(fd)
        source = ends[0] if ends else None
        inner = each.body if isinstance(each, s.Redirected) else each
        last = not shell.bash or isinstance(inner, s.Simple | s.Subshell)
        child.process.start(run_to_exit(child, partial(run, child, each, last)))
        members.append((child.process, inner.source if isinstance(inner, s.Simple | s.Subshell) else "..."))
    return Job(members)


def _substitute(shell: Shell, body: s.Block) -> Syscall[str]:
    process = shell.process
    yield FORK
    reader, writer = process.pipe()
    child = shell.subshell(process.fork(_label(shell, body), {**process.inheritable_fds(), 1: writer}))
    process.close(writer)
    child.in_substitution = True
    if shell.bash:
        child.options.discard("errexit")
    else:
        child.conditions = 0
    last = not shell.bash or execs_last(shell, body, own_process=False)
    child.process.start(run_to_exit(child, partial(run, child, body, last)))
    output = bytearray()
    pipe = process.description(reader)
    while True:  # only the shell can see this pipe, so a read needs no step of its own
        yield from process.pause(Wait(pipe.can_read, pipe.awaited_data))
        if not (data := pipe.read(pipe.available())):
            break
        if shell.bash and b"\0" in data and b"\0" not in output:
            yield from shell.complain("warning: command substitution: ignored null byte in input")
        output += data
    process.close(reader)
    job = Job([(child.process, "")])
    shell.substitution_status = yield from wait_for_foreground(shell, job)
    if shell.bash:
        shell.status = shell.substitution_status
    else:
        yield from report(shell, job)
    return os.fsdecode(bytes(output).replace(b"\0", b"").rstrip(b"\n"))


def _label(shell: Shell, command: s.Command) -> str:
    """The child's name in the timeline."""
    if isinstance(command, s.Block) and len(command.commands) == 1:
        command = command.commands[0]
    name = literal(command.words[0]) if isinstance(command, s.Simple) and command.words else None
    return os.path.basename(name) if name else "subshell"
