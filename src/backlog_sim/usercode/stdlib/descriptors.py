"""The calls of `os` and `fcntl` on descriptors. Pipes are simulated, and ordinary files are real."""

import errno
import fcntl
import os
import stat
import struct
import termios
from collections.abc import Callable
from typing import Any

from backlog_sim.simos.calls import os_error
from backlog_sim.simos.fdtable import FIRST_FD
from backlog_sim.simos.pipes import Socket
from backlog_sim.usercode.patching import Handler, table
from backlog_sim.usercode.stdlib.simthread import SimThread

PIPE_SIZE = 65_536


def is_simulated(thread: SimThread, fd: object) -> bool:
    return isinstance(fd, int) and (
        fd >= FIRST_FD or (not thread.process.is_host and fd in thread.process.fds)
    )


def number_of(file: Any) -> Any:
    return file if isinstance(file, int) or not hasattr(file, "fileno") else file.fileno()


def on_simulated(call: Callable[..., Any]) -> Handler:
    """A handler that leaves a real descriptor, which is the first argument, to the real function."""

    def handle(thread: SimThread, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        fd = number_of(args[0] if args else kwargs.get("fd"))
        if not is_simulated(thread, fd):
            return original(*args, **kwargs)
        kwargs.pop("fd", None)
        return call(thread, fd, *args[1:], **kwargs)

    return handle


def read(thread: SimThread, fd: int, size: int) -> bytes:
    try:
        data = thread.call(thread.process.read(fd, size))
    except BlockingIOError:
        thread.polled()
        raise
    if data:
        thread.moved_on()
        _note(thread, fd, "reads", data)
    else:
        thread.polled()
    return data


def write(thread: SimThread, fd: int, data: Any) -> int:
    data = bytes(memoryview(data))
    try:
        size = thread.call(thread.process.write(fd, data))
    except BlockingIOError:
        thread.polled()
        raise
    thread.moved_on()
    _note(thread, fd, "writes", data)
    return size


def _note(thread: SimThread, fd: int, verb: str, data: bytes) -> None:
    # A socket pair is mostly an event loop waking itself, and a simulated program notes its own transfers.
    if (
        thread.execution.verbose
        and thread.process.is_host
        and not isinstance(thread.process.fds.get(fd), Socket)
    ):
        thread.note(f"{verb} {data[:30]!r}{'…' * (len(data) > 30)}")


def close(thread: SimThread, fd: int) -> None:
    process = thread.process
    if process.gives_up_pipe_end([fd]):
        thread.point()
        thread.moved_on()
    process.close(fd)


def _readv(thread: SimThread, fd: int, buffers: list[Any]) -> int:
    views = [memoryview(buffer).cast("B") for buffer in buffers]
    left = data = read(thread, fd, sum(map(len, views)))
    for view in views:
        view[: min(len(view), len(left))], left = left[: len(view)], left[len(view) :]
    return len(data)


def _pipe(thread: SimThread, _: Any, flags: int = os.O_CLOEXEC) -> tuple[int, int]:
    process = thread.process
    fds = process.pipe()
    for fd in fds:
        process.set_blocking(fd, not flags & os.O_NONBLOCK)
        process.set_inheritable(fd, not flags & os.O_CLOEXEC)
    return fds


def _dup2(thread: SimThread, original: Any, fd: int, fd2: int, inheritable: bool = True) -> Any:
    if is_simulated(thread, fd2):
        return thread.process.dup2(fd, fd2, inheritable)
    if is_simulated(thread, fd):
        thread.refuse(f"put a pipe in place of its real descriptor {fd2}", "Replace `sys.stdout` instead.")
    return original(fd, fd2, inheritable)


def _fstat(thread: SimThread, fd: int) -> os.stat_result:
    mode = thread.process.file_type(fd) | stat.S_IRUSR | stat.S_IWUSR
    return os.stat_result((mode, fd, 0, 1, os.getuid(), os.getgid(), 0, 0, 0, 0), {"st_blksize": 4096})


def _fcntl(thread: SimThread, fd: int, command: int, argument: Any = 0) -> int:
    process = thread.process
    description = process.description(fd)
    if command == fcntl.F_GETFL:
        access = (
            os.O_RDONLY if not description.writable else os.O_RDWR if description.readable else os.O_WRONLY
        )
        return access | (0 if description.blocking else os.O_NONBLOCK)
    if command == fcntl.F_GETFD:
        return 0 if process.get_inheritable(fd) else fcntl.FD_CLOEXEC
    if command in (fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC):
        return process.dup(fd, argument)
    if command == getattr(fcntl, "F_GETPIPE_SZ", None):
        return PIPE_SIZE
    if command == fcntl.F_SETFL:
        process.set_blocking(fd, not argument & os.O_NONBLOCK)
    elif command == fcntl.F_SETFD:
        process.set_inheritable(fd, not argument & fcntl.FD_CLOEXEC)
    else:
        thread.refuse(
            f"made `fcntl` call {command} on a pipe", "Leave the pipe's size and locks as they are."
        )
    return 0


def _ioctl(thread: SimThread, fd: int, request: int, argument: Any = 0, mutate: bool = True) -> Any:
    if request != termios.FIONREAD:
        raise os_error(errno.ENOTTY)
    thread.point()
    thread.polled()
    packed = struct.pack("i", thread.process.available(fd))
    view = memoryview(argument).cast("B") if not isinstance(argument, str) else memoryview(argument.encode())
    if view.readonly or not mutate:
        return (packed + bytes(view[4:]))[: len(view)]
    view[:4] = packed
    return 0


def _failing(number: int) -> Handler:
    def fail(thread: SimThread, fd: int, *_: object) -> None:
        thread.process.description(fd)
        raise os_error(number)

    return on_simulated(fail)


def _process_call(name: str) -> Handler:
    return on_simulated(lambda thread, *args: getattr(thread.process, name)(*args))


def _copying(thread: SimThread, original: Any, *args: Any, **kwargs: Any) -> Any:
    if any(is_simulated(thread, fd) for fd in args[:2]):
        raise os_error(errno.EINVAL)  # callers fall back on read and write, as they must on other systems
    return original(*args, **kwargs)


HANDLERS = table(
    (os, "pipe pipe2", _pipe),
    (os, "read", on_simulated(read)),
    (os, "write", on_simulated(write)),
    (os, "readv", on_simulated(_readv)),
    (os, "writev", on_simulated(lambda thread, fd, buffers: write(thread, fd, b"".join(buffers)))),
    (os, "close", on_simulated(close)),
    (os, "dup2", _dup2),
    (os, "fstat", on_simulated(_fstat)),
    *[
        (os, name, _process_call(name))
        for name in ("dup", "get_blocking", "set_blocking", "get_inheritable", "set_inheritable")
    ],
    (os, "isatty", on_simulated(lambda thread, fd: False)),
    (os, "lseek pread pwrite", _failing(errno.ESPIPE)),
    (os, "fsync fdatasync ftruncate", _failing(errno.EINVAL)),
    (os, "sendfile splice copy_file_range", _copying),
    (fcntl, "fcntl", on_simulated(_fcntl)),
    (fcntl, "ioctl", on_simulated(_ioctl)),
)
