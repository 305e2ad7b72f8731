"""Puppets that take each step as the fake process does.

SIGTERM is sent when the table sends it, and each puppet holds it until the schedule lets it land. SIGKILL
cannot be held, so the call on the real spawner is, until the tree's first landing.
"""

from collections.abc import Callable

from backlog.seams import Exit, Process
from backlog_sim.harness.stepped import PATIENCE_S, Gone, SteppedProcess, eventually
from backlog_sim.run.real.site import Site
from backlog_sim.run.real.witness import Witness
from backlog_sim.simos.events import Ending
from backlog_sim.simos.processes import FakeProcess, Tree

TOGETHER = "a real SIGKILL takes a whole tree at once, and the schedule has something happen in between"
LIMIT = "the real kill at the disk limit cannot be held back while the command goes on"
DISPOSED = "a handle is asked about after its disposal, where the real answer is left open"


class RealTree:
    """One job's real handle and puppets."""

    def __init__(self, site: Site, witness: Witness, job: str, handle: Process) -> None:
        self.site = site
        self.witness = witness
        self.job = job
        self.handle = handle
        self.puppets: dict[str, SteppedProcess] = {}
        self.struck = ""
        """Once SIGKILL has really landed: why the tree cannot be seen until the fake catches up."""
        self._held: list[Callable[[], None]] = []
        self._living_at_dispose: int | None = None

    # The seams

    def kill(self, tree: Tree, gently: bool) -> None:
        if gently or self.struck or not tree.living or (tree.disposed and not self._held):
            self._kill(gently)
        else:
            self._held.append(lambda: self._kill(False))

    def dispose(self, tree: Tree) -> None:
        if self._living_at_dispose is None:
            self._living_at_dispose = tree.living
            if self._held:  # or the kill would find it disposed of
                self._held.append(self.handle.dispose)
                return
            self._await_watcher()
        self.handle.dispose()

    def look(self, tree: Tree) -> Exit | None:
        self.need_in_step(tree)
        if self._living_at_dispose not in (None, tree.living):
            self.witness.give_up(DISPOSED)
        if self._living_at_dispose is None:
            self._await_watcher()
        return self.handle.look()

    def names(self, tree: Tree) -> list[str]:
        """Of the processes that the real spawner lists."""
        self.need_in_step(tree)
        if self._held and tree.disposed:
            self.witness.give_up(DISPOSED)
        names = {puppet.pid: name for name, puppet in self.puppets.items()}
        return sorted([names.get(pid, f"pid {pid}") for pid in self.site.spawner.pids([self.handle])[0]])

    # The puppets

    def living(self, tree: Tree) -> list[str]:
        self.need_in_step(tree)
        return sorted([name for name, puppet in self.puppets.items() if puppet.alive()])

    def need_in_step(self, tree: Tree) -> None:
        if self.struck and tree.living:
            self.check_doomed(tree)
            self.witness.give_up(self.struck)

    def check_doomed(self, tree: Tree) -> None:
        """A real SIGKILL spares nothing of the tree, so holding one back must not hide a fake that does."""
        if spared := _spared(tree):
            self.strike(TOGETHER, after := f"the kill of {self.job}")
            self.witness.differ(f"who lives after {after}", ", ".join([p.name for p in spared]), "none")

    def check(self, tree: Tree, after: str) -> None:
        """Who lives, and who has a SIGTERM waiting, must be as in the fake."""
        if self.struck:
            return
        self.witness.agree(f"who lives after {after}", living_in(tree), self.living(tree))
        spared = _spared(tree)
        with self.witness.succeeding(after):
            termed = [p.name for p in spared if self.puppets[p.name].has_term()]
        self.witness.agree(f"who has SIGTERM after {after}", [p.name for p in spared if p.pending], termed)

    def strike(self, why: str, after: str) -> None:
        """SIGKILL lands on the whole tree: the table's, or at the disk limit the watcher's."""
        if not self.struck:
            sent, self.struck = bool(self._held) or why == LIMIT, why
            self.release()
            # One wait for all, so that a kill which misses the whole tree is reported after one patience.
            sent = sent and all(puppet.wait_dead() for puppet in self.puppets.values())
            alive = [] if sent else sorted([name for name, puppet in self.puppets.items() if puppet.alive()])
            self.witness.agree(f"who lives after {after}", [], alive)

    def release(self) -> None:
        while self._held:
            self._held.pop(0)()

    def _kill(self, gently: bool) -> None:
        for error in self.site.spawner.kill([self.handle], gently=gently).values():
            self.witness.agree(f"the kill of {self.job}", "it is sent", error)

    def _await_watcher(self) -> None:
        """The handle hears of a death a moment after it. This waits on real deaths, not on fake ones."""
        dead = [puppet.wait_dead(0) for puppet in self.puppets.values()]
        if dead[0]:
            self.site.poller.wait(self.handle, int(PATIENCE_S * 1000))
        if all(dead):
            with self.witness.succeeding(f"a look at {self.job}"):
                eventually(lambda: (exit := self.handle.look()) is None or not exit.survivors)


class RealProcess(FakeProcess):
    def __init__(self, real: RealTree, tree: Tree, name: str, program: str) -> None:
        super().__init__(tree, name, program)
        self._real = real
        self._witness = real.witness
        self._stepping = False
        parent = next((p for p in tree.processes if p.task.bit == self.scheduler.last), None)
        with self._witness.succeeding(f"the start of {name}"):
            if parent is None:
                self._puppet = real.site.puppets.expect(name)
                self._puppet.hold_term()
            else:
                self._puppet = real.puppets[parent.name].child(name)
        real.puppets[name] = self._puppet

    def step(self) -> None:
        self._real.need_in_step(self.tree)
        self._stepping = True
        super().step()
        self._stepping = False

    def write(self, stream: str, data: bytes | None) -> None:
        self._real.need_in_step(self.tree)
        super().write(stream, data)
        with self._witness.succeeding(f"a write by {self.name}"):
            try:
                if data is None:
                    self._puppet.reopen(stream)
                else:
                    self._puppet.write(stream, data)
            except Gone:
                if not self.tree.over_limit:
                    raise
                self._witness.give_up(LIMIT)  # the watcher was quick, and may have cut the write short
        if self.tree.over_limit:
            self._real.strike(LIMIT, f"{self.name} passes the disk limit")

    def fork(self, program: str) -> None:
        super().fork(program)
        self._real.check(self.tree, f"a fork by {self.name}")

    def land(self) -> None:
        if self.pending == "kill":
            self._real.strike(TOGETHER, f"the kill of {self.tree.job} lands")
            super().land()
            return
        self._real.need_in_step(self.tree)
        with self._witness.succeeding(after := f"SIGTERM lands on {self.name}"):
            self._puppet.on_term(self.on_term)
            self._puppet.take_term()
        super().land()
        self._real.check(self.tree, after)

    def die(self, ending: Ending) -> None:
        if self._stepping and isinstance(ending, int):
            with self._witness.succeeding(f"the exit of {self.name}"):
                self._puppet.exit(ending)
        super().die(ending)
        if not self.tree.living:
            self._real.release()  # a kill that the tree outran


def living_in(tree: Tree) -> list[str]:
    return sorted([process.name for process in tree.processes if process.ending is None])


def _spared(tree: Tree) -> list[FakeProcess]:
    return [process for process in tree.processes if process.ending is None and process.pending != "kill"]
