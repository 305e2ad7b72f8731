"""Open file descriptions: what a descriptor refers to, shared by its duplicates in every process."""

import errno
import os
import stat
from typing import Generic, Protocol, TypeVar

from backlog_sim.simos import real
from backlog_sim.simos.calls import Unsupported, os_error

POLLIN, POLLOUT, POLLERR, POLLHUP, POLLNVAL = 1, 4, 8, 16, 32


class Description:
    """By itself it is /dev/null: always ready, empty to read, and it discards what is written."""

    file_type = stat.S_IFCHR
    """The `S_IFMT` bits of `st_mode`."""
    discards = True
    """Nobody can observe a write to it."""
    readable = writable = True
    blocking = True
    references = 0

    def release(self) -> None:
        self.references -= 1
        if not self.references:
            self.close()

    def close(self) -> None:
        """The last reference has gone."""

    def events(self) -> int:
        return POLLIN | POLLOUT

    def available(self) -> int:
        raise os_error(errno.ENOTTY)

    def can_read(self) -> bool:
        """Whether `read` would return or fail without blocking."""
        return True

    def can_write(self, size: int) -> bool:
        return True

    def read(self, size: int) -> bytes:
        return b""

    def write(self, data: bytes | memoryview) -> int:
        """Takes as much as fits now."""
        return len(data)

    def awaited_data(self) -> str:
        """What a blocked reader waits for, in a deadlock report."""
        return "data"

    def awaited_room(self) -> str:
        return "room"


class Zeros(Description):
    """/dev/zero."""

    def read(self, size: int) -> bytes:
        return bytes(size)


class RealFile(Description):
    """Owns a real descriptor. Only a regular file is read, as a terminal or a real pipe could block."""

    def __init__(self, open_files: list["RealFile"], fd: int) -> None:
        """It is in `open_files` until it is closed."""
        status = real.fstat(fd)
        self.fd = fd
        self.file_type = stat.S_IFMT(status.st_mode)
        self.discards = self.file_type == stat.S_IFCHR and status.st_rdev == _NULL_DEVICE
        self._open = open_files
        self._open.append(self)

    def close(self) -> None:
        if self.fd >= 0:
            fd, self.fd = self.fd, -1
            self._open.remove(self)
            real.close(fd)

    def read(self, size: int) -> bytes:
        return real.read(self.fd, size) if self.file_type in (stat.S_IFREG, stat.S_IFDIR) else b""

    def write(self, data: bytes | memoryview) -> int:
        return real.write(self.fd, data)


class _Mortal(Protocol):
    @property
    def alive(self) -> bool: ...


_P = TypeVar("_P", bound=_Mortal)


class Pidfd(Description, Generic[_P]):
    file_type = 0
    discards = False

    def __init__(self, process: _P) -> None:
        self.process = process

    def events(self) -> int:
        return 0 if self.process.alive else POLLIN

    def read(self, size: int) -> bytes:
        raise os_error(errno.EINVAL)

    def write(self, data: bytes | memoryview) -> int:
        raise os_error(errno.EINVAL)


def open_path(open_files: list[RealFile], path: str, flags: int, mode: int) -> Description:
    """Opens an absolute path for a simulated program."""
    if path in ("/dev/null", "/dev/zero"):
        device = Description() if path == "/dev/null" else Zeros()
        device.readable = flags & os.O_ACCMODE != os.O_WRONLY
        device.writable = flags & os.O_ACCMODE != os.O_RDONLY
        return device
    try:
        file_type = stat.S_IFMT(os.stat(path).st_mode)
    except OSError:
        file_type = stat.S_IFREG
    # Checked before the open, which on a FIFO would block the whole search.
    if file_type not in (stat.S_IFREG, stat.S_IFDIR) or path.startswith(("/proc/", "/dev/tcp/", "/dev/udp/")):
        raise Unsupported(f"the special file {path}", "use an ordinary file, /dev/null or /dev/zero")
    return RealFile(open_files, real.open(path, flags, mode))


_NULL_DEVICE = os.stat(os.devnull).st_rdev
