"""What each call does: take the table briefly, then act through the seams with it unlocked."""

import errno
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from backlog import output
from backlog.errors import BacklogError, invalid, unusable
from backlog.guard import Guard
from backlog.names import MemberId
from backlog.seams import Exit, Identity, Process, Reader, ScratchStore, Sink, Spawner
from backlog.table import Cursor, Member, Table
from backlog.values import (
    STREAMS,
    Backgrounded,
    Command,
    Finished,
    Output,
    PollBudget,
    Settled,
    Unknown,
    Verdict,
    as_finished,
)
from backlog.waits import ENTERED, Waits

log = logging.getLogger("backlog")

LEFT = Settled(Unknown("left_the_table"), "", "")
REAPING = PollBudget(polls=2500, interval_ms=2)
"""How long a close waits for the processes that it killed."""
_NOT_THERE = "Check that the program is installed and executable, and that the working directory exists."
_TOO_LONG = "Shorten the command or its environment. Write long text to a file in several smaller commands."

Cause = Literal["halted", "stopped", "released", "closed", "abandoned"]
Event = Cause | Literal["started", "discarding"] | Settled
"""Why a member is about to be killed; that it has its process, or is about to lose its files; its result."""
Observer = Callable[[Member, Event], None]
"""Hears what no look at the table can show. Like a seam it runs unlocked, and it never blocks or raises."""


def closed() -> BacklogError:
    return unusable("it is closed", "Make a new Backlog.")


