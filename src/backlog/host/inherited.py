"""What a child of the host would inherit now. Commands are the watcher's children, and must get the same."""

import os
import re
import resource
from typing import NamedTuple

from backlog.host import libc, procfs
from backlog.host.wire import LINUX, open_fd

_LIMITS = sorted({getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")})
_STATUS = re.compile(rb"\n(?:Umask|Cap...|NoNewPrivs|Seccomp|Seccomp_filters):\t(.*)")


class InheritedState(NamedTuple):
    user: object
    """The user and group ids. The host has one watcher for each set of them."""
    restrictions: object
    """Limits, capabilities and the like. Some cannot be undone, so a change replaces the watcher."""
    niceness: int
    """The calling thread's, as is `cpus`. Both are sent with each command."""
    cpus: set[int] | None
    umask: int | None
    """None where the system does not tell."""


def user() -> object:
    return os.getuid(), os.geteuid(), os.getgid(), os.getegid(), *os.getgroups()


def current() -> InheritedState:
    status = _STATUS.findall(procfs.read("/proc/self/status")) if LINUX else []
    umask = int(status.pop(0), 8) if status and len(status[0]) == len("0022") else None
    restrictions = status, *map(resource.getrlimit, _LIMITS)
    return InheritedState(user(), restrictions, *libc.scheduling(), umask)


def umask_in(directory: str) -> int:
    """The umask, from a new file. `os.umask` tells only by setting it, which other threads would feel."""
    path = f"{directory}/umask"
    fd = open_fd(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777)
    try:
        return ~os.fstat(fd).st_mode & 0o777
    finally:
        os.close(fd)
        os.unlink(path)


def environment() -> dict[bytes, bytes]:
    encoded: dict[bytes, bytes] | None = getattr(os.environ, "_data", None)  # saves decoding every variable
    return encode(dict(os.environ)) if encoded is None else encoded.copy()


def encode(env: dict[str, str]) -> dict[bytes, bytes]:
    return {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
