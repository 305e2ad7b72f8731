"""One command as the watcher knows it: its state, the processes to kill, and who waits for it."""

import os
import select
import signal
from contextlib import suppress

from backlog.host import procfs, wire
from backlog.host.watcher.output import Output

_IDLE_S, _MOST_LINGER_S = 0.1, 1.0


class Tree:
    def __init__(self, mark: int, page: memoryview, index: int, output: Output, disk_limit: int) -> None:
        self.mark = mark
        self.output = output
        self.disk_limit = disk_limit
        self.pid = 0
        self.state = 0
        self.deadline = float("inf")
        self.doomed = False
        self.orphans: dict[int, bool] = {}
        """Its processes that have become the watcher's children, and whether each is a watcher itself."""
        self.lines: list[int] = []
        self._page, self._index = page, index
        self._root_ended_at = self._active_at = 0.0
        self._seen_bytes = 0

    def publish(self, flags: int) -> None:
        self.state |= flags
        stamp = wire.stamp(self.mark)
        if self._page[self._index] & ~wire.STATE == stamp:  # else it was disposed, and the slot reused
            self._page[self._index] = stamp | self.state
        while self.lines and self.state & wire.ENDED:
            ring(self.lines.pop())

    def lingers(self, now: float) -> bool:
        """Whether to hold the ending back, since something that outlived the root still has its pipes (S6).

        A filter, as in `exec > >(sed …)`, is busy until it has written all. A server soon falls idle.
        """
        if not self._root_ended_at:
            self._root_ended_at = self._active_at = now
        elif self._seen_bytes != self.output.drained_bytes or (wire.LINUX and procfs.any_busy(self.orphans)):
            self._active_at = now
        self._seen_bytes = self.output.drained_bytes
        return now - self._active_at < _IDLE_S and now - self._root_ended_at < _MOST_LINGER_S

    def add_line(self, line: int) -> None:
        abandoned = select.poll()
        for fd in self.lines:
            abandoned.register(fd, select.POLLIN)
        for fd, _ in abandoned.poll(0):
            self.lines.remove(fd)
            os.close(fd)
        self.lines.append(line)


def ring(line: int) -> None:
    """Makes the line readable. Closing alone would not, if a fork of the host held this end too."""
    wire.tell(line, b"!")
    os.close(line)


def kill_child(pid: int) -> None:
    """Kills a child and its group, which forking cannot outrun. An unreaped child pins both ids."""
    with suppress(OSError):
        os.killpg(os.getpgid(pid), signal.SIGKILL)
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)
