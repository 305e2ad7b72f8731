"""Runs a program for real, outside the simulation, and keeps what it wrote, when, and how it ended.

It gets its stdin up to end of file, or until none has come for `max_lag_ms` + 50 ms, and no descriptor above
2. It runs in a session of its own, which is killed when it exits. In a replay, stdout comes before stderr
within one rounded stretch of time, and each signal has its default effect. Python is recorded only if it has
`-m`, or its text names something that a guest is refused or a module that a guest would copy.
"""

import os
import select
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE, STDOUT, Popen
from time import monotonic
from typing import Any, NamedTuple

from backlog_sim.simos.calls import Unsupported
from backlog_sim.usercode.patching import assigned, intercept

MOST_SECONDS = 10.0
MOST_BYTES = 2**22
"""Of its output, and of its input."""
LOOK_MS = 5
GRID_MS, SHORTEST_MS = 100, 10


class Run(NamedTuple):
    """All that a recording depends on."""

    path: str
    argv: tuple[str, ...]
    cwd: str
    env: tuple[tuple[str, str], ...]
    stdin: bytes
    stdin_ends: bool
    merged: bool
    """Its stderr is its stdout."""


class Recording(NamedTuple):
    writes: list[tuple[int, int, bytes]]
    """The time in ms, the descriptor and the data of each."""
    end_ms: int
    returncode: int


def record(run: Run, alive: Callable[[], None]) -> Recording:
    """`alive` is called every few milliseconds."""
    resume = intercept({}, None)
    started = monotonic()  # on a busy machine, the child may be well under way before `Popen` returns
    try:
        with assigned(subprocess, "_active", []):  # type: ignore[arg-type]  # those have simulated pids
            child = Popen(
                run.argv,
                bufsize=0,
                executable=run.path,
                stdin=PIPE,
                stdout=PIPE,
                stderr=STDOUT if run.merged else PIPE,
                cwd=run.cwd,
                env=dict(run.env),
                start_new_session=True,
            )
        with child:
            try:
                chunks, end_ms = _watch(child, run, started, alive)
            finally:
                _kill_session(child.pid)
        return Recording(
            [(ms, fd, bytes(data)) for (ms, fd), data in sorted(chunks.items())], end_ms, child.wait()
        )
    except OSError as error:
        raise Unsupported(f"the program {run.path}", f"it could not be recorded: {error}") from None
    finally:
        resume()


def _watch(
    child: Any, run: Run, started: float, alive: Callable[[], None]
) -> tuple[dict[tuple[int, int], bytearray], int]:
    chunks: dict[tuple[int, int], bytearray] = {}
    outputs = {file.fileno(): fd for fd, file in ((1, child.stdout), (2, child.stderr)) if file is not None}
    poller, left, size = select.poll(), run.stdin, 0
    for own in outputs:
        poller.register(own, select.POLLIN)
    os.set_blocking(child.stdin.fileno(), False)
    while True:
        alive()
        left = _feed(child.stdin, left, run.stdin_ends)
        # It is not reaped yet, so that the id of its session stays its own until that is killed.
        ended = os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        ready = poller.poll(0 if ended else LOOK_MS)
        seconds = monotonic() - started
        for own, _ in ready:
            if data := os.read(own, 65_536):
                chunks.setdefault((_rounded(seconds), outputs[own]), bytearray()).extend(data)
                size += len(data)
            else:
                poller.unregister(own)
        if ended and not ready:
            return chunks, _rounded(seconds)
        if size > MOST_BYTES or seconds > MOST_SECONDS:
            why = f"wrote over {MOST_BYTES:,} bytes" if size > MOST_BYTES else f"ran for {MOST_SECONDS:g} s"
            why += "" if run.stdin_ends else " with its stdin still open"
            advice = f"it {why} and so was not recorded. Say what it does with world.program"
            raise Unsupported(f"the program {run.path}", advice)


def _feed(stdin: Any, left: bytes, then_close: bool) -> bytes:
    try:
        left = left and left[stdin.write(left) or 0 :]
    except BrokenPipeError:
        left = b""
    if then_close and not left:
        stdin.close()
    return left


def _rounded(seconds: float) -> int:
    """Down, and coarsely, so that a busy machine seldom changes it."""
    return max(int(seconds * 1000) // GRID_MS * GRID_MS, SHORTEST_MS)


def _kill_session(sid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(sid, signal.SIGKILL)
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():  # a member may have a group of its own
        with suppress(ProcessLookupError, PermissionError):
            if name.isdigit() and os.getsid(int(name)) == sid:
                os.kill(int(name), signal.SIGKILL)
