"""One command as the watcher knows it: its output, the processes to kill, and who waits for it."""

import os
import select
import signal
from contextlib import suppress

from backlog.host.wire import MARKER

_PIPE_BYTES = 1 << 20
"""As much as a pipe can hold, so that one read takes all that was written before an exit."""


class Tree:
    def __init__(self, mark: int, slot: int, directory: bytes, disk_limit: int) -> None:
        self.mark = mark
        self.slot = slot
        self.directory = directory
        self.pid = 0
        self.state = 0
        self.doomed = False
        self.orphans: dict[int, bool] = {}
        """Its processes that have become the watcher's children, and whether each is a watcher itself."""
        self.lines: list[int] = []
        self.files: list[int] = []
        """Held open, so that their size can be asked even when they have been deleted."""
        self.pipes: dict[int, int] = {}
        """The file that each pipe is drained into."""
        self._disk_limit = disk_limit

    def open(self, piped: bool, ends: list[int]) -> list[int]:
        """Returns the command's stdout and stderr. The caller closes those that are added to `ends`."""
        for name in (b"/out", b"/err"):
            self.files.append(os.open(self.directory + name, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW))
            if piped:
                source, end = os.pipe()
                ends.append(end)
                self.pipes[source] = self.files[-1]
                os.set_blocking(source, False)
        return ends or self.files

    def pump(self, source: int) -> bool:
        """Moves what is in a pipe to its file. False at the pipe's end; raises if the file refuses."""
        try:
            data = memoryview(os.read(source, _PIPE_BYTES))
        except BlockingIOError:
            return True
        written = 0
        while written < len(data):
            written += os.write(self.pipes[source], data[written:])
        return bool(data)

    def is_over_limit(self) -> bool:
        """A marker is not output, but a command that reopens its file wipes it."""
        if self._size() <= self._disk_limit:
            return False
        markers = sum(map(_has_marker, self.files))  # first, so that a truncation meanwhile kills nothing
        return self._size() - markers * len(MARKER) > self._disk_limit

    def _size(self) -> int:
        return sum([os.fstat(fd).st_size for fd in self.files])

    def add_line(self, line: int) -> None:
        abandoned = select.poll()
        for fd in self.lines:
            abandoned.register(fd, select.POLLIN)
        for fd, _ in abandoned.poll(0):
            self.lines.remove(fd)
            os.close(fd)
        self.lines.append(line)

    def close(self) -> None:
        for fd in (*self.files, *self.pipes):
            os.close(fd)
        self.files, self.pipes = [], {}


def _has_marker(fd: int) -> bool:
    """Whether the file still has the marker's end, which survives a write over the file's start."""
    try:
        with open(f"/dev/fd/{fd}", "rb", buffering=0) as file:  # `fd` itself is only for writing
            return os.pread(file.fileno(), 16, len(MARKER) - 16) == MARKER[-16:]
    except OSError:  # macOS, where this is a dup and nothing can be reopened
        return True


def ring(line: int) -> None:
    """Makes the line readable. Closing alone would not, if a fork of the host held this end too."""
    tell(line, b"!")
    os.close(line)


def tell(line: int, data: bytes) -> None:
    try:  # noqa: SIM105 - twice for each command, where `suppress` shows in a profile
        os.write(line, data)
    except OSError:
        pass


def kill_child(pid: int) -> None:
    """Kills a child and its group, which forking cannot outrun. An unreaped child pins both ids."""
    with suppress(OSError):
        os.killpg(os.getpgid(pid), signal.SIGKILL)
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)
