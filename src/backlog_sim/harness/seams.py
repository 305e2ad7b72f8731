"""The seams of one table, over the simulated machine. Each call is a scheduling point and an event."""

import errno
import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Literal

from backlog import BacklogError, Chunk, Command, Ended, Signalled
from backlog.advice import SHORTAGES
from backlog.seams import Exit, Identity, Piece, Process
from backlog.values import STREAMS, Stream
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.registry import OBSERVES, WRITES
from backlog_sim.engine.tasks import Actor, Interrupted
from backlog_sim.harness.machine import Machine
from backlog_sim.simos.files import ROOT, File
from backlog_sim.simos.processes import Tree
from backlog_sim.spec.events import KEEPING, WINDOWED, Read, Shortage, Sunk, Wait

_wait = lru_cache(maxsize=256)(Wait)


@lru_cache(maxsize=256)
def _identity(pid: int, table: int, host: str) -> Identity:
    return Identity(pid, table, f"{zlib.crc32(host.encode()):08x}")


def _refused_read(error: OSError, stream: Stream, offset: int) -> Read | Shortage:
    return Shortage(stream, offset) if error.errno in SHORTAGES else Read(stream, offset, b"")


class FakeHandle(str):
    """A `Process`. It is its job's name, so that tables which hold it compare equal between executions."""

    seams: "FakeSeams"
    tree: Tree

    def look(self) -> Exit | None:
        return self.seams.look(self)

    def dispose(self) -> None:
        self.seams.dispose(self)


