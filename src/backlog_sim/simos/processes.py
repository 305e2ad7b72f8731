"""Fake processes, for scenarios and `world.backlog()`. `process` has those of unmodified code.

A run of writes, a fork, an exit and the landing of a signal are each one event.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from signal import SIGTERM
from typing import Any

from backlog_sim.engine.events import Event
from backlog_sim.engine.registry import CHANGES, OBSERVES, WRITES
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Actor, Task
from backlog_sim.simos.events import Death, Ending
from backlog_sim.simos.files import File
from backlog_sim.simos.life import Life
from backlog_sim.simos.programs import ENDINGS, Op, next_event, op_at

_WRITES = ("out", "err", "reopen")
_SIGKILL = 9


class Tree:
    """One job's processes."""

    def __init__(
        self, world: "Processes", job: str, files: Mapping[str, File], disk_limit: int, piped: bool
    ) -> None:
        self.scheduler = world.scheduler
        self.world = world
        self.job = job
        self.files = files
        self.disk_limit = disk_limit
        self.piped = piped
        """Whether it writes to pipes that are drained into its files, or straight to the files."""
        self.processes: list[FakeProcess] = []
        self.living = 0
        self.ending: Ending | None = None
        """The root's."""
        self.killed = False
        self.over_limit = False
        self.writer_killed = False
        self.timeout = 0
        """Its timer."""
        self.timed_out = False
        self.signal_number: int | None = None
        """Of the signal that ended the root."""
        self.put_off: list[Task] = []
        """The root's exit, or the landing of its signal, while descendants are busy behind pipes."""
        self.disposed = False
        self.waiters: dict[Actor, int] = {}
        """Who is in a wait that the root's end cuts short, with the timer of each."""
        self.tied: list[Actor] = []
        """Whose wait is over as soon as the root has done what is due."""
        self.life = ("life", job)
        self.signals = ("signals", job)
        self.busy = ("busy", job)

    def observe(self) -> None:
        if (state := self.scheduler.state).tracking:
            state.touch(self.life, OBSERVES)
            state.touch(self.signals, OBSERVES)

    def signal(self, name: str) -> None:
        """Sends `kill` or `term`. Each process may still act before it lands."""
        self.scheduler.state.touch(self.life, OBSERVES)
        if self.living:
            self.scheduler.state.touch(self.signals, OBSERVES if self.killed else WRITES)
            self.killed = self.killed or name == "kill"
            if self.piped and self.ending is not None and not self.writer_killed:
                self.writer_killed = True
                self.scheduler.state.touch(self.life, WRITES)
                self.scheduler.state.store(("writer killed", self.job), True)
            for process in self.processes:
                process.signal(name)

    def time_out(self) -> None:
        if self.ending is None and not self.killed:
            self.timed_out = True
            self.signal("kill")

    def wake_tied(self) -> None:
        for actor in self.tied:
            self.scheduler.wake(actor)
        self.tied = []


