"""What the system says about processes. The watcher imports it too, so psutil is loaded only off Linux."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress

from backlog.host.wire import LINUX, open_fd

RLIMIT_LOCKS = 10
"""Linux has ignored this limit since 2.4.25, but every child inherits it. A tree's mark is kept there."""
MARKS = range(1 << 62, (1 << 63) - 1)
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
    me = os.getpid()
    try:
        return list(map(int, read(f"/proc/self/task/{me}/children").split()))
    except FileNotFoundError:  # a kernel built without that file
        return [entry.pid for entry in everyone() if entry.parent == me]
