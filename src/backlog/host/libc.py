"""System calls that `os` lacks in portable builds of Python, such as conda's, though the system has them."""

import ctypes
import errno
import functools
import os

from backlog.host.wire import LINUX

_libc = ctypes.CDLL(None, use_errno=True)
_SYS_PIDFD_SEND_SIGNAL, _SYS_PIDFD_OPEN = 424, 434
_PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 15, 36
_POSIX_SPAWN_SETSIGDEF = 4
_POSIX_SPAWN_SETSID = 0x80 if LINUX else 0x400


def pidfd_open(pid: int) -> int:
    if not LINUX:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    return _checked(_libc.syscall(*map(ctypes.c_long, (_SYS_PIDFD_OPEN, pid, 0))))


def pidfd_send_signal(pidfd: int, number: int) -> None:
    _checked(_libc.syscall(*map(ctypes.c_long, (_SYS_PIDFD_SEND_SIGNAL, pidfd, number, 0, 0))))


def become_subreaper(name: bytes) -> None:
    _checked(_libc.prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(_libc.prctl(_PR_SET_NAME, name))


def scheduling() -> tuple[int, set[int] | None]:
    """The calling thread's niceness, and the CPUs that it may use."""
    return os.getpriority(os.PRIO_PROCESS, 0), os.sched_getaffinity(0) if LINUX else None


def spawn_in_new_session(argv: list[bytes], env: bytes) -> int:
    """Searches the caller's own PATH. Returns the pid once the program has replaced the child."""
    pid = ctypes.c_int()
    if number := _libc.posix_spawnp(
        ctypes.byref(pid), argv[0], None, _attributes(), _strings(argv), _environment(env)
    ):
        raise OSError(number, os.strerror(number))
    return pid.value


@functools.cache
def _attributes() -> "ctypes.Array[ctypes.c_char]":
    """A new session, with every signal at its default."""
    attributes = ctypes.create_string_buffer(1024)
    number = (
        _libc.posix_spawnattr_init(attributes)
        or _libc.posix_spawnattr_setsigdefault(attributes, b"\xff" * 128)
        or _libc.posix_spawnattr_setflags(attributes, _POSIX_SPAWN_SETSID | _POSIX_SPAWN_SETSIGDEF)
    )
    if number:
        raise OSError(number, os.strerror(number))
    return attributes


@functools.lru_cache(maxsize=1)
def _environment(env: bytes) -> "ctypes.Array[ctypes.c_char_p]":
    return _strings(env.split(b"\0")[:-1])


def _strings(items: list[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * (len(items) + 1))(*items)


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result
