"""Finding and signalling processes. The watcher imports it too, so psutil is loaded only off Linux."""

import ctypes
import errno
import os
import resource
from collections.abc import Iterable, Iterator
from contextlib import suppress

from backlog.host import libc
from backlog.host.wire import LINUX, open_fd

RLIMIT_LOCKS = 10
"""Linux has ignored this limit since 2.4.25, but every child inherits it. A tree's mark is kept there."""
MARKS = range(1 << 62, (1 << 63) - 1)
MARKS_PER_HOST = 1 << 40
WATCHER_NAME = b"backlog-watcher"


class Entry:
    """One process. `born` tells it from a later one with the same pid."""

    __slots__ = ("born", "dead", "is_watcher", "parent", "pid", "session", "stopped")

    def __init__(self, pid: int) -> None:
        """Raises `OSError` if there is no such process."""
        self.pid = pid
        if LINUX:
            name, _, rest = read(f"/proc/{pid}/stat").partition(b"(")[2].rpartition(b")")
            fields = rest.split(None, 20)
            if not fields:
                raise ProcessLookupError(pid)
            self.is_watcher = name == WATCHER_NAME
            self.dead = fields[0] in b"ZX" and int(fields[17]) <= 1  # threads can outlive the main one
            self.stopped = fields[0] == b"T"
            self.parent, self.session, self.born = int(fields[1]), int(fields[3]), int(fields[19])
            return
        import psutil

        try:
            process = psutil.Process(pid)
            self.is_watcher = False
            self.dead = process.status() == psutil.STATUS_ZOMBIE
            self.stopped = process.status() == psutil.STATUS_STOPPED
            self.parent, self.session = process.ppid(), os.getsid(pid)
            self.born = int(process.create_time() * 1e6)
        except psutil.Error as error:
            raise ProcessLookupError(pid) from error


UNSEEN = (FileNotFoundError, ProcessLookupError, PermissionError)
"""What reading about a process raises when it has gone, or is hidden from this user."""


def read(path: str) -> bytes:
    fd = open_fd(path, os.O_RDONLY)
    try:
        data = os.read(fd, 4096)
        while len(data) > 2048 and (more := os.read(fd, 4096)):  # /proc gives at most a page at a time
            data += more
        return data
    finally:
        os.close(fd)


def everyone() -> Iterator[Entry]:
    if LINUX:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    else:
        import psutil

        pids = psutil.pids()
    for pid in pids:
        with suppress(*UNSEEN):
            yield Entry(pid)


def mark_of(pid: int) -> int | None:
    if not LINUX:
        return None
    try:
        try:
            limit = resource.prlimit(pid, RLIMIT_LOCKS)[0]
        except PermissionError:  # another user's, as after `su`: slower, but anyone may read it
            text = read(f"/proc/{pid}/limits").partition(b"Max file locks")[2].split()
            limit = int(text[0]) if text and text[0].isdigit() else -1
    except UNSEEN:
        return None
    return limit if limit in MARKS else None


def is_watcher(pid: int) -> bool:
    try:
        return Entry(pid).is_watcher
    except UNSEEN:
        return False


def own_children() -> list[int]:
    """The children of this single-threaded process, dead ones included."""
    return _children(os.getpid(), [str(os.getpid())])


def children(pid: int) -> list[int]:
    return _children(pid, os.listdir(f"/proc/{pid}/task"))


def _children(pid: int, threads: list[str]) -> list[int]:
    try:
        return [int(child) for id in threads for child in read(f"/proc/{pid}/task/{id}/children").split()]
    except FileNotFoundError:  # a kernel built without that file
        return [entry.pid for entry in everyone() if entry.parent == pid]


def any_busy(pids: Iterable[int]) -> bool:
    """Whether a thread of these processes, or of a descendant, wants the CPU or waits for the disk."""
    pending = list(pids)
    for pid in pending:  # grows as it is read
        try:
            for id in os.listdir(f"/proc/{pid}/task"):
                if read(f"/proc/{pid}/task/{id}/stat").rpartition(b")")[2][1:2] in b"RD":
                    return True
            pending += children(pid)
        except PermissionError:
            pass
        except UNSEEN:  # it has just ended, which may wake another
            return True
    return False


def retitle(title: bytes) -> None:
    """Replaces this process's command line, which is what `pkill -f` matches."""
    start, end = map(int, read("/proc/self/stat").rpartition(b")")[2].split()[45:47])
    ctypes.memmove(start, title.ljust(end - start, b"\0"), end - start)


def send_signal(entry: Entry, number: int) -> None:
    """Pins the process, checks that it is still the one that was found, and only then signals it."""
    pidfd = _pin(entry.pid)
    try:
        if Entry(entry.pid).born != entry.born:
            return
        if pidfd is None:
            os.kill(entry.pid, number)
        else:
            libc.pidfd_send_signal(pidfd, number)
    finally:
        if pidfd is not None:
            os.close(pidfd)


def _pin(pid: int) -> int | None:
    """None where there are no pidfds: macOS, Linux before 5.3, and old container profiles."""
    try:
        return libc.pidfd_open(pid)
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.EPERM):
            return None
        if error.errno == errno.EINVAL:  # it is being reaped, or the id is now a thread's
            raise ProcessLookupError(pid) from error
        raise
