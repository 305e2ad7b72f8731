"""File objects over simulated descriptors: the real buffered and text layers, on a raw layer of ours."""

import errno
import io
import os
import stat
import sys
import threading
import warnings
from collections.abc import Callable
from traceback import walk_stack
from typing import Any

from backlog_sim.simos.calls import os_error
from backlog_sim.simos.process import Process
from backlog_sim.usercode.patching import table, thread_context
from backlog_sim.usercode.stdlib.descriptors import is_simulated
from backlog_sim.usercode.stdlib.simthread import SimThread

_CREATING = {"r": 0, "w": os.O_CREAT | os.O_TRUNC, "a": os.O_CREAT | os.O_APPEND, "x": os.O_CREAT | os.O_EXCL}
_BUFFER_BYTES = io.DEFAULT_BUFFER_SIZE if sys.version_info >= (3, 14) else 4096
"""What `open` gives a pipe."""


class RawFile(io.RawIOBase):
    """As `io.FileIO`."""

    def __init__(self, process: Process, fd: int, mode: str, closefd: bool) -> None:
        self.name: object = fd
        self.mode = mode
        self.closefd = closefd
        self._fd = fd
        self._process = process
        self._seekable = process.file_type(fd) == stat.S_IFREG

    def fileno(self) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        return self._fd

    def readable(self) -> bool:
        return self.fileno() >= 0 and (self.mode == "rb" or "+" in self.mode)

    def writable(self) -> bool:
        return self.fileno() >= 0 and self.mode != "rb"

    def seekable(self) -> bool:
        return self._seekable

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if not self._seekable:
            raise os_error(errno.ESPIPE)
        return 0 if self._is_stray() else os.lseek(self.fileno(), offset, whence)

    def truncate(self, size: int | None = None, /) -> int:
        size = self.tell() if size is None else size
        os.ftruncate(self.fileno(), size)
        return size

    def readinto(self, buffer: Any, /) -> int | None:
        try:
            return os.readv(self.fileno(), [buffer])
        except BlockingIOError:
            return None

    def write(self, data: Any, /) -> int | None:
        try:
            return len(data) if self._is_stray() else os.write(self.fileno(), data)
        except BlockingIOError:
            return None

    def close(self) -> None:
        if not self.closed:
            super().close()
            if self.closefd and not self._is_stray():
                os.close(self._fd)

    def belongs_to(self, process: Process) -> bool:
        return self._process is process

    def _is_stray(self) -> bool:
        """A program's file may be finalized after its end, or where its number is a real descriptor."""
        process = self._process
        if process.is_host:
            return False
        running = getattr(thread_context(), "process", None)
        return running is not process or process.status is not None or process.scheduler.verdict.over

    def _dealloc_warn(self, source: object) -> None:
        if self.closefd and not self.closed and self._process.is_host:
            warnings.warn(f"unclosed file {source!r}", ResourceWarning, stacklevel=2, source=source)

    def detach_from_system(self) -> None:
        """Its number will mean something else in the next execution."""
        super().close()


def _with_simulated_lock(base: type) -> Any:
    """The buffered classes wait while they hold a lock in C, on which others would block for real."""

    def locking(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(self: Any, *args: Any) -> Any:
            with self.lock:
                return method(self, *args)

        return call

    names = ("read", "read1", "readline", "readinto", "readinto1", "peek", "write", "flush", "close")
    methods = {name: locking(getattr(base, name)) for name in names if hasattr(base, name)}
    return type(base.__name__, (base,), {**methods, "__module__": base.__module__})


_Reader, _Writer = _with_simulated_lock(io.BufferedReader), _with_simulated_lock(io.BufferedWriter)
_Random = _with_simulated_lock(io.BufferedRandom)


def _open(thread: SimThread, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    file = args[0] if args else kwargs.get("file")
    if is_simulated(thread, file) or (thread.process.sealed and not _is_for_a_traceback()):
        return _open_simulated(thread, *args, **kwargs)
    return original(*args, **kwargs)


def _is_for_a_traceback() -> bool:
    """Source lines are cached between executions, so reading them must take no step."""
    return any(frame.f_globals.get("__name__") == "linecache" for frame, _ in walk_stack(sys._getframe()))


def _descriptor(thread: SimThread, path: Any, kind: str, opener: Any) -> int:
    access = os.O_RDWR if "+" in kind else os.O_RDONLY if kind == "rb" else os.O_WRONLY
    flags = access | _CREATING[kind[0]] | os.O_CLOEXEC
    fd: int = opener(path, flags) if opener else os.open(path, flags, 0o666)
    if thread.process.file_type(fd) == stat.S_IFDIR:
        os.close(fd)
        raise os_error(errno.EISDIR, path)
    return fd


def _open_simulated(
    thread: SimThread,
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: object = None,
) -> Any:
    kind = "".join([letter for letter in mode if letter not in "bt+"])
    if kind not in _CREATING:
        raise ValueError(f"invalid mode: {mode!r}")
    kind += "b+" if "+" in mode else "b"
    if "b" in mode and buffering == 1:
        text = "line buffering (buffering=1) isn't supported in binary mode, the default size will be used"
        warnings.warn(text, RuntimeWarning, stacklevel=4)
    if "b" not in mode and not buffering:
        raise ValueError("can't have unbuffered text I/O")
    name = file if isinstance(file, int) else os.fspath(file)
    fd = name if isinstance(name, int) else _descriptor(thread, name, kind, opener)
    raw = RawFile(thread.process, fd, kind, closefd)
    raw.name = name
    if "a" in mode and raw.seekable():
        raw.seek(0, os.SEEK_END)
    thread.execution.made(raw)
    if not buffering:
        return raw
    layer = _Random if "+" in mode else _Reader if "r" in mode else _Writer
    buffered = layer(raw, buffering if buffering > 1 else _BUFFER_BYTES)
    thread.execution.made(buffered)
    buffered.lock = threading.RLock()
    thread.execution.quiet_locks.add(buffered.lock)
    thread.execution.labels[buffered.lock] = "a pipe's file object, which another thread is blocked in"
    if "b" in mode:
        return buffered
    wrapper: Any = io.TextIOWrapper(buffered, encoding, errors, newline, line_buffering=buffering == 1)
    wrapper.mode = mode
    thread.execution.made(wrapper)
    return wrapper


def _init_raw(thread: SimThread, original: Any, raw: io.FileIO, /, *args: Any, **kwargs: Any) -> None:
    if is_simulated(thread, args[0] if args else kwargs.get("file")):  # its C code would find no such pipe
        thread.refuse("made an `io.FileIO` of a pipe", "Use `open` with `buffering=0`.")
    original(raw, *args, **kwargs)


HANDLERS = table((io, "open", _open), (io.FileIO, "__init__", _init_raw))