@dataclass
class Calls:
    """The logic of each public call. `Backlog` has already checked the arguments."""

    guard: Guard
    spawner: Spawner
    reader: Reader
    scratch: ScratchStore
    sink: Sink | None
    identity: Identity
    window: PollBudget
    result_limit: int
    disk_limit: int
    table: Table = field(default_factory=Table)
    observers: tuple[Observer, ...] = ()

    # Starting and waiting

    def run(self, owner: str, scope: str, what: str, command: Command) -> Waits[Verdict]:
        id, directory, process = MemberId(0), "", None

        def enter() -> MemberId:
            nonlocal id  # known here before the member exists, wherever Ctrl-C strikes
            if not self.table.closed:
                id = self.table.mint()
                self.table.enter(id, owner, scope, what)
            return id

        try:
            if not self.guard.apply(enter):
                raise closed()
            yield ENTERED
            directory = self.make_scratch(id)
            process = self.spawn(command, directory)
            member, too_late = self.guard.apply(self.table.attach, id, process, directory)
            self.tell([member], "started")
            if too_late:
                yield from self.reap([member])
                return LEFT
            if member.stopping or member.claim == "nobody":
                self.kill([member])
            if member.claim == "nobody":
                return LEFT
            cursors = [] if self.sink is None else [Cursor(), Cursor()]
            return (yield from self.watch(member, self.window, cursors))
        except BaseException:
            if id:
                self.abandon(id, process, directory)
            raise

    def wait(self, owner: str, id: MemberId, window: PollBudget) -> Waits[Verdict]:
        member = self.find("wait for", owner, id, lend_cursors=self.sink is not None)
        cursors = list(member.cursors or ())
        try:
            return (yield from self.watch(member, window, cursors))
        except BaseException:
            self.guard.apply(self.table.hand_over, id, tuple(cursors), even_poisoned=True)
            raise

    def watch(self, member: Member, window: PollBudget, cursors: list[Cursor]) -> Waits[Verdict]:
        """The window (W2, W3). With cursors, it also feeds the sink."""
        for polls_left in reversed(range(window.polls)):
            yield member.process, window.interval_ms
            if verdict := self.poll(member, window, cursors, last=not polls_left):
                return verdict
        if self.guard.apply(self.table.hand_over, member.id, tuple(cursors)):
            return Backgrounded(member.id, member.what)
        return LEFT

    def poll(self, member: Member, window: PollBudget, cursors: list[Cursor], last: bool) -> Settled | None:
        """What follows each wait. None if the command runs on and is still the caller's."""
        if exit := self.look(member):
            taken = self.guard.apply(self.table.settle, member.id, exit)
            return LEFT if taken is None else self.result(taken, exit)
        if (cursors or not last) and not self.guard.apply(self.table.is_owned, member.id):
            return LEFT
        self.preview(member, cursors, window)
        return None

    def abandon(self, id: MemberId, process: Process | None, directory: str) -> None:
        """A call that raises takes its command with it (W6, W7), unless the kill is refused (H2)."""
        member = self.guard.apply(self.table.abandon, id, process, directory, even_poisoned=True)
        if member is None:
            return
        self.tell([member], "abandoned")
        if process is None:
            self.remove(directory)
        elif not self.kill([member]):
            self.drain([member])

    # Collecting

    def harvest(self, owner: str, skip: MemberId | None) -> list[Finished]:
        found = self.guard.apply(self.table.survey, owner, skip, self.sink is not None)
        lent = {member.id: list(member.cursors) for member in found if member.cursors}
        exits: dict[MemberId, Exit] = {}
        try:
            for member in found:
                exit = self.look(member)
                if exit is None:
                    self.preview(member, lent.get(member.id, []), self.window)
                elif not (member.spent and exit.survivors):
                    exits[member.id] = exit
        except BaseException:
            self.guard.apply(self.table.collect, {}, _frozen(lent), even_poisoned=True)
            raise
        if not exits and not lent:
            return []
        return self.results(self.guard.apply(self.table.collect, exits, _frozen(lent)), exits)

    def results(self, taken: Sequence[Member], exits: Mapping[MemberId, Exit]) -> list[Finished]:
        rows = []
        pending = list(reversed(taken))
        try:
            while pending:
                member = pending.pop()
                if member.claim == "nobody" or member.spent:
                    self.discard(member, exits[member.id].survivors)
                    continue
                rows.append(as_finished(member.id, member.what, self.result(member, exits[member.id])))
        finally:
            for member in pending:  # after Ctrl-C: they are out of the table, so nobody else will
                self.discard(member, exits[member.id].survivors)
        return rows

    def result(self, member: Member, exit: Exit) -> Settled:
        """Reads a command that this call took from the table, and cleans up after it."""
        paths: dict[str, str] = {}
        kept = False
        try:
            out, err = texts = self.read(member)
            lost = "disk_limit" if exit.over_disk_limit else out.lost or err.lost
            if out.cut or err.cut:
                try:
                    for stream, text in zip(STREAMS, texts, strict=True):
                        if text.cut:
                            paths[stream] = self.scratch.keep(member.directory, stream)
                except OSError as error:
                    log.warning("cannot keep the whole output of %s: %s", member.id, error)
                    lost = lost or "unreadable"
                kept = self.guard.apply(self.table.keep, member.owner, member.directory, even_poisoned=True)
                if not kept:
                    paths, lost = {}, lost or "unreadable"
        finally:
            self.discard(member._replace(directory="") if kept else member, exit.survivors)
        settled = Settled(
            exit.ending,
            out.text,
            err.text,
            lost=lost,
            stdout_path=paths.get("out"),
            stderr_path=paths.get("err"),
        )
        self.tell([member], settled)
        return settled

    def peek(self, owner: str, id: MemberId) -> Output:
        out, err = self.read(self.find("peek at", owner, id))
        return Output(out.text, err.text, out.lost or err.lost)

    def find(self, action: str, owner: str, id: MemberId, lend_cursors: bool = False) -> Member:
        member = self.guard.apply(self.table.find, owner, id, lend_cursors)
        if member is None:  # one answer for all causes, so that it tells nothing of other runs (C1)
            raise invalid(
                f"{action} the command",
                id,
                "This run has no such command in the background. Its result may have been delivered already.",
            )
        return member

    # Stopping

    def halt(self, scope: str | None, grace: PollBudget | None) -> Waits[int]:
        reached = self.guard.apply(self.table.halt, scope)
        self.tell(reached, "halted")
        refused = yield from self.end(reached, grace)
        return sum([not member.spent and member.process not in refused for member in reached])

    def stop(self, owner: str, id: MemberId, grace: PollBudget | None) -> Waits[bool]:
        members = [self.find("stop", owner, id)]
        self.tell(members, "stopped")
        return not (yield from self.end(members, grace))

    def end(self, members: Sequence[Member], grace: PollBudget | None) -> Waits[Mapping[Process, OSError]]:
        """Kills the members, after asking them first if there is a grace (H8)."""
        try:
            if grace is not None:
                self.kill(members, gently=True)
                yield from self.await_deaths(members, grace)
        finally:
            refused = self.kill(members)
        return refused

    def release(self, owner: str) -> int:
        members, kept = self.guard.apply(self.table.release, owner, even_poisoned=True)
        self.tell(members, "released")
        self.kill(members)
        for directory in kept:
            self.remove(directory)
        return sum([not member.spent for member in members])

    def close(self) -> Waits[None]:
        members, kept = self.guard.apply(self.table.close, even_poisoned=True)
        try:
            self.tell(members, "closed")
            # A command that is still starting is left to its own call (R5).
            yield from self.reap([member for member in members if member.process is not None])
        finally:
            for directory in kept:
                self.remove(directory)

    def reap(self, members: Sequence[Member]) -> Waits[None]:
        try:
            refused = self.kill(members)
            yield from self.await_deaths([m for m in members if m.process not in refused], REAPING)
        finally:
            self.drain(members)

    def await_deaths(self, members: Iterable[Member], budget: PollBudget) -> Waits[None]:
        living = [member.process for member in members if member.process is not None]
        for _ in range(budget.polls):
            if not living:
                return
            yield None, budget.interval_ms
            living = [process for process in living if _lives(process)]

    def drain(self, members: Sequence[Member]) -> None:
        if members:
            for member in self.guard.apply(self.table.drain, [m.id for m in members], even_poisoned=True):
                self.discard(member)

    # The seams, and what to do when one refuses

    def scratch_name(self, id: MemberId) -> str:
        pid, table, nonce = self.identity
        return f"{pid}-{table}-{nonce}-{id:d}"

    def make_scratch(self, id: MemberId) -> str:
        try:
            return self.scratch.create(self.scratch_name(id))
        except OSError as error:
            raise BacklogError(
                "E_STORAGE_FATAL",
                "make a scratch directory",
                str(error),
                "Make room in the temporary directory, or set TMPDIR to one that can be written.",
            ) from error

    def spawn(self, command: Command, directory: str) -> Process:
        try:
            return self.spawner.spawn(command, directory, self.disk_limit)
        except OSError as error:
            raise BacklogError(
                "E_TOOL_UNAVAILABLE",
                "start the command",
                f"{command.argv[0]!r} ({error})",
                _TOO_LONG if error.errno == errno.E2BIG else _NOT_THERE,
            ) from error

    def look(self, member: Member) -> Exit | None:
        assert member.process is not None
        try:
            return member.process.look()
        except OSError:
            # Killed before it is taken, or a halt in between would find nothing and leave it running (H3).
            return Exit(Unknown("wait_refused"), survivors=bool(self.kill([member])))

    def kill(self, members: Iterable[Member], gently: bool = False) -> Mapping[Process, OSError]:
        targets = {member.process: member.id for member in members if member.process is not None}
        if not targets:
            return {}
        try:
            refused = self.spawner.kill(list(targets), gently=gently)
        except Exception as error:  # release never fails (R3)
            refused = dict.fromkeys(targets, OSError(repr(error)))
        for process, refusal in refused.items():
            log.warning("cannot kill %s: %s", targets[process], refusal)
        return refused

    def read(self, member: Member) -> list[output.Text]:
        return [output.read_text(self.reader, member.directory, s, self.result_limit) for s in STREAMS]

    def preview(self, member: Member, cursors: list[Cursor], window: PollBudget) -> None:
        if cursors and self.sink is not None:
            output.preview(self.reader, self.sink, member, cursors, window.interval_ms)

    def tell(self, members: Sequence[Member], event: Event) -> None:
        for observer in self.observers:
            for member in members:
                observer(member, event)

    def discard(self, member: Member, survivors: bool = False) -> None:
        try:
            if member.process is not None and not survivors:
                member.process.dispose()
            self.tell([member], "discarding")
        finally:
            self.remove(member.directory)

    def remove(self, directory: str) -> None:
        if not directory:
            return
        try:
            self.scratch.remove(directory)
        except Exception as error:
            log.warning("cannot remove %s: %s", directory, error)
            self.guard.apply(self.table.keep, None, directory, even_poisoned=True)  # close tries again


def _lives(process: Process) -> bool:
    try:
        exit = process.look()
    except OSError:
        return False
    return exit is None or exit.survivors


def _frozen(lent: Mapping[MemberId, list[Cursor]]) -> dict[MemberId, tuple[Cursor, ...]]:
    return {id: tuple(cursors) for id, cursors in lent.items()}
