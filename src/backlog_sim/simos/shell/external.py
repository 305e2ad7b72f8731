"""Starts a program that is not built into the shell."""

import errno
import os
from signal import SIGQUIT

from backlog_sim.simos.calls import FORK, Syscall
from backlog_sim.simos.shell.jobs import wait_for_foreground
from backlog_sim.simos.shell.state import Exit, Job, Shell
from backlog_sim.simos.shell.syntax import refusal


class Replaced(Exception):
    """The program that the shell became has ended. No trap runs."""

    def __init__(self, status: int) -> None:
        self.status = status


def run_program(
    shell: Shell, argv: list[str], assigned: dict[str, str], source: str, last: bool
) -> Syscall[tuple[int, Job | None]]:
    process, explicit = shell.process, argv[0] == "exec"
    if explicit:
        argv = argv[1:]
        if argv[0].startswith("-"):
            raise refusal(f"`exec {argv[0]}`")
    env = shell.environment(assigned)
    path = assigned.get("PATH", shell.variables.get("PATH", ""))
    try:
        main = process.system.find_program(argv, None, process.cwd, {"PATH": path})
    except OSError as error:
        status = yield from _complain(shell, argv[0], error, explicit)
        if explicit:
            raise Exit(status) from None
        return status, None
    if explicit or (last and not shell.traps):
        if SIGQUIT not in shell.traps and process.dispositions.get(SIGQUIT) == "catch":
            del process.dispositions[SIGQUIT]  # bash's own, which is not worth a step
        raise Replaced((yield from process.exec(main, argv, env)))
    yield FORK
    child = process.fork(os.path.basename(argv[0]), process.inheritable_fds())
    child.start(child.exec(main, argv, env))
    job = Job([(child, source)])
    return (yield from wait_for_foreground(shell, job)), job


def _complain(shell: Shell, name: str, error: OSError, explicit: bool) -> Syscall[int]:
    missing, full = error.errno == errno.ENOENT, os.path.join(shell.directory, name.removeprefix("./"))
    dash = f"{'exec: ' if explicit else ''}{name}: {'not found' if missing else error.strerror}"
    if not name:
        dash = dash.replace("not found", "Permission denied")
    if "/" not in name and missing:
        bash = dash if explicit else f"{name}: command not found"
    else:
        bash = f"{full if explicit else name}: {'Is a directory' if os.path.isdir(full) else error.strerror}"
    yield from shell.complain(dash, bash)
    if shell.bash and explicit and not missing:
        yield from shell.complain(f"exec: {full}: cannot execute: {bash.rpartition(': ')[2]}")
    return 127 if missing else 126
