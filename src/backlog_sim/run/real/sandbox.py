"""The real seams and a private directory, which the executions of one scenario use in turn."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from backlog import Command
from backlog.host import ExitPoller, FileReader, FileSpawner, PipeSpawner, TempScratch
from backlog.seams import Process
from backlog_sim.harness.stepped import SteppedLauncher


class Sandbox:
    def __init__(self, home: str, launcher: SteppedLauncher) -> None:
        self.root = f"{home}/scratch"
        os.mkdir(self.root)
        self.nowhere = f"{home}/nothing"
        self.launcher = launcher
        self.spawner = PipeSpawner()
        """It kills what either spawner has started."""
        self.poller = ExitPoller()
        self.reader = FileReader()
        self.scratch = TempScratch(self.root)
        self._handles: list[Process] = []

    def spawn(self, argv: list[str], directory: str, disk_limit: int, piped: bool) -> Process:
        spawner = self.spawner if piped else FileSpawner()
        self._handles.append(spawner.spawn(Command(argv, cwd="/", env={}), directory, disk_limit))
        return self._handles[-1]

    def directories(self) -> list[str]:
        return [f"{self.root}/{name}" for name in os.listdir(self.root)]

    def clear(self) -> None:
        """Takes away whatever an execution left, without relying on the table or on the seams under test."""
        self.launcher.dismiss()
        self.spawner.kill(self._handles)  # for one that Ctrl-C kept from connecting
        while self._handles:
            self._handles.pop().dispose()
        for directory in self.directories():
            shutil.rmtree(directory)


@contextmanager
def open_sandbox() -> Iterator[Sandbox]:
    """The sandbox is itself a scratch directory, so the watcher removes it even if this process is killed."""
    scratch = TempScratch()
    home = scratch.create("sim")
    try:
        with SteppedLauncher(home) as launcher:
            yield Sandbox(home, launcher)
    finally:
        scratch.remove(home)
