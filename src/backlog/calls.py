"""What each call does: take the table briefly, then act through the seams with it unlocked."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from backlog import advice, output
from backlog.errors import BacklogError, invalid, unusable
from backlog.guard import Guard
from backlog.names import MemberId
from backlog.recipient import Recipient
from backlog.seams import PIPED, Exit, Identity, Process, Reader, ScratchStore, Sink, Spawner
from backlog.table import Cursor, Member, Table, Taken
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

Cause = Literal["halted", "stopped", "released", "closed", "abandoned"]
Event = Cause | Literal["started", "discarding"] | Settled
"""Why a member is about to be killed; that it has its process, or is about to lose its files; its result."""
Observer = Callable[[Member, Event], None]
"""Hears what no look at the table can show. Like a seam it runs unlocked, and it never blocks or raises."""


def closed() -> BacklogError:
    return unusable("it is closed", "Make a new Backlog.")


def tool_closed() -> BacklogError:
    return BacklogError("E_INVALID_ARGS", "use the tool", "it is closed", "Make a new ExecTool.")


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
    piped: bool = False
    """The spawner and the reader need no markers in the scratch files."""
    table: Table = field(default_factory=Table)
    observers: tuple[Observer, ...] = ()

    # Starting and waiting

    def run(self, owner: str, scope: str, what: str, command: Command, taken: Taken) -> Waits[Verdict]:
        id, directory, process = MemberId(0), "", None
        owner, has_left = (owner.owner, owner.has_left) if isinstance(owner, Recipient) else (owner, None)

        def enter() -> MemberId | None:
            nonlocal id  # known here before the member exists, wherever Ctrl-C strikes
            if has_left is not None and has_left():
                return None
            if not self.table.closed:
                id = self.table.mint()
                self.table.enter(id, owner, scope, what)
            return id

        try:
            if not (entered := self.guard.apply(enter)):
                raise tool_closed() if entered is None else closed()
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
            return (yield from self.watch(member, self.window, cursors, taken))
        except BaseException:
            try:
                if id:
                    self.abandon(id, process, directory)
            except KeyboardInterrupt:  # on top of an error
                self.abandon(id, process, directory)
                raise
            raise

    def wait(self, owner: str, id: MemberId, window: PollBudget, taken: Taken) -> Waits[Verdict]:
        member = self.find("wait for", owner, id, lend_cursors=self.sink is not None)
        cursors = list(member.cursors or ())
        try:
            return (yield from self.watch(member, window, cursors, taken))
        except BaseException:
            self.guard.apply(self.table.hand_over, id, tuple(cursors), even_poisoned=True)
            raise

    def watch(
        self, member: Member, window: PollBudget, cursors: list[Cursor], taken: Taken
    ) -> Waits[Verdict]:
        """The window (W2, W3). With cursors, it also feeds the sink."""
        for polls_left in reversed(range(window.polls)):
            yield member.process, window.interval_ms
            if verdict := self.poll(member, window, cursors, taken, last=not polls_left):
                return verdict
        if self.guard.apply(self.table.hand_over, member.id, tuple(cursors)):
            return Backgrounded(member.id, member.what)
        return LEFT

    def poll(
        self, member: Member, window: PollBudget, cursors: list[Cursor], taken: Taken, last: bool
    ) -> Settled | None:
        """What follows each wait. None if the command runs on and is still the caller's."""
        if exit := self.look(member):
            ended = self.guard.apply(self.table.settle, member.id, exit, taken)
            return LEFT if ended is None else self.result(ended, exit, taken)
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

    def harvest(self, owner: str, skip: MemberId | None, taken: Taken) -> list[Finished]:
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
            self.guard.apply(self.table.collect, {}, _frozen(lent), taken, even_poisoned=True)
            raise
        if not exits and not lent:
            return []
        return self.results(self.guard.apply(self.table.collect, exits, _frozen(lent), taken), exits, taken)

    def results(
        self, ended: Sequence[Member], exits: Mapping[MemberId, Exit], taken: Taken
    ) -> list[Finished]:
        rows = []
        for member in ended:
            exit = exits[member.id]
            if member.claim == "nobody" or member.spent:
                self.discard(member, exit.survivors)
                del taken[member.id]
            else:
                rows.append(as_finished(member.id, member.what, self.result(member, exit, taken)))
        return rows

    def result(self, member: Member, exit: Exit, taken: Taken) -> Settled:
        """Reads a command that this call took from the table, and cleans up after it."""
        rest = member
        if member.result is not None:
            settled = replace(member.result, exit=exit.ending)
        else:
            settled, kept = self.read_result(member, exit)
            rest = taken[member.id] = member._replace(
                result=settled, directory="" if kept else member.directory
            )
        self.discard(rest, exit.survivors)
        self.tell([member], settled)
        return settled

    def read_result(self, member: Member, exit: Exit) -> tuple[Settled, bool]:
        """Also says whether its directory is now kept for the owner (S5)."""
        paths: dict[str, str] = {}
        kept = False
        out, err = texts = self.read(member)
        lost = "disk_limit" if exit.over_disk_limit else out.lost or err.lost
        if self.piped and isinstance(exit.ending, Unknown):  # nothing drains its pipes any more
            lost = lost or "unreadable"
        if out.cut or err.cut:
            try:
                for stream, text in zip(STREAMS, texts, strict=True):
                    if text.cut:
                        paths[stream] = self.scratch.keep(member.directory, stream)
            except OSError as error:
                if error.errno in advice.SHORTAGES:
                    raise _unread(member, error) from error
                log.warning("cannot keep the whole output of %s: %s", member.id, error)
                lost = lost or "unreadable"
            kept = self.guard.apply(self.table.keep, member.owner, member.directory, even_poisoned=True)
            if not kept:
                paths, lost = {}, lost or "unreadable"
        settled = Settled(
            exit.ending,
            out.text,
            err.text,
            lost=lost or ("still_writing" if exit.still_writing else None),
            stdout_path=paths.get("out"),
            stderr_path=paths.get("err"),
            timed_out=exit.timed_out,
        )
        return settled, kept

    def put_back(self, *takens: Taken) -> None:
        """After a call has failed or was interrupted: what it took is there for the next one (O5)."""
        if any(takens):
            for member in self.guard.apply(self.table.put_back, takens, even_poisoned=True):
                self.discard(member, survivors=member.spent)
        for taken in takens:
            taken.clear()

    def peek(self, owner: str, id: MemberId, start: tuple[int, int] = (0, 0)) -> Output:
        member = self.find("peek at", owner, id)
        if member.result is not None:
            return output.rest_of(member.result, start)
        out, err = self.read(member, start)
        return Output(out.text, err.text, out.lost or err.lost, (out.end, err.end))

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
            return self.scratch.create(self.scratch_name(id) + PIPED * self.piped)
        except OSError as error:
            recovery = advice.on_scratch(error)
            raise BacklogError("E_STORAGE_FATAL", "make a scratch directory", str(error), recovery) from error

    def spawn(self, command: Command, directory: str) -> Process:
        try:
            return self.spawner.spawn(command, directory, self.disk_limit)
        except OSError as error:
            of_directory = error.filename == (command.cwd or os.curdir) != command.argv[0]
            raise BacklogError(
                "E_TOOL_UNAVAILABLE",
                "start the command",
                f"{command.argv[0]!r} ({error})",
                advice.on_directory(error) if of_directory else advice.on_program(error),
            ) from error

    def look(self, member: Member) -> Exit | None:
        assert member.process is not None
        try:
            exit = member.process.look()
        except OSError:
            # Killed before it is taken, or a halt in between would find nothing and leave it running (H3).
            return Exit(Unknown("wait_refused"), survivors=bool(self.kill([member])))
        if exit is None and member.result is not None:  # a disposed handle may never learn the ending
            return Exit(member.result.exit)
        return exit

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

    def read(self, member: Member, start: tuple[int, int] = (0, 0)) -> list[output.Text]:
        try:
            return [
                output.read_text(self.reader, member.directory, stream, self.result_limit, offset)
                for stream, offset in zip(STREAMS, start, strict=True)
            ]
        except OSError as error:
            raise _unread(member, error) from error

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


def _unread(member: Member, error: OSError) -> BacklogError:
    kept = "The output is kept for a later call, so do not run the command again."
    return BacklogError(
        "E_STORAGE_FATAL",
        f"read the output of {member.id}",
        str(error),
        f"{kept} {advice.SHORTAGES[error.errno]}",
    )


def _lives(process: Process) -> bool:
    try:
        exit = process.look()
    except OSError:
        return False
    return exit is None or exit.survivors


def _frozen(lent: Mapping[MemberId, list[Cursor]]) -> dict[MemberId, tuple[Cursor, ...]]:
    return {id: tuple(cursors) for id, cursors in lent.items()}