class FakeProcess(Life):
    def __init__(self, tree: Tree, name: str, program: str) -> None:
        super().__init__(tree.scheduler, name)
        self.tree = tree
        self.program = program
        self.ending: Ending | None = None
        self.pending: str | None = None
        """A signal that was sent and has not landed."""
        self.on_term: Any = None
        self._ops = tree.world.programs[program]
        self._pc = 0
        self._due_ms = 0
        self._timer = 0

    def start(self) -> None:
        self.tree.processes.append(self)
        self.tree.living += 1
        self.scheduler.state.touch(self.tree.life, WRITES)
        self.tree.world.counted(self, "spawned")
        self._prepare()
        if self.tree.killed:  # a fork does not outrun a kill of the whole tree
            self.signal("kill")

    def is_due(self) -> bool:
        return self.ending is None and (
            self._due_ms == self.scheduler.clock.now_ms or bool(self.scheduler.ready & self.task.bit)
        )

    def signal(self, name: str) -> None:
        if self.ending is None and self.pending != "kill":
            self.pending = name
            self._start_landing()
            self._store()

    def step(self) -> None:
        self.scheduler.state.touch(self.tree.life, OBSERVES)
        name, value = op = op_at(self._ops, self._pc)
        if name in ENDINGS:
            assert isinstance(value, int)
            if not self._lingers(self.task):
                self.end_itself(name, value)
            return
        if name == "child":
            self._pc += 1
            self.fork(str(value))
        while op.name in _WRITES:
            self._pc += 1
            if isinstance(op.value, bytes):
                self.write(op.name, op.value)
            else:
                self.reopen(str(op.value))
            op = op_at(self._ops, self._pc)
        self._prepare()

    def end_itself(self, how: str, number: int) -> None:
        """By `exit` with that code, or by that `signal`."""
        if how == "exit":
            self.die(number)
        else:
            self._die_of(number)

    def land(self) -> None:
        self.scheduler.state.touch(self.tree.signals, WRITES)
        self.scheduler.state.touch(self.tree.life, OBSERVES)
        assert self._landing is not None
        is_fatal = self.pending == "kill" or not isinstance(self.on_term, str | tuple)
        if is_fatal and self._lingers(self._landing):
            return
        self.take_signal()

    def take_signal(self) -> None:
        name, self.pending = self.pending, None
        if name == "kill" or self.on_term is None:
            self._die_of(_SIGKILL if name == "kill" else int(SIGTERM))
        elif isinstance(self.on_term, tuple):
            self._enter_handler(self.on_term)
        elif self.on_term != "ignore":
            self.die(self.on_term)
        else:
            self._end_landing()
            self.scheduler.log.append(Event("note", self.task.name, self.tree.job, "ignores SIGTERM"))
            self._store()

    def _die_of(self, signal_number: int) -> None:
        if self is self.tree.processes[0]:
            self.tree.signal_number = signal_number
        self.die("signalled")

    def _enter_handler(self, ops: Sequence[Op]) -> None:
        """These steps take the place of the rest, and a further SIGTERM is ignored."""
        scheduler, tree = self.scheduler, self.tree
        self._end_landing()
        scheduler.clock.cancel(self._timer)
        if self.task in tree.put_off:
            tree.put_off.remove(self.task)
            scheduler.state.touch(tree.busy, WRITES)
            scheduler.state.store(tree.busy, frozenset([each.name for each in tree.put_off]))
        scheduler.state.touch(tree.life, WRITES)
        scheduler.state.store(("handler", self.name), ops)
        scheduler.log.append(Event("note", self.task.name, tree.job, "handles SIGTERM"))
        self._ops, self._pc, self._due_ms, self.on_term = ops, 0, 0, "ignore"
        self._prepare()

    def reopen(self, stream: str) -> None:
        if not self.tree.piped:
            self.write(stream, None)

    def write(self, stream: str, data: bytes | None) -> None:
        tree = self.tree
        if data and tree.world.refuses_write(tree.job, stream):
            self.lose(stream, data)
            return
        tree.files[stream].write(data)
        self.scheduler.emit(Event("write", self.task.name, tree.job, (stream, data)))
        if sum([len(file.data) for file in tree.files.values()]) > tree.disk_limit:
            self._stop_writer()

    def lose(self, stream: str, data: bytes) -> None:
        """The disk refuses a write. Only behind a pipe does anyone but the process hear of it."""
        self.scheduler.emit(Event("write", self.task.name, self.tree.job, (stream, data), refused=True))
        if self.tree.piped:
            self._stop_writer()

    def _stop_writer(self) -> None:
        tree = self.tree
        if not tree.over_limit:
            tree.over_limit = True
            self.scheduler.state.touch(tree.life, WRITES)
            self.scheduler.state.store(("over limit", tree.job), True)
            self.scheduler.emit(Event("limit", self.task.name, tree.job))
            tree.signal("kill")

    def fork(self, program: str) -> None:
        earlier = self._ops[: self._pc - 1].count(Op("child", program))
        name = f"{self.name}>{program}" + (f"#{earlier + 1}" if earlier else "")
        self.scheduler.state.touch(self.tree.signals, OBSERVES)
        self.scheduler.emit(Event("fork", self.task.name, self.tree.job, name))
        self.tree.world.new_process(self.tree, name, program).start()

    def die(self, ending: Ending) -> None:
        scheduler, tree = self.scheduler, self.tree
        root = self is tree.processes[0]
        self.ending, self.pending = ending, None
        tree.living -= 1
        self._end_tasks()
        scheduler.clock.cancel(self._timer)
        scheduler.state.touch(tree.life, WRITES)
        if root:
            tree.ending, tree.put_off = ending, []
            scheduler.clock.cancel(tree.timeout)
            for actor, timer in tree.waiters.items():
                scheduler.clock.cancel(timer)
                scheduler.wake(actor)
            tree.waiters = {}
            tree.wake_tied()
        self._store()
        tree.world.counted(self, "ended")
        scheduler.emit(Event("exit", self.task.name, tree.job, Death(ending, root, not tree.living)))
        if root and tree.living and tree.piped:
            scheduler.emit(Event("hold", self.task.name, tree.job))

    def _lingers(self, task: Task) -> bool:
        """Behind pipes, the root's end is made known only once its descendants have ended or fallen idle."""
        scheduler, tree = self.scheduler, self.tree
        if not tree.piped or self is not tree.processes[0] or len(tree.processes) == 1:
            return False
        scheduler.state.touch(tree.busy, WRITES)
        scheduler.state.touch(tree.signals, OBSERVES)
        if not any(p.pending or scheduler.ready & p.task.bit for p in tree.processes[1:]):
            return False
        scheduler.suspend(task)
        tree.put_off.append(task)
        scheduler.state.store(tree.busy, frozenset([each.name for each in tree.put_off]))
        return True

    def _prepare(self) -> None:
        """Moves on to its next event, and is ready if that is due now."""
        scheduler = self.scheduler
        self._pc, (name, value), on_term = next_event(self._ops, self._pc)
        if on_term is not None:
            self.on_term = on_term
            scheduler.state.touch(self.tree.signals, WRITES)
        if name in ("sleep", "hang"):
            scheduler.suspend(self.task)
            if isinstance(value, int):
                self._pc += 1
                self._due_ms = scheduler.clock.now_ms + value
                self._timer = scheduler.clock.after(value, lambda: scheduler.wake(self.task))
            if self is self.tree.processes[0]:
                self.tree.wake_tied()
        else:
            scheduler.wake(self.task)
        self._store()

    def _store(self) -> None:
        scheduler, tree = self.scheduler, self.tree
        if scheduler.state.tracking:
            alive = self._pc, self._due_ms, self.pending
            scheduler.state.store(self.task.name, alive if self.ending is None else self.ending)
        if tree.piped and self is not tree.processes[0]:
            scheduler.state.touch(tree.busy, WRITES)
            scheduler.state.store(tree.busy, frozenset())
            while tree.put_off:  # to ask again
                scheduler.wake(tree.put_off.pop())


