"""Waiting one interval, or until a command ends."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from backlog.host.link import Line, ready
from backlog.host.process import HostProcess
from backlog.seams import Process


class ExitPoller:
    """Woken by the command's end (W4). It reads no clock that a test could have frozen."""

    def wait(self, process: Process | None, interval_ms: int) -> None:
        if process is None:
            ready(None, interval_ms)
            return
        line = _borrow(process)
        if line is not None:
            assert isinstance(process, HostProcess)
            try:
                if not process.link.await_line(line, interval_ms):
                    return
            finally:
                process.return_line(line)
        # Usually it has ended by now. Otherwise nothing can wake this wait: the process is another
        # spawner's, or descriptors have run out.
        for _ in range(interval_ms):
            if _has_ended(process):
                return
            ready(None, 1)

    @contextmanager
    def watch(self, process: Process) -> Iterator[int]:
        """For an event loop: a descriptor that is readable once the process has ended, or a look would raise.

        It is valid until the context exits, and must not be read or closed. For another spawner's process
        it shows only an end that has already come. Raises `OSError` if descriptors have run out.
        """
        line = _borrow(process)
        if line is not None:
            assert isinstance(process, HostProcess)
            try:
                yield line.fileno()
            finally:
                process.return_line(line)
            return
        line, far_end = socket.socketpair()
        with line, far_end:
            if _has_ended(process):
                far_end.close()
            yield line.fileno()


def _borrow(process: Process) -> Line | None:
    try:
        return process.borrow_line() if isinstance(process, HostProcess) else None
    except OSError:
        return None


def _has_ended(process: Process) -> bool:
    try:
        return process.look() is not None
    except OSError:
        return True
