"""The directories in which simulated tables keep the output of their commands."""

import errno

from backlog_sim.engine.registry import CHANGES, OBSERVES, WRITES
from backlog_sim.engine.scheduler import Scheduler

ROOT = "/tmp/backlog-"


class File:
    """Stays open to its writers after its name is gone, and a truncation reaches all of them."""

    __slots__ = ("_name", "_scheduler", "_writes", "data", "rewritten")

    def __init__(self, scheduler: Scheduler, name: tuple[str, str]) -> None:
        self._scheduler = scheduler
        self._name = name
        self._writes = 0
        """A code for all the writes so far."""
        self.data = b""
        self.rewritten = False

    def write(self, data: bytes | None) -> None:
        """Appends, or truncates on None."""
        self.data = b"" if data is None else self.data + data
        self.rewritten = self.rewritten or data is None
        scheduler = self._scheduler
        if scheduler.state.tracking:
            scheduler.state.touch(self._name, WRITES)
            self._writes = scheduler.state.codes[self._writes, data]
            scheduler.state.store(self._name, self._writes)


class TempDirectory:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.directories: dict[str, dict[str, File]] = {}

    def create(self, name: str, exclusive: bool = True) -> str:
        """Unless `exclusive`, it takes over a directory that exists and empties its files, as `>` would."""
        path = ROOT + name
        self._scheduler.state.touch(path, WRITES)
        if path not in self.directories:
            self.directories[path] = {
                stream: File(self._scheduler, (path, stream)) for stream in ("out", "err")
            }
            self._changed(path)
        elif exclusive:
            raise FileExistsError(errno.EEXIST, "File exists", path)
        else:
            for file in self.directories[path].values():
                file.write(None)
        return path

    def open(self, path: str, stream: str) -> File:
        if (state := self._scheduler.state).tracking:
            state.touch(path, OBSERVES)
            state.touch((path, stream), OBSERVES)
        if path not in self.directories:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", f"{path}/{stream}")
        return self.directories[path][stream]

    def remove(self, path: str) -> None:
        self._scheduler.state.touch(path, WRITES)
        if self.directories.pop(path, None) is not None:
            self._changed(path)

    def count(self) -> int:
        self._scheduler.state.touch("directories", OBSERVES)
        return len(self.directories)

    def _changed(self, path: str) -> None:
        if self._scheduler.state.tracking:
            self._scheduler.state.touch("directories", CHANGES)
            self._scheduler.state.store(path, path in self.directories)
