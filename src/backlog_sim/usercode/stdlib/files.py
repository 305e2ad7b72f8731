"""File objects over simulated descriptors: the real buffered and text layers, on a raw layer of ours."""

import io
import os
import threading
import warnings
from collections.abc import Callable
from typing import Any

from backlog_sim.usercode.patching import table
from backlog_sim.usercode.stdlib.descriptors import is_simulated
from backlog_sim.usercode.stdlib.simthread import SimThread


class RawFile(io.RawIOBase):
    """As `io.FileIO`."""

    def __init__(self, fd: int, writes: bool, closefd: bool) -> None:
        self.name = fd
        self.mode = "wb" if writes else "rb"
        self.closefd = closefd

    def fileno(self) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        return self.name

    def readable(self) -> bool:
        return self.fileno() >= 0 and self.mode == "rb"

    def writable(self) -> bool:
        return self.fileno() >= 0 and self.mode == "wb"

    def readinto(self, buffer: Any, /) -> int | None:
        try:
            return os.readv(self.fileno(), [buffer])
        except BlockingIOError:
            return None

    def write(self, data: Any, /) -> int | None:
        try:
            return os.write(self.fileno(), data)
        except BlockingIOError:
            return None

    def close(self) -> None:
        if not self.closed:
            super().close()
            if self.closefd:
                os.close(self.name)

    def _dealloc_warn(self, source: object) -> None:
        if self.closefd and not self.closed:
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


def _open(thread: SimThread, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not is_simulated(thread, args[0] if args else kwargs.get("file")):
        return original(*args, **kwargs)
    return _open_simulated(thread, *args, **kwargs)


def _open_simulated(
    thread: SimThread,
    file: int,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: object = None,
) -> Any:
    if "+" in mode:
        raise io.UnsupportedOperation("File or stream is not seekable.")
    if "b" in mode and buffering == 1:
        text = "line buffering (buffering=1) isn't supported in binary mode, the default size will be used"
        warnings.warn(text, RuntimeWarning, stacklevel=4)
    if "b" not in mode and not buffering:
        raise ValueError("can't have unbuffered text I/O")
    thread.process.description(file)
    raw = RawFile(file, "r" not in mode, closefd)
    thread.execution.made(raw)
    if not buffering:
        return raw
    buffered = (_Reader if "r" in mode else _Writer)(raw, buffering if buffering > 1 else 4096)
    buffered.lock = threading.RLock()
    thread.execution.quiet_locks.add(buffered.lock)
    thread.execution.labels[buffered.lock] = "a pipe's file object, which another thread is blocked in"
    if "b" in mode:
        return buffered
    wrapper: Any = io.TextIOWrapper(buffered, encoding, errors, newline, line_buffering=buffering == 1)
    wrapper.mode = mode
    return wrapper


HANDLERS = table((io, "open", _open))
