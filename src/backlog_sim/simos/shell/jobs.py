"""Waiting for the shell's children, and what each shell says of one that a signal killed."""

from collections.abc import Callable
from signal import SIGINT, SIGPIPE, SIGTERM, strsignal

from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.calls import TURN, Syscall
from backlog_sim.simos.process import Process
from backlog_sim.simos.shell.state import Job, Shell
from backlog_sim.simos.shell.syntax import refusal
from backlog_sim.simos.shell.traps import run_traps
from backlog_sim.simos.streams import put


def reap_children(shell: Shell) -> None:
    for child in shell.process.system.children(shell.process.pid):
        if child.state == "zombie":
            child.reap()


def wait_until(shell: Shell, holds: Callable[[], object], what: Callable[[], str]) -> Syscall[None]:
    """Meanwhile it reaps each background job that ends."""

    def woken() -> object:
        return holds() or any(p.state == "zombie" for job in shell.jobs for p, _ in job.members)

    while not holds():
        yield from shell.process.pause(Wait(woken, what))
        reap_children(shell)
    reap_children(shell)


def wait_for_foreground(shell: Shell, job: Job) -> Syscall[int]:
    """Traps wait until it has ended."""
    process = shell.process
    defers = shell.defers_interrupt and process.dispositions.get(SIGINT, "default") == "default"
    if defers:
        process.dispositions[SIGINT] = "catch"
    yield from wait_until(
        shell, lambda: job.done or shell.fatal_signal() not in (None, SIGINT), lambda: _awaited([job])
    )
    if defers:
        del process.dispositions[SIGINT]
    if not job.done:
        return shell.status
    if shell.bash and shell.fatal_signal() == SIGINT and job.members[-1][0].status != SIGINT:
        process.caught.remove(SIGINT)  # bash takes it that the command has dealt with it
    return job_status(shell, job)


def report(shell: Shell, job: Job, foreground: bool = True) -> Syscall[None]:
    if not job.done:
        return
    if not shell.bash:
        for process, _ in job.members:
            if _signal(process) not in (0, SIGINT, SIGPIPE):
                yield from put(shell.process, 2, f"{_ending(process)}\n")
        return
    for each in [other for other in shell.jobs if other.done and other is not job] + [job]:
        last = each.members[-1][0]
        number = 0 if each.reported or shell.in_substitution else _signal(last)
        each.reported = True
        if number in (0, SIGINT, SIGPIPE):
            continue
        if number != SIGTERM and number not in shell.traps:
            lines = [
                f"{process.pid:5} {_ending(process):24}{'| ' if index else ''}{source}\n"
                for index, (process, source) in enumerate(each.members)
            ]
            yield from put(shell.process, 2, shell.prefix() + "     ".join(lines))
        elif foreground and each is job:
            yield from put(shell.process, 2, f"{_ending(last)}\n")


def job_status(shell: Shell, job: Job) -> int:
    codes = [128 + _signal(p) if _signal(p) else (p.status or 0) >> 8 for p, _ in job.members]
    return next((code for code in reversed(codes) if code), 0) if "pipefail" in shell.options else codes[-1]


def wait(shell: Shell, argv: list[str]) -> Syscall[int]:
    """The `wait` built-in, which a trapped signal cuts short."""
    if len(argv) == 1:
        if status := (yield from _wait_for(shell, shell.jobs)):
            return status
        if shell.bash and shell.jobs:
            yield from report(shell, shell.jobs[-1], foreground=False)
            shell.jobs = []
    status = 0
    for text in argv[1:]:
        if not text.isdigit():
            raise refusal(f"`wait {text}`")
        job = next((j for j in shell.jobs if any(p.pid == int(text) for p, _ in j.members)), None)
        if job is None:
            if shell.bash:
                yield from shell.complain(f"wait: pid {text} is not a child of this shell")
            status = 127
            continue
        if not shell.bash and any(process.pending for process, _ in job.members):
            yield TURN  # dash is silent about a job that died before the `wait` began
        told = shell.bash or not job.done
        if status := (yield from _wait_for(shell, [job])):
            return status
        if told:
            yield from report(shell, job, foreground=False)
        status = job_status(shell, job)
    return status


def _wait_for(shell: Shell, jobs: list[Job]) -> Syscall[int]:
    """0, or the status for the signal that interrupted it."""
    yield from wait_until(
        shell, lambda: shell.interrupted() or all(job.done for job in jobs), lambda: _awaited(jobs)
    )
    if shell.fatal_signal() is not None:  # the EXIT trap sees the status from before the `wait`
        yield from run_traps(shell)
    return 128 + shell.process.caught[-1] if shell.interrupted() else 0


def _awaited(jobs: list[Job]) -> str:
    return " and ".join([p.name for job in jobs for p, _ in job.members if p.alive]) + " to exit"


def _signal(process: Process) -> int:
    return (process.status or 0) & 0x7F


def _ending(process: Process) -> str:
    if number := _signal(process):
        return strsignal(number) or f"Signal {number}"
    return f"Exit {process.status >> 8}" if process.status else "Done"