class FakeSeams:
    """The spawner, poller, reader, scratch store and sink in one."""

    def __init__(self, machine: Machine, host: str = "host", pid: int = 100) -> None:
        self.machine = machine
        self.scheduler = machine.scheduler
        self.piped = machine.piped
        self._host = host
        self._pid = pid
        self._handles: list[FakeHandle] = []
        if self.scheduler.state.tracking:
            self.scheduler.on_teardown(self._forget)

    def _forget(self) -> None:
        """Fingerprints keep handles for the whole search, and must not keep this execution with them."""
        for handle in self._handles:
            vars(handle).clear()

    # Spawner

    def spawn(self, command: Command | None, directory: str, disk_limit: int) -> FakeHandle:
        machine = self.machine
        job = machine.call.job
        try:
            if machine.enter("spawn", job):
                raise machine.refusal()
            files = self.start(job, directory, disk_limit)
        except (OSError, BacklogError):
            machine.report("spawn", job, refused=True)
            raise
        machine.report("spawn", job)
        handle = FakeHandle(job)
        handle.seams = self
        handle.tree = machine.processes.spawn(job, machine.program_of[job], files, disk_limit, self.piped)
        if command is not None and command.timeout_ms is not None:
            clock = self.scheduler.clock
            self.scheduler.state.store(("timeout", job), clock.now_ms + command.timeout_ms)
            handle.tree.timeout = clock.after(command.timeout_ms, handle.tree.time_out)
        self._handles.append(handle)
        return handle

    def start(self, job: str, directory: str, disk_limit: int) -> dict[str, File]:
        """The part of a spawn that can fail. Returns the files that the command writes to."""
        machine = self.machine
        try:
            files: dict[str, File] = {stream: machine.temp.open(directory, stream) for stream in STREAMS}
        except OSError as error:
            recovery = "Check that nothing clears the temporary directory."
            raise BacklogError("E_STORAGE_FATAL", "open the output files", directory, recovery) from error
        if machine.program_of[job] not in machine.processes.programs:
            raise FileNotFoundError(errno.ENOENT, "No such program", machine.program_of[job])
        return files

    def kill(self, processes: Sequence[Process], *, gently: bool = False) -> Mapping[Process, OSError]:
        machine, name = self.machine, "term" if gently else "kill"
        refused: dict[Process, OSError] = {}
        for process in processes:
            assert isinstance(process, FakeHandle)
            job = str(process)
            if machine.enter("kill", job):
                refused[process] = machine.refusal()
                machine.report("kill", job, name, refused=True)
                continue
            tree = process.tree
            tree.observe()
            if tree.disposed and tree.living and not tree.killed:
                self.scheduler.note(f"kills {job} through a handle that is disposed of, which does nothing")
                self.scheduler.state.remember("kill")
            else:
                if machine.late_ms:
                    self.scheduler.state.store(
                        ("late", job, name, self.scheduler.clock.now_ms), machine.late_ms
                    )
                    self.scheduler.clock.after(machine.late_ms, partial(self.signal, tree, name))
                    machine.dying |= {job} if name == "kill" else set()
                else:
                    self.signal(tree, name)
                machine.report("kill", job, name)
        return refused

    def signal(self, tree: Tree, name: str) -> None:
        tree.signal(name)

    def pids(self, processes: Sequence[Process]) -> Sequence[Sequence[int]]:
        self.scheduler.point()
        found = []
        for process in processes:
            assert isinstance(process, FakeHandle)
            process.tree.observe()
            found.append(self.pids_of(process.tree))
        self.scheduler.state.remember(tuple(found))
        return found

    def pids_of(self, tree: Tree) -> tuple[int, ...]:
        living = [p.name for p in tree.processes if p.ending is None and not tree.disposed]
        return tuple([1000 + zlib.crc32(name.encode()) % 4_000_000 for name in living])

    # A process

    def look(self, handle: FakeHandle) -> Exit | None:
        machine, job = self.machine, str(handle)
        if machine.enter("poll", job):
            machine.report("poll", job, refused=True)
            raise machine.refusal()
        if self.scheduler.state.tracking:
            self.scheduler.state.touch(handle.tree.life, OBSERVES)
        exit = self.exit_of(handle.tree)
        if exit is None:
            machine.report("poll", job)
        else:
            self.scheduler.state.remember(
                (*exit[1:], exit.still_writing, exit.timed_out, handle.tree.signal_number)
            )
            machine.report("poll", job, exit.ending.code if isinstance(exit.ending, Ended) else "signalled")
        return exit

    def exit_of(self, tree: Tree) -> Exit | None:
        if tree.ending is None:
            return None
        return Exit(
            Ended(tree.ending) if isinstance(tree.ending, int) else Signalled(tree.signal_number),
            tree.living > 0,
            tree.over_limit,
            still_writing=tree.writer_killed or (tree.living > 0 and tree.piped),
            timed_out=tree.timed_out and tree.ending == "signalled",
        )

    def dispose(self, handle: FakeHandle) -> None:
        scheduler = self.scheduler
        scheduler.point()
        tree = handle.tree
        tree.disposed = True
        if scheduler.state.tracking:
            scheduler.state.touch(tree.life, OBSERVES)
            if tree.living:
                scheduler.state.touch(tree.signals, WRITES)
            scheduler.state.store(("disposed", tree.job), True)
        self.machine.report("dispose", tree.job)

    # Poller

    def wait(self, process: Process | None, interval_ms: int) -> None:
        machine, scheduler = self.machine, self.scheduler
        call, actor = machine.call, scheduler.actor
        tree = process.tree if isinstance(process, FakeHandle) else None
        job = call.job if tree is None else tree.job
        machine.enter("wait", job, point=False)  # beginning to wait does nothing that another could notice
        call.waits += 1
        polls = call.request.polls
        place: Literal["inside", "last", "beyond", "other"] = "other"
        if polls is not None:
            place = "inside" if call.waits < polls else "last" if call.waits == polls else "beyond"
        machine.report("wait", job, _wait(interval_ms, place))
        state = scheduler.state
        if state.tracking:
            state.remember(scheduler.clock.now_ms)
        if tree is None:
            scheduler.sleep(interval_ms)
        elif tree.ending is None:
            if state.tracking:
                state.touch(tree.life, OBSERVES)
            tree.waiters[actor] = scheduler.clock.after(interval_ms, lambda: self._interval_over(tree, actor))
            scheduler.block(f"its poll of {job}")
            if state.tracking:
                state.touch(tree.life, OBSERVES)
        else:
            actor.fresh = False
            scheduler.point()
        if place == "last" and call.request.verb in WINDOWED:
            machine.report("expire", job)
        actor.fresh = True

    def _interval_over(self, tree: Tree, actor: Actor) -> None:
        del tree.waiters[actor]
        if self.machine.processes_first and tree.processes[0].is_due():
            tree.tied.append(actor)
        else:
            self.scheduler.wake(actor)

    # Reader and sink

    def read(self, directory: str, stream: Stream, offset: int, limit: int) -> Piece:
        machine = self.machine
        job = machine.job_of.get(directory, "")
        try:
            if machine.enter("read", job, stream):
                raise machine.refusal()
            piece = self.piece_of(directory, stream, offset, limit)
        except OSError as error:
            machine.report("read", job, _refused_read(error, stream, offset), True)
            raise
        if piece.data:
            call = machine.call
            call.unsent = [entry for entry in call.unsent if entry[:2] != (job, stream)]
            call.unsent.append((job, stream, piece.data))
        self.scheduler.state.remember(piece[1:])
        machine.report("read", job, Read(stream, offset, piece.data))
        return piece

    def piece_of(self, directory: str, stream: Stream, offset: int, limit: int) -> Piece:
        file = self.machine.temp.open(directory, stream)
        return Piece(file.data[offset : offset + limit], len(file.data), file.rewritten)

    def sink(self, chunk: Chunk) -> None:
        machine = self.machine
        sources = [
            j for j, stream, data in machine.call.unsent if stream == chunk.stream and chunk.data in data
        ]
        job = sources[-1] if sources else ""
        sunk = Sunk(chunk.run, int(chunk.member), chunk.stream, chunk.data)
        try:
            refused = machine.enter("sink", job, chunk.stream)
        except Interrupted:  # the sink has had the chunk, whatever it made of it
            machine.report("sink", job, sunk, True)
            raise
        machine.report("sink", job, sunk, refused)
        if refused:
            raise RuntimeError("the sink failed, by an injected fault")
        machine.sunk(job, sunk)

    def on_result(self, *_: object) -> None:
        if self.machine.enter("result", self.machine.call.job, point=False):
            raise RuntimeError("on_result failed, by an injected fault")

    # Scratch store

    def identify(self) -> Identity:
        return _identity(self._pid, self.machine.number_table(self._host), self._host)

    def create(self, name: str, exclusive: bool = True) -> str:
        machine = self.machine
        job = machine.call.job
        try:
            if machine.enter("scratch", job):
                raise machine.refusal()
            self._check_other_hosts(name, job)
            path = machine.temp.create(name, exclusive)
        except OSError:
            machine.report("scratch", job, name, refused=True)
            raise
        machine.job_of[path] = job
        machine.report("scratch", job, name)
        return path

    def _check_other_hosts(self, name: str, job: str) -> None:
        """Events do not tell hosts apart, so the invariants would put this collision down to S2."""
        host, first = self.machine.scratch_users.setdefault(name, (self._host, job))
        if host != self._host:
            self.scheduler.state.touch(("scratch", name), WRITES)  # as the event would have, had it come
            message = f"{first} and {job}, in two processes, were both given the scratch name {name!r}"
            self.scheduler.fail(Failure("invariant", message, "S3", self.scheduler.actor.place))

    def keep(self, directory: str, stream: Stream) -> str:
        machine = self.machine
        job = machine.job_of.get(directory, "")
        refused = machine.enter("keep", job, stream)
        self.scheduler.state.remember("keep")
        if refused:  # to the checks it is one more read of that stream
            error = machine.refusal()
            machine.report("read", job, _refused_read(error, stream, KEEPING), True)
            raise error
        return self.path_of(directory, stream)

    def path_of(self, directory: str, stream: Stream) -> str:
        self.machine.temp.open(directory, stream)
        return f"{directory}/{stream}"

    def remove(self, directory: str) -> None:
        machine = self.machine
        job = machine.job_of.get(directory, "")
        refused = machine.enter("remove", job)
        if not refused:
            machine.temp.remove(directory)
        machine.report("remove", job, directory.removeprefix(ROOT), refused)
        if refused:
            raise machine.refusal()
