"""What can be seen from outside of a table's scratch directories."""

import os
import re
import stat
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from backlog.values import STREAMS
from backlog_sim.conformance.process import AdapterProcess

_OTHERS_MAY_ENTER = stat.S_IXGRP | stat.S_IXOTH
_NUMBERED_WORD = re.compile(r"[^\W_]*\d[^\W_]*|\b[a-f]+\b")


def directory_of_stdout(pid: int) -> str:
    """Empty unless the process writes straight to a file."""
    with suppress(psutil.Error):
        return next((os.path.dirname(f.path) for f in psutil.Process(pid).open_files() if f.fd == 1), "")
    return ""


class ScratchView(ExitStack):
    """Finds the directories that one attempt's commands are given, under `root` or the adapter's TMPDIR."""

    def __init__(self, adapter: AdapterProcess) -> None:
        super().__init__()
        self._top = os.path.realpath(adapter.directory)
        self.root = ""
        """The `scratch_root` for `open`, if the adapter takes one."""
        if adapter.hello.has("scratch_root"):
            self._top = self.root = tempfile.mkdtemp(dir=self._top)
        self.used: set[str] = set()
        """Every directory that was seen to be a running command's."""
        self._earlier = {path for path, _, _ in os.walk(self._top)}
        self._watched: list[int] = []

    def new_paths(self) -> set[str]:
        return {path for path, _, _ in os.walk(self._top)} - self._earlier

    def directories(self) -> set[str]:
        """Those of members. A table may make others, so an empty one counts only if it is like a member's."""
        new = [each for each in os.walk(self._top) if each[0] not in self._earlier]
        found = {path for path, _, files in new if "out" in files}
        empty = [path for path, folders, files in new if not folders and not files]
        found |= {path for path in empty if any(_are_alike(path, other) for other in self.used | found)}
        return found | set(filter(os.path.isdir, self.used))

    def unused(self) -> set[str]:
        return self.directories() - self.used

    def with_files(self) -> list[str]:
        """The unused ones that have a file for each stream."""
        return [path for path in self.unused() if all(Path(path, stream).exists() for stream in STREAMS)]

    def is_private(self, directory: str) -> bool:
        """Whether it, or a directory that the table made above it, keeps other users out (S3)."""
        path = Path(directory)
        own = [above for above in path.parents if Path(self._top) in above.parents]
        with suppress(OSError):
            return any(not each.stat().st_mode & _OTHERS_MAY_ENTER for each in (path, *own))
        return True

    def watch_reads(self, directory: str) -> bool:
        """Sets the access time of its files to 0, where a read will move it. False if that cannot be done."""
        if not directory:
            return False
        try:
            for stream in STREAMS:
                self._watched.append(self._with_no_access_time(os.path.join(directory, stream)))
            with tempfile.NamedTemporaryFile(dir=self._top, buffering=0) as trial:
                trial.write(b"x")
                os.read(fd := self._with_no_access_time(trial.name), 1)
                same_disk = os.fstat(fd).st_dev == os.fstat(self._watched[-1]).st_dev
                return same_disk and os.fstat(fd).st_atime_ns != 0  # it stays 0 under noatime
        except OSError:
            return False

    def files_read(self) -> int:
        return sum([os.fstat(fd).st_atime_ns != 0 for fd in self._watched])

    def _with_no_access_time(self, path: str) -> int:
        """The descriptor stays open, so that the time can be asked after the file is deleted."""
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self.callback(os.close, fd)
        os.utime(fd, ns=(0, os.fstat(fd).st_mtime_ns))
        return fd


def _are_alike(one: str, other: str) -> bool:
    """Whether they are side by side, and their names differ only in words that have a digit or are hex."""
    first, second = [(path.parent, _NUMBERED_WORD.sub("", path.name)) for path in map(Path, (one, other))]
    return first == second


def size_of(path: str) -> int:
    with suppress(OSError):
        return os.stat(path).st_size
    return 0
