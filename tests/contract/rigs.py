"""The real and the fake seams behind one face, so that each test of the contract is written once.

A rig has the seams, starts commands that do what the test tells them, and runs other threads.
"""

import functools
import inspect
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from backlog import Command
from backlog.host import ExitPoller, FileReader, FileSpawner, PipeSpawner, TempScratch, ThreadLock
from backlog_sim.engine.events import Observer
from backlog_sim.engine.registry import Registry
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.harness.lock import TableLock
from backlog_sim.harness.machine import Machine
from backlog_sim.harness.seams import FakeSeams
from backlog_sim.harness.stepped import SteppedLauncher, eventually
from backlog_sim.simos.programs import Op
from backlog_sim.spec.events import Request

NO_LIMIT = 1 << 30
FOR_EVER_MS = 60_000


def contract(test=None, *, on=("fake", "fake pipes", "files", "pipes")):
    """Runs `test(rig, ...)` on the fakes and on the real seams, with each spawner."""
    if test is None:
        return functools.partial(contract, on=on)

    @pytest.mark.parametrize("rig", on)
    @functools.wraps(test)
    def run(rig, tmp_path, **parameters):
        if rig.startswith("fake"):
            FakeRig(piped=rig == "fake pipes").play(functools.partial(test, **parameters))
            return
        with closing(RealRig({"files": FileSpawner, "pipes": PipeSpawner}[rig](), tmp_path)) as real:
            test(real, **parameters)

    signature = inspect.signature(test)
    tmp_path = inspect.Parameter("tmp_path", inspect.Parameter.KEYWORD_ONLY)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), tmp_path])
    return run


class Rig:
    started = 0

    def start(self, disk_limit=NO_LIMIT):
        """A running command: its `directory`, its `handle`, and its `root` process to give orders to."""
        self.started += 1
        directory = self.scratch.create(f"job{self.started}")
        handle = self.spawn(directory, disk_limit)
        return SimpleNamespace(directory=directory, handle=handle, root=self.root_of(handle))

    def ending(self, job):
        assert self.eventually(job.handle.look)
        return job.handle.look()

    def last_ending(self, job):
        assert self.eventually(lambda: not self.ending(job).survivors)
        return job.handle.look()

    def read(self, job, stream="out", offset=0, limit=NO_LIMIT):
        return self.reader.read(job.directory, stream, offset, limit)


class RealRig(Rig):
    def __init__(self, spawner, root):
        self.spawner, self.poller, self.reader = spawner, ExitPoller(), FileReader()
        self.scratch, self.lock = TempScratch(root), ThreadLock()
        self.eventually = eventually
        self._root = root
        self._launcher = SteppedLauncher()
        self._threads = ThreadPoolExecutor()

    def spawn(self, directory, disk_limit=NO_LIMIT, exists=True):
        argv = self._launcher.argv("root") if exists else [str(self._root / "missing")]
        return self.spawner.spawn(Command(argv), directory, disk_limit)

    def root_of(self, handle):
        return self._launcher.expect("root")

    def content(self, path):
        return Path(path).read_bytes()

    def directories(self):
        return sorted(map(str, self._root.iterdir()))

    def now_ms(self):
        return time.monotonic() * 1000

    def thread(self, body):
        """Returns the call that joins it."""
        return self._threads.submit(body).result

    def close(self):
        self._launcher.close()
        self._threads.shutdown()


class FakeSteppedProcess:
    """Gives a fake process the orders that a real stepped process takes."""

    def __init__(self, process):
        self._process = process
        self.write, self.exit = process.write, process.die

    def reopen(self, stream):
        self._process.reopen(stream)

    def on_term(self, action):
        self._process.on_term = action

    def child(self, name):
        process = self._process.tree.world.new_process(self._process.tree, name, "stepped")
        process.start()
        return FakeSteppedProcess(process)

    def alive(self):
        self._process.scheduler.settle()
        return self._process.ending is None


class FakeRig(Rig):
    def __init__(self, piped):
        # The rules are about tables, and there is none here.
        self._scheduler = Scheduler(Registry(), Observer(), Scheduler.plain_choice, tracking=False)
        self._machine = Machine(self._scheduler, {"stepped": [Op("hang")]}, piped=piped)
        self.spawner = self.poller = self.reader = self.scratch = FakeSeams(self._machine)
        self.lock = TableLock(self._machine, "table")

    def play(self, test):
        finished = []
        self.thread(lambda: finished.append(test(self)))
        self._scheduler.run()
        if failure := self._scheduler.verdict.failure:
            raise failure.exception or AssertionError(failure)
        assert finished

    def spawn(self, directory, disk_limit=NO_LIMIT, exists=True):
        job = self._machine.call.job = f"job{self.started}"
        self._machine.program_of[job] = "stepped" if exists else "missing"
        return self.spawner.spawn(None, directory, disk_limit)

    def root_of(self, handle):
        return FakeSteppedProcess(handle.tree.processes[0])

    def content(self, path):
        return self._machine.temp.open(*path.rsplit("/", 1)).data

    def directories(self):
        return sorted(self._machine.temp.directories)

    def now_ms(self):
        return self._scheduler.clock.now_ms

    def eventually(self, condition):
        for _ in range(1000):
            if condition():
                return True
            self._scheduler.sleep(1)
        return False

    def thread(self, body):
        results = []

        def act():
            self._machine.begin(Request("standing", "table"))
            results.append(body())

        def join():
            assert self.eventually(lambda: results)
            return results[0]

        self._scheduler.add_actor(f"thread{len(self._scheduler.actors)}", act)
        return join
