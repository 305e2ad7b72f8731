"""The calls of `os` and `fcntl` on descriptors. Pipes are simulated, and ordinary files are real."""

import errno
import fcntl
import os
import stat
import struct
import termios
from collections.abc import Callable
from typing import Any

from backlog_sim.simos import real as real_calls
from backlog_sim.simos.calls import Unsupported, os_error
from backlog_sim.simos.descriptors import RealFile
from backlog_sim.simos.fdtable import FIRST_FD
from backlog_sim.simos.pipes import End, Socket
from backlog_sim.usercode.patching import Handler, real, table
from backlog_sim.usercode.stdlib.simthread import SimThread

_SET_PIPE_SIZE, _GET_PIPE_SIZE = 1031, 1032
for _name in real_calls.NAMES:
    setattr(real_calls, _name, real(getattr(real_calls, _name)))


def is_simulated(thread: SimThread, fd: object) -> bool:
    process = thread.process
    return isinstance(fd, int) and (
        fd >= FIRST_FD or (not process.is_host and (process.sealed or fd in process.fds))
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
    if thread.process.sealed and (sink := thread.process.description(fd)).discards and sink.writable:
        return len(data)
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


def _close(thread: SimThread, original: Any, /, fd: int) -> None:
    if is_simulated(thread, fd):
        close(thread, fd)
    elif fd in (0, 1, 2):  # no pipe could take its number, and pytest would be left without it
        thread.refuse(f"closed its real descriptor {fd}", "Replace `sys.stdout` or its kin instead.")
    else:
        original(fd)


def _close_range(thread: SimThread, original: Any, low: int, high: int, /) -> None:
    for fd in sorted(thread.process.fds):
        if low <= fd < high and fd in thread.process.fds:
            close(thread, fd)
    if thread.process.is_host and low < FIRST_FD:
        original(low, min(high, FIRST_FD))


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


def _open(thread: SimThread, original: Any, /, path: Any, flags: int, mode: int = 0o777, **more: Any) -> Any:
    if not thread.process.sealed:
        return original(path, flags, mode, **more)
    if more.get("dir_fd") is not None:
        thread.refuse("opened a file by `dir_fd`", "Give its path.")
    thread.point()
    try:
        return thread.process.open(os.fsdecode(path), flags, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    except Unsupported as error:
        thread.refuse(f"opened {error.what}", error.advice_sentence)


def _dup2(thread: SimThread, original: Any, fd: int, fd2: int, inheritable: bool = True) -> Any:
    if is_simulated(thread, fd2):
        return thread.process.dup2(fd, fd2, inheritable)
    if is_simulated(thread, fd):
        thread.refuse(f"put a pipe in place of its real descriptor {fd2}", "Replace `sys.stdout` instead.")
    return original(fd, fd2, inheritable)


def _fstat(thread: SimThread, fd: int, **_: object) -> os.stat_result:
    if isinstance(file := thread.process.description(fd), RealFile):
        return real_calls.fstat(file.fd)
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
        copy = process.dup(fd, argument)
        process.set_inheritable(copy, command == fcntl.F_DUPFD)
        return copy
    if command in (_GET_PIPE_SIZE, _SET_PIPE_SIZE):
        if not isinstance(description, End) or isinstance(description, Socket):
            raise os_error(errno.EBADF)
        if command == _SET_PIPE_SIZE:
            description.incoming.resize(argument)
            process.system.gate.changed()
        return description.incoming.size
    if command == fcntl.F_SETFL:
        process.set_blocking(fd, not argument & os.O_NONBLOCK)
    elif command == fcntl.F_SETFD:
        process.set_inheritable(fd, not argument & fcntl.FD_CLOEXEC)
    else:
        thread.refuse(
            f"made `fcntl` call {command} on a pipe", "Leave the pipe's locks and owner as they are."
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


def _on_files(number: int) -> Handler:
    """For a call that only an ordinary file takes. On anything else it fails with this errno."""

    def handle(thread: SimThread, original: Any, fd: Any, *args: Any) -> Any:
        if not is_simulated(thread, number_of(fd)):
            return original(fd, *args)
        file = thread.process.description(number_of(fd))
        if not isinstance(file, RealFile):
            raise os_error(number)
        return original(file.fd, *args)

    return handle


def _process_call(name: str) -> Handler:
    return on_simulated(lambda thread, *args: getattr(thread.process, name)(*args))


def _copying(thread: SimThread, original: Any, *args: Any, **kwargs: Any) -> Any:
    if any(is_simulated(thread, fd) for fd in args[:2]):
        raise os_error(errno.EINVAL)  # callers fall back on read and write, as they must on other systems
    return original(*args, **kwargs)


HANDLERS = table(
    (os, "pipe pipe2", _pipe),
    (os, "open", _open),
    (os, "read", on_simulated(read)),
    (os, "write", on_simulated(write)),
    (os, "readv", on_simulated(_readv)),
    (os, "readinto", on_simulated(lambda thread, fd, buffer: _readv(thread, fd, [buffer]))),
    (os, "writev", on_simulated(lambda thread, fd, buffers: write(thread, fd, b"".join(buffers)))),
    (os, "close", _close),
    (os, "closerange", _close_range),
    (os, "dup2", _dup2),
    (os, "fstat stat", on_simulated(_fstat)),
    *[
        (os, name, _process_call(name))
        for name in ("dup", "get_blocking", "set_blocking", "get_inheritable", "set_inheritable")
    ],
    (os, "isatty", on_simulated(lambda thread, fd: False)),
    (os, "lseek pread pwrite", _on_files(errno.ESPIPE)),
    (os, "fsync fdatasync ftruncate", _on_files(errno.EINVAL)),
    (os, "sendfile splice copy_file_range", _copying),
    (fcntl, "fcntl", on_simulated(_fcntl)),
    (fcntl, "ioctl", on_simulated(_ioctl)),
)
