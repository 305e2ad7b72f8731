"""Defects of starting a command, waiting for it and telling how it ended."""

from dataclasses import replace

from backlog.calls import Calls
from backlog.errors import BacklogError
from backlog.names import MemberId
from backlog.seams import Exit, Process
from backlog.table import Cursor, Cursors, Member, Table, Taken
from backlog.values import Ended, PollBudget, Settled, Signalled, Unknown, Verdict
from backlog.waits import Waits
from backlog_sim.defects.defect import defect


@defect("one-code-for-all", "A4", "A directory that cannot be made is blamed on the command.")
class OneCodeForAll(Calls):
    def make_scratch(self, id: MemberId) -> str:
        try:
            return super().make_scratch(id)
        except BacklogError as error:
            raise BacklogError("E_TOOL_UNAVAILABLE", error.action, error.subject, error.recovery) from error


@defect("background-is-detached", "W1", "A command leaves the table as it is backgrounded.")
class BackgroundIsDetached(Table):
    def hand_over(self, id: MemberId, cursors: Cursors | None) -> bool:
        if owned := super().hand_over(id, cursors):
            self._remove(self.members[id])
        return owned


@defect("no-last-look", "W2", "The window's last wait is not followed by a look.", strict=True)
class NoLastLook(Calls):
    def poll(
        self, member: Member, window: PollBudget, cursors: list[Cursor], taken: Taken, last: bool
    ) -> Settled | None:
        return None if last else super().poll(member, window, cursors, taken, last)


@defect("one-poll-short", "W2", "The window has one poll fewer than its budget.")
class OnePollShort(Calls):
    def watch(
        self, member: Member, window: PollBudget, cursors: list[Cursor], taken: Taken
    ) -> Waits[Verdict]:
        return super().watch(member, replace(window, polls=max(window.polls - 1, 0)), cursors, taken)


@defect("zero-polls-waits", "W3", "A window of zero polls still makes one.")
class ZeroPollsWaits(Calls):
    def watch(
        self, member: Member, window: PollBudget, cursors: list[Cursor], taken: Taken
    ) -> Waits[Verdict]:
        return super().watch(member, replace(window, polls=window.polls or 1), cursors, taken)


@defect("sleeps-through-the-ending", "W4", "A wait takes its whole interval, even if the command has ended.")
class SleepsThroughTheEnding(Calls):
    def watch(
        self, member: Member, window: PollBudget, cursors: list[Cursor], taken: Taken
    ) -> Waits[Verdict]:
        waits = super().watch(member, window, cursors, taken)
        try:
            while True:
                yield None, next(waits)[1]
        except StopIteration as done:
            verdict: Verdict = done.value
            return verdict


@defect("signal-as-minus-one", "W5", "A command that a signal ended is given the exit code -1.")
class SignalAsMinusOne(Calls):
    def look(self, member: Member) -> Exit | None:
        exit = super().look(member)
        return exit._replace(ending=Ended(-1)) if exit and exit.ending == Signalled() else exit


@defect("refused-wait-as-zero", "W5", "A command whose wait was refused is given the exit code 0.")
class RefusedWaitAsZero(Calls):
    def look(self, member: Member) -> Exit | None:
        exit = super().look(member)
        return exit._replace(ending=Ended(0)) if exit and isinstance(exit.ending, Unknown) else exit


@defect("refused-wait-not-killed", "W5", "A command whose wait was refused is left running.", strict=True)
class RefusedWaitNotKilled(Calls):
    def look(self, member: Member) -> Exit | None:
        assert member.process is not None
        try:
            return member.process.look()
        except OSError:
            return Exit(Unknown("wait_refused"))


@defect("failed-start-leaves-files", "W6", "A command that cannot start keeps its directory.", strict=True)
class FailedStartLeavesFiles(Calls):
    def abandon(self, id: MemberId, process: Process | None, directory: str) -> None:
        super().abandon(id, process, "" if process is None else directory)


@defect("interrupt-leaves-command", "W7", "Ctrl-C in the window leaves the command running.")
class InterruptLeavesCommand(Calls):
    def abandon(self, id: MemberId, process: Process | None, directory: str) -> None:
        if process is None:
            super().abandon(id, process, directory)
        else:
            self.guard.apply(self.table.abandon, id, process, directory, even_poisoned=True)
