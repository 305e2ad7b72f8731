"""Runs a program that is a Python function, as an actor with streams on its process's descriptors."""

import inspect
import io
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any

from backlog_sim.simos.calls import TURN, Syscall, Unsupported
from backlog_sim.simos.process import Process

_ARGUMENTS = 4


def run_function(function: Callable[..., object], process: Process) -> Syscall[int]:
    return run_actor(partial(_live, function, process), process)


def run_actor(body: Callable[[], object], process: Process) -> Syscall[int]:
    """The actor takes the place of the process's task, under the same name."""
    actor = process.scheduler.add_actor(process.task.name, body)
    actor.background = True
    process.task = process.actor = actor
    process.system.functions[actor] = process
    return (yield from process.hang("its function to return"))


class _Raw(io.RawIOBase):
    def __init__(self, process: Process, fd: int) -> None:
        self._process = process
        self._fd = fd

    def readable(self) -> bool:
        return self._fd == 0

    def writable(self) -> bool:
        return self._fd != 0

    def readinto(self, buffer: Any) -> int:
        if not self._attached():
            return 0
        data = self._process.system.run(self._process.read(self._fd, len(buffer)))
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        if not self._attached():
            return len(data)
        return self._process.system.run(self._process.write(self._fd, bytes(data)))

    def close(self) -> None:
        if not self.closed and self._attached() and self._fd in self._process.fds:
            self._process.system.run(_turn())
            self._process.close(self._fd)
        super().close()

    def _attached(self) -> bool:
        """False once the process has ended, when only a finalizer or an unwinding actor gets here."""
        return self._process.status is None and not self._process.scheduler.verdict.over


def _turn() -> Syscall[None]:
    yield TURN


def _live(function: Callable[..., object], process: Process) -> None:
    system = process.system
    stdin = io.TextIOWrapper(io.BufferedReader(_Raw(process, 0)), "utf-8", newline="\n")
    stdout, stderr = [
        io.TextIOWrapper(io.BufferedWriter(_Raw(process, fd)), "utf-8", newline="\n", line_buffering=True)
        for fd in (1, 2)
    ]
    try:
        result = function(*(list(process.argv), stdin, stdout, stderr)[: _arity(function)])
    except SystemExit as stop:
        result = stop.code
    except BrokenPipeError:  # SIGPIPE, unless it is ignored, lands before the exit
        result = 1
    except Unsupported as error:
        system.on_unsupported(error, process)
        raise
    with suppress(OSError, ValueError):
        if not isinstance(result, int | None):  # as `sys.exit` treats it
            print(result, file=stderr)
    for stream in (stdout, stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    system.run(_turn())
    process.exit_from_actor(result if isinstance(result, int) else int(result is not None))


def _arity(function: Callable[..., object]) -> int:
    """How many of the four arguments it takes."""
    if isinstance(function, FunctionType) and not hasattr(function, "__wrapped__"):  # the quick way
        code = function.__code__
        return _ARGUMENTS if code.co_flags & inspect.CO_VARARGS else code.co_argcount
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return _ARGUMENTS
    return sum([kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds])
