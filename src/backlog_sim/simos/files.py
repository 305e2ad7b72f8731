"""The temporary directory that every simulated host shares."""

import errno

from backlog_sim.engine.registry import CHANGES, OBSERVES, WRITES
from backlog_sim.engine.scheduler import Kernel

ROOT = "/tmp/backlog-"


class File:
    """Stays open to its writers after its name is gone, and a truncation reaches all of them."""

    __slots__ = ("_kernel", "_name", "_writes", "data", "rewritten")

    def __init__(self, kernel: Kernel, name: tuple[str, str]) -> None:
        self._kernel = kernel
        self._name = name
        self._writes = 0
        """A code for all the writes so far."""
        self.data = b""
        self.rewritten = False

    def write(self, data: bytes | None) -> None:
        """Appends, or truncates on None."""
        self.data = b"" if data is None else self.data + data
        self.rewritten = self.rewritten or data is None
        kernel = self._kernel
        if kernel.tracking:
            kernel.touch(self._name, WRITES)
            self._writes = kernel.registry.codes[self._writes, data]
            kernel.store(self._name, self._writes)


class TempDirectory:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.directories: dict[str, dict[str, File]] = {}

    def create(self, name: str, exclusive: bool = True) -> str:
        """Unless `exclusive`, it takes over a directory that exists and empties its files, as `>` would."""
        path = ROOT + name
        self._kernel.touch(path, WRITES)
        if path not in self.directories:
            self.directories[path] = {stream: File(self._kernel, (path, stream)) for stream in ("out", "err")}
            self._changed(path)
        elif exclusive:
            raise FileExistsError(errno.EEXIST, "File exists", path)
        else:
            for file in self.directories[path].values():
                file.write(None)
        return path

    def open(self, path: str, stream: str) -> File:
        self._kernel.touch(path, OBSERVES)
        self._kernel.touch((path, stream), OBSERVES)
        if path not in self.directories:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", f"{path}/{stream}")
        return self.directories[path][stream]

    def remove(self, path: str) -> None:
        self._kernel.touch(path, WRITES)
        if self.directories.pop(path, None) is not None:
            self._changed(path)

    def count(self) -> int:
        self._kernel.touch("directories", OBSERVES)
        return len(self.directories)

    def _changed(self, path: str) -> None:
        if self._kernel.tracking:
            self._kernel.touch("directories", CHANGES)
            self._kernel.store(path, path in self.directories)
