"""What a child of the host would inherit now. Commands are the watcher's children, and must get the same."""

import os
import re
import resource
from typing import NamedTuple

from backlog.host import procfs
from backlog.host.wire import LINUX

_LIMITS = sorted({getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")})
_STATUS = re.compile(rb"\n(?:Umask|Cap...|NoNewPrivs|Seccomp|Seccomp_filters|Cpus_allowed):\t(.*)")


class InheritedState(NamedTuple):
    umask: int
    """The host's umask, which is sent with each command."""
    user: object
    """The user and group ids. The host has one watcher for each set of them."""
    restrictions: object
    """Limits, capabilities and the like. Some cannot be undone, so a change replaces the watcher."""


def user() -> object:
    return os.getuid(), os.geteuid(), os.getgid(), os.getegid(), *os.getgroups()


def current() -> InheritedState:
    limits = (os.getpriority(os.PRIO_PROCESS, os.getpid()), *map(resource.getrlimit, _LIMITS))
    status = _STATUS.findall(procfs.read("/proc/self/status")) if LINUX else []
    if status and len(status[0]) == len("0022"):
        return InheritedState(int(status[0], 8), user(), (limits, status[1:]))
    umask = os.umask(0o077)  # the only other way to ask; for that moment, other threads' files are private
    os.umask(umask)
    return InheritedState(umask, user(), (limits, status))


def environment() -> dict[bytes, bytes]:
    encoded: dict[bytes, bytes] | None = getattr(os.environ, "_data", None)  # saves decoding every variable
    return encode(dict(os.environ)) if encoded is None else encoded.copy()


def encode(env: dict[str, str]) -> dict[bytes, bytes]:
    return {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
