"""Applies a command's redirections to the shell's descriptors, and undoes them."""

import errno
import os
from collections.abc import Sequence

from backlog_sim.simos.calls import TURN, Syscall, os_error
from backlog_sim.simos.shell.expansion import expand_fields, expand_text
from backlog_sim.simos.shell.state import Shell
from backlog_sim.simos.shell.syntax import Redirect, refusal

Saved = list[tuple[int, int | None]]
"""Each redirected descriptor, with the copy of what it was, if it was open."""

_FIRST_COPY = 10
_FLAGS = {
    "<": os.O_RDONLY,
    ">": os.O_WRONLY | os.O_CREAT | os.O_TRUNC,
    ">>": os.O_WRONLY | os.O_CREAT | os.O_APPEND,
}


def redirect(shell: Shell, redirects: Sequence[Redirect], saved: Saved) -> Syscall[bool]:
    """False if one fails. Since the old descriptors are kept in `saved`, no pipe closes here."""
    process = shell.process
    targets = []
    for _, _, word in redirects:
        if not shell.bash:
            targets.append((yield from expand_text(shell, word)))
        elif len(fields := (yield from expand_fields(shell, [word]))) == 1:
            targets.append(fields[0])
        else:
            raise refusal("an ambiguous redirection")
    for (fd, operator, _), target in zip(redirects, targets, strict=True):
        if operator == "&" and target != "-" and not (target.isdigit() and len(target) == 1):
            raise refusal(f"the redirection `>&{target}`")
        if operator != "&" and target != "/dev/null":
            yield TURN
        saved.append((fd, process.dup(fd, _FIRST_COPY) if fd in process.fds else None))
        try:
            if operator != "&":
                opened = process.open(target, _FLAGS[operator])
                process.dup2(opened, fd)
                process.set_inheritable(fd, True)
                if opened != fd:
                    process.close(opened)
            elif target == "-":
                if fd in process.fds:
                    process.close(fd)
            elif int(target) not in process.fds and int(target) != fd:
                raise os_error(errno.EBADF)
            elif int(target) != fd:
                process.dup2(int(target), fd)
        except OSError as error:
            yield from shell.complain(_in_dash(operator, target, error), f"{target}: {error.strerror}")
            return False
    return True


def restore(shell: Shell, saved: Saved) -> Syscall[None]:
    process = shell.process
    for fd, copy in reversed(saved):
        if process.gives_up_pipe_end([fd]):
            yield TURN
        if copy is not None:
            process.dup2(copy, fd)
            process.close(copy)
        elif fd in process.fds:
            process.close(fd)
    saved.clear()


def keep(shell: Shell, saved: Saved) -> Syscall[None]:
    """Makes the redirections last, as `exec` does."""
    for _, copy in saved:
        if copy is not None:
            if shell.process.gives_up_pipe_end([copy]):
                yield TURN
                shell.process.note("closes its end of a pipe")
            shell.process.close(copy)
    saved.clear()


def _in_dash(operator: str, target: str, error: OSError) -> str:
    if operator == "&":
        return f"{target}: {error.strerror}"
    verb, missing = ("open", "No such file") if operator == "<" else ("create", "Directory nonexistent")
    reason = missing if error.errno in (errno.ENOENT, errno.ENOTDIR) else error.strerror
    return f"cannot {verb} {target}: {reason}"