class Processes:
    """Every fake process of the execution."""

    def __init__(self, scheduler: Scheduler, programs: Mapping[str, Sequence[Op]]) -> None:
        self.scheduler = scheduler
        self.programs = programs
        self.refuses_write: Callable[[str, str], bool] = lambda job, stream: False
        self.trees: dict[str, Tree] = {}
        self.new_process: Callable[[Tree, str, str], FakeProcess] = FakeProcess
        self.awaited: Collection[tuple[str, str]] = ()
        """All that `until` will be asked. Only for these does it matter which process is the first."""
        self._happened: set[tuple[str, str]] = set()
        self._awaiting: dict[tuple[str, str], list[Actor]] = {}

    def spawn(self, job: str, program: str, files: Mapping[str, File], disk_limit: int, piped: bool) -> Tree:
        tree = self.trees[job] = Tree(self, job, files, disk_limit, piped)
        self.new_process(tree, job, program).start()
        return tree

    def alive(self, program: str) -> int:
        self.scheduler.state.touch(("alive", program), OBSERVES)
        processes = [process for tree in self.trees.values() for process in tree.processes]
        return sum([process.program == program and process.ending is None for process in processes])

    def until(self, what: str, program: str) -> None:
        """Blocks the running actor until such a process is `spawned` or `backgrounded`, or has `ended`."""
        assert (what, program) in self.awaited
        scheduler = self.scheduler
        actor = scheduler.point()
        scheduler.state.touch((what, program), OBSERVES)
        if (what, program) not in self._happened:
            self._awaiting.setdefault((what, program), []).append(actor)
            scheduler.state.remember("until")
            scheduler.block(f"{program} to have {'been ' * (what != 'ended')}{what}")
        scheduler.state.touch((what, program), OBSERVES)

    def counted(self, process: FakeProcess, what: str) -> None:
        self.scheduler.state.touch(("alive", process.program), CHANGES)
        self.record(what, process.program)

    def has_happened(self, what: str, program: str) -> bool:
        return (what, program) in self._happened

    def record(self, what: str, program: str) -> None:
        """Ends the waits for this."""
        scheduler, key = self.scheduler, (what, program)
        if scheduler.state.tracking and key in self.awaited:
            scheduler.state.touch(key, OBSERVES if key in self._happened else WRITES)
            scheduler.state.store(key, True)
        self._happened.add(key)
        for actor in self._awaiting.pop(key, ()):
            scheduler.wake(actor)
