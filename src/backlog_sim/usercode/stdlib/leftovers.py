"""What an execution leaves behind: processes to report, and objects whose finalizers must do nothing."""

import asyncio
import subprocess
from asyncio.base_subprocess import BaseSubprocessTransport
from collections.abc import Iterable

from backlog_sim.simos.system import System
from backlog_sim.usercode.stdlib.files import RawFile
from backlog_sim.usercode.stdlib.sockets import PairedSocket


def processes_left(system: System) -> list[str]:
    """One that is dying counts only if the test must still reap it."""
    left = []
    for process in system.leftovers():
        alive = process.status is None and not process.pending
        if alive or process.ppid == system.host.pid:
            origin = process.origin and f", started at {process.origin},"
            left.append(f"{process.name}{origin} is left {'alive' if alive else 'unreaped'}")
    return left


def disarm(objects: Iterable[object], system: System) -> None:
    """The next execution uses their pids and descriptors again. This sets private state of CPython's."""
    for value in objects:
        if isinstance(value, subprocess.Popen):
            value._child_created = False  # type: ignore[attr-defined]
        elif isinstance(value, RawFile):
            value.detach_from_system()
        elif isinstance(value, PairedSocket):
            value.detach()
        elif isinstance(value, asyncio.Future):
            value._log_traceback = False
            if isinstance(value, asyncio.Task):
                value._log_destroy_pending = False  # type: ignore[attr-defined]
        elif isinstance(value, asyncio.BaseEventLoop | BaseSubprocessTransport):
            value._closed = True  # type: ignore[union-attr]
    active = subprocess._active  # type: ignore[attr-defined]
    active[:] = [popen for popen in active if popen.pid not in system.processes | system.reaped]
