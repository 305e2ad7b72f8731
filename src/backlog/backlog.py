"""The public calls: check the arguments, then block on `Calls`."""

import logging
from collections.abc import Callable
from typing import Self, TypeVar, TypeVarTuple

from backlog.calls import Calls, closed
from backlog.errors import BacklogError, invalid
from backlog.guard import Guard
from backlog.names import MemberId, check_id, check_owner, check_scope, check_what
from backlog.output import MIN_RESULT_LIMIT
from backlog.recipient import Recipient, new_taken
from backlog.seams import Lock, Poller, Reader, ScratchStore, Sink, Spawner
from backlog.table import Taken
from backlog.values import (
    Command,
    Finished,
    Output,
    PollBudget,
    Standing,
    Verdict,
    check_callback,
    check_count,
)
from backlog.waits import Waits, drive

log = logging.getLogger("backlog")

T = TypeVar("T")
Args = TypeVarTuple("Args")


class Backlog:
    """One table of the commands and delegated runs that are still going. Every call is thread-safe.

    A seam that is not given is the real one.
    """

    def __init__(
        self,
        window: PollBudget = PollBudget.DEFAULT,
        sink: Sink | None = None,
        *,
        result_limit: int = 1 << 20,
        disk_limit: int = 1 << 30,
        spawner: Spawner | None = None,
        poller: Poller | None = None,
        reader: Reader | None = None,
        scratch: ScratchStore | None = None,
        lock: Lock | None = None,
    ) -> None:
        _check_budget(window)
        check_count(result_limit, "result_limit", MIN_RESULT_LIMIT)
        check_count(disk_limit, "disk_limit", 1)
        if sink is not None:
            check_callback(sink, "the sink", "a Chunk")
        piped = False
        if spawner is None or poller is None or reader is None or scratch is None or lock is None:
            from backlog import host  # not before it is needed, so that other seams work on any system

            spawner = host.PipeSpawner() if spawner is None else spawner
            poller = host.ExitPoller() if poller is None else poller
            reader = host.FileReader() if reader is None else reader
            scratch = host.TempScratch() if scratch is None else scratch
            lock = host.ThreadLock() if lock is None else lock
            kinds = type(spawner), type(reader), type(scratch)
            piped = kinds == (host.PipeSpawner, host.FileReader, host.TempScratch)
        self._poller = poller
        self._calls = Calls(
            Guard(lock),
            spawner,
            reader,
            scratch,
            sink,
            scratch.identify(),
            window,
            result_limit,
            disk_limit,
            piped,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, owner: str, scope: str, what: str, command: Command) -> Verdict:
        """Starts a command and waits one window for it. `what` describes it in lists and results."""
        taken = new_taken(owner)
        return self._deliver(taken, drive, self._run(owner, scope, what, command, taken), self._poller)

    def harvest(self, owner: str, *, skip: MemberId | str | None = None) -> list[Finished]:
        """Takes the results of the owner's backgrounded commands that have ended, except `skip`'s."""
        check_owner(owner)
        taken = new_taken(owner)
        return self._deliver(
            taken, self._calls.harvest, owner, None if skip is None else check_id(skip), taken
        )

    def wait(self, owner: str, id: MemberId | str, window: PollBudget | None = None) -> Verdict:
        """Waits one more window, by default the table's, for one of the owner's backgrounded commands."""
        taken = new_taken(owner)
        return self._deliver(taken, drive, self._wait(owner, id, window, taken), self._poller)

    def peek(self, owner: str, id: MemberId | str, *, start: tuple[int, int] = (0, 0)) -> Output:
        """What one of the owner's backgrounded commands has written so far. It consumes nothing.

        Given an earlier peek's `end` as `start`, it returns only what is new.
        """
        check_owner(owner)
        if not (isinstance(start, tuple | list) and len(start) == 2):
            raise invalid("use the start", start, "Give the `end` of an earlier peek.")
        for offset in start:
            check_count(offset, "the start", 0)
        return self._calls.peek(owner, check_id(id), (start[0], start[1]))

    def stop(self, owner: str, id: MemberId | str, *, grace: PollBudget | None = None) -> bool:
        """Kills one of the owner's backgrounded commands. False if the system refused."""
        return drive(self._stop(owner, id, grace), self._poller)

    def halt(self, scope: str | None = None, *, grace: PollBudget | None = None) -> int:
        """Kills every command and marks every delegated run under the scope; returns how many it reached.

        With a grace, commands get SIGTERM and that long to end before they are killed.
        """
        waits = self._halt(scope, grace)
        if self._calls.guard.defer(drive, waits, self._poller):
            return 0
        return drive(waits, self._poller)

    def release(self, owner: str) -> int:
        """Ends a run: kills its commands, whose output then reaches no one. It never fails."""
        guard = self._calls.guard
        if not isinstance(owner, str) or guard.inherited or guard.defer(self.release, owner):
            return 0
        try:
            return self._calls.release(owner)
        except BacklogError:
            log.exception("cannot release %r", owner)
            return 0

    def standing(self, scope: str | None = None) -> list[Standing]:
        """The members under the scope, in id order."""
        if scope is not None:
            check_scope(scope)
        return list(self._calls.guard.apply(self._calls.table.standing, scope))

    def processes(self) -> dict[str, list[int]]:
        """Each owner's live pids, descendants included. An owner with none is left out."""
        trees = self._calls.guard.apply(self._calls.table.trees)
        found: dict[str, list[int]] = {}
        for (owner, _), pids in zip(trees, self._calls.spawner.pids([t for _, t in trees]), strict=True):
            found.setdefault(owner, []).extend(pids)
        return {owner: sorted(pids) for owner, pids in found.items() if pids}

    def enrol_run(self, scope: str, what: str) -> MemberId:
        """Enters a delegated run, so that a halt can mark it. It must `leave`, however it ends."""
        check_scope(scope)
        check_what(what)
        id = self._calls.guard.apply(self._calls.table.enrol, scope, what)
        if id is None:
            raise closed()
        return id

    def stopping(self, id: MemberId | str) -> bool:
        """Whether a halt has reached this delegated run."""
        return self._calls.guard.apply(self._calls.table.stopping, check_id(id))

    def leave(self, id: MemberId | str) -> None:
        """Takes a delegated run out of the table."""
        self._calls.guard.apply(self._calls.table.leave, check_id(id))

    def close(self) -> None:
        """Halts everything, reaps, and removes all scratch files. Safe to repeat."""
        guard = self._calls.guard
        if not guard.inherited and not guard.defer(self.close):
            drive(self._calls.close(), self._poller)

    def _deliver(self, taken: Taken, call: Callable[[*Args], T], *args: *Args) -> T:
        """Python handles no signal on a return from Python, so none falls between here and the caller."""
        try:
            return call(*args)
        except BaseException:
            try:
                self._calls.put_back(taken)
            finally:  # again, in case Ctrl-C came on top of an error
                self._calls.put_back(taken)
            raise

    def _put_back(self, recipient: Recipient) -> None:
        """For a tool that has failed with results in hand."""
        self._calls.put_back(*recipient.taken)

    # The calls that wait, checked and not yet started: the asyncio form drives these too.

    def _run(self, owner: str, scope: str, what: str, command: Command, taken: Taken) -> Waits[Verdict]:
        check_owner(owner)
        check_scope(scope)
        check_what(what)
        if not isinstance(command, Command):
            raise invalid("run", command, "Give a Command([...]) or a Command.shell('...').")
        return self._calls.run(owner, scope, what, command, taken)

    def _wait(
        self, owner: str, id: MemberId | str, window: PollBudget | None, taken: Taken
    ) -> Waits[Verdict]:
        check_owner(owner)
        if window is not None:
            _check_budget(window)
        return self._calls.wait(owner, check_id(id), window or self._calls.window, taken)

    def _stop(self, owner: str, id: MemberId | str, grace: PollBudget | None) -> Waits[bool]:
        check_owner(owner)
        if grace is not None:
            _check_budget(grace)
        return self._calls.stop(owner, check_id(id), grace)

    def _halt(self, scope: str | None, grace: PollBudget | None) -> Waits[int]:
        if scope is not None:
            check_scope(scope)
        if grace is not None:
            _check_budget(grace)
        return self._calls.halt(scope, grace)

    def _caught(self, error: Exception, *, reported: bool) -> None:
        """Hears what a tool or a run caught from the user's code. A simulated table fails the test."""


def _check_budget(budget: object) -> None:
    if not isinstance(budget, PollBudget):
        raise invalid("use the wait", budget, "Give a PollBudget(polls, interval_ms).")
