"""Seams that do each thing for real, beside the fake, and answer with what the real one said.

The fake goes on underneath because it is what the scheduler reads. Scratch paths keep their simulated
names, so that results can be compared.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from backlog.seams import PIPED, Exit, Piece, Process
from backlog.values import Stream
from backlog_sim.harness.machine import Machine
from backlog_sim.harness.seams import FakeHandle, FakeSeams
from backlog_sim.harness.stepped import eventually
from backlog_sim.run.real.comparator import Comparator
from backlog_sim.run.real.processes import RealProcess, RealTree, living_in
from backlog_sim.run.real.sandbox import Sandbox
from backlog_sim.simos.files import ROOT, File, TempDirectory
from backlog_sim.simos.processes import Processes, Tree

RENAMED = "a scratch name is used twice, and the real store makes each name unique by itself"


class RealDirectory(TempDirectory):
    def __init__(self, machine: Machine, sandbox: Sandbox, comparator: Comparator) -> None:
        super().__init__(machine.scheduler)
        self._sandbox = sandbox
        self._comparator = comparator
        self._suffix = PIPED * machine.piped
        self._real: dict[str, str] = {}

    def real(self, path: str) -> str:
        return self._real.get(path, self._sandbox.nowhere)

    def create(self, name: str, exclusive: bool = True) -> str:
        if ROOT + name in self.directories:
            self._comparator.give_up(RENAMED)
        path = super().create(name, exclusive)
        with self._comparator.succeeding("making a scratch directory"):
            self._real[path] = self._sandbox.scratch.create(name + self._suffix)
        return path

    def remove(self, path: str) -> None:
        super().remove(path)
        with self._comparator.succeeding("removing a scratch directory"):
            self._sandbox.scratch.remove(self.real(path))
        self.check()

    def count(self) -> int:
        self.check()
        return self._comparator.ask("`scratch`", super().count, lambda: len(self._sandbox.directories()))

    def check(self) -> None:
        names = {real: path for path, real in self._real.items()}
        found = sorted([names.get(real, real) for real in self._sandbox.directories()])
        self._comparator.agree("which scratch directories exist", sorted(self.directories), found)


class RealProcesses(Processes):
    def __init__(self, machine: Machine, comparator: Comparator) -> None:
        super().__init__(machine.scheduler, machine.processes.programs)
        self.refuses_write = machine.processes.refuses_write
        self.awaited = machine.processes.awaited
        self._comparator = comparator
        self.real: dict[str, RealTree] = {}
        self.new_process = lambda tree, name, program: RealProcess(self.real[tree.job], tree, name, program)

    def alive(self, program: str) -> int:
        count = 0
        for job, tree in self.trees.items():
            if names := {process.name for process in tree.processes if process.program == program}:
                count += len(names.intersection(self.real[job].living(tree)))
        self._comparator.agree(f"`alive: {program}`", super().alive(program), count)
        return count

    def check(self) -> None:
        for job, tree in self.trees.items():
            self._comparator.agree(f"what is left of {job}", living_in(tree), self.real[job].living(tree))


class RealMachine:
    """Puts real processes and a real directory under one execution's machine, before anything has run."""

    def __init__(self, machine: Machine, sandbox: Sandbox) -> None:
        self.machine = machine
        self.sandbox = sandbox
        self.comparator = Comparator(machine.scheduler)
        machine.temp = self.temp = RealDirectory(machine, sandbox, self.comparator)
        machine.processes = self.processes = RealProcesses(machine, self.comparator)
        for check in (self.temp.check, self.processes.check):
            machine.scheduler.on_finish(check, first=True)


class RealSeams(FakeSeams):
    def __init__(self, real: RealMachine, host: str, pid: int) -> None:
        super().__init__(real.machine, host, pid)
        self._sandbox = real.sandbox
        self._comparator = real.comparator
        self._temp = real.temp
        self._trees = real.processes.real

    def start(self, job: str, directory: str, disk_limit: int) -> dict[str, File]:
        sandbox, fake = self._sandbox, partial(super().start, job, directory, disk_limit)
        known = self.machine.program_of[job] in self.machine.processes.programs
        files: dict[str, File] = {}

        def simulated() -> str:
            files.update(fake())
            return "it starts"

        def real() -> str:
            argv = sandbox.launcher.argv(job) if known else [sandbox.nowhere]
            handle = sandbox.spawn(argv, self._temp.real(directory), disk_limit, self.piped)
            self._trees[job] = RealTree(sandbox, self._comparator, job, handle)
            return "it starts"

        self._comparator.ask(f"the spawn of {job}", simulated, real)
        return files

    def kill(self, processes: Sequence[Process], *, gently: bool = False) -> Mapping[Process, OSError]:
        refused = super().kill(processes, gently=gently)
        for process in processes:
            assert isinstance(process, FakeHandle)
            tree = process.tree
            if tree.disposed and not tree.killed and process not in refused:  # the fake did nothing
                self._trees[tree.job].kill(tree, gently)
                self._trees[tree.job].check(tree, "a kill through a handle that is disposed of")
        return refused

    def signal(self, tree: Tree, name: str) -> None:
        self._trees[tree.job].kill(tree, gently=name == "term")
        super().signal(tree, name)
        if name == "term":
            self._trees[tree.job].check(tree, f"SIGTERM is sent to {tree.job}")
        else:
            self._trees[tree.job].check_kill_spares_none(tree)

    def pids_of(self, tree: Tree) -> tuple[int, ...]:
        real = self._trees[tree.job]
        names = real.names(tree)
        self._comparator.agree(f"how many pids {tree.job} has", len(super().pids_of(tree)), len(names))
        self._comparator.agree(f"the pids of {tree.job}", [] if tree.disposed else living_in(tree), names)
        return tuple([real.processes[name].pid for name in names])

    def exit_of(self, tree: Tree) -> Exit | None:
        fake, real = partial(super().exit_of, tree), partial(self._trees[tree.job].look, tree)
        return self._comparator.ask(f"a look at {tree.job}", fake, real)

    def dispose(self, handle: FakeHandle) -> None:
        super().dispose(handle)
        self._trees[handle.tree.job].dispose(handle.tree)

    def piece_of(self, directory: str, stream: Stream, offset: int, limit: int) -> Piece:
        self._await_drain(directory, stream)
        return self._comparator.ask(
            f"a read of {stream} of {self.machine.job_of.get(directory)} from byte {offset:,}",
            partial(super().piece_of, directory, stream, offset, limit),
            partial(self._sandbox.reader.read, self._temp.real(directory), stream, offset, limit),
        )

    def path_of(self, directory: str, stream: Stream) -> str:
        self._await_drain(directory, stream)
        self._comparator.ask(
            f"the file that keeps {stream} of {self.machine.job_of.get(directory)}",
            lambda: self._temp.open(directory, stream).data,
            lambda: Path(self._sandbox.scratch.keep(self._temp.real(directory), stream)).read_bytes(),
        )
        return super().path_of(directory, stream)

    def _await_drain(self, directory: str, stream: Stream) -> None:
        """What is written to a pipe reaches its file a moment later."""
        if self.piped:
            with suppress(OSError):
                size, real = len(self._temp.open(directory, stream).data), self._temp.real(directory)
                eventually(lambda: self._sandbox.reader.read(real, stream, 0, 0).size >= size)
