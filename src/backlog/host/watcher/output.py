"""Where one command's output goes: straight to its scratch files, or through pipes that are drained there."""

import errno
import fcntl
import os
from contextlib import suppress

from backlog.host.wire import LINUX, MARKER

_NAMES = (b"/out", b"/err")
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
_NO_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EISDIR, errno.ENXIO)
_USUAL_PIPE_BYTES, _WIDE_PIPE_BYTES = 1 << 16, 1 << 18
_buffer = memoryview(bytearray(1 << 20))
"""As much as a pipe can hold, so that one read takes all that was written before an exit."""


class Output:
    """Holds two descriptors, whichever way it goes."""

    def __init__(self, directory: bytes, piped: bool) -> None:
        self.directory = directory
        self.pipes: dict[int, bytes] = {}
        """The path that each open pipe is drained into."""
        self.drained_bytes = 0
        self._piped = piped
        self._files: list[int] = []
        """Without pipes they are held open, so that their size can be asked even when they are deleted."""

    def open(self, ends: list[int]) -> list[int]:
        """Returns the command's stdout and stderr. The caller closes those that are added to `ends`."""
        if not self._piped:
            for name in _NAMES:
                self._files.append(os.open(self.directory + name, _APPEND))
                os.set_blocking(self._files[-1], True)
            return self._files
        os.stat(self.directory)
        for name in _NAMES:
            source, end = os.pipe()
            ends.append(end)
            self.pipes[source] = self.directory + name
            os.set_blocking(source, False)
        return ends

    def make_files(self) -> None:
        """Any that cannot be made is reported by the read that misses it."""
        for path in self.pipes.values():
            with suppress(OSError):
                os.close(os.open(path, _APPEND | os.O_CREAT, 0o600))

    def pump(self, source: int) -> int | None:
        """Moves what is in a pipe to its file, and returns how much. None at the pipe's end.

        Raises if the file refuses.
        """
        try:
            size = os.readv(source, [_buffer])
        except BlockingIOError:
            return 0
        if not size:
            return None
        self.drained_bytes += size
        if size == _USUAL_PIPE_BYTES and LINUX:  # a flood, which a wider pipe moves in fewer turns
            with suppress(OSError):
                fcntl.fcntl(source, fcntl.F_SETPIPE_SZ, _WIDE_PIPE_BYTES)
        try:
            file = os.open(self.pipes[source], _APPEND)
        except OSError as error:
            if error.errno in _NO_FILE:  # the result has been collected, or its read will say so
                return size
            raise
        try:
            written = 0
            while written < size:
                written += os.write(file, _buffer[written:size])
        finally:
            os.close(file)
        return size

    def exceeds(self, limit: int) -> bool:
        """A marker is not output, but a command that reopens its file wipes it."""
        if self._piped:
            return self.drained_bytes > limit
        if self._size() <= limit:
            return False
        markers = sum(map(_has_marker, self._files))  # first, so that a truncation meanwhile kills nothing
        return self._size() - markers * len(MARKER) > limit

    def _size(self) -> int:
        return sum([os.fstat(fd).st_size for fd in self._files])

    def close(self) -> None:
        for fd in (*self._files, *self.pipes):
            os.close(fd)
        self._files, self.pipes = [], {}


def _has_marker(fd: int) -> bool:
    """Whether the file still has the marker's end, which survives a write over the file's start."""
    try:
        with open(f"/dev/fd/{fd}", "rb", buffering=0) as file:  # `fd` itself is only for writing
            return os.pread(file.fileno(), 16, len(MARKER) - 16) == MARKER[-16:]
    except OSError:  # macOS, where this is a dup and nothing can be reopened
        return True
