"""The table's calls, awaited, and what cancelling each of them means."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeVar

from backlog.aio.driver import Driver, Loop, at_once
from backlog.aio.loop import AsyncioLoop
from backlog.backlog import Backlog
from backlog.errors import invalid
from backlog.names import MemberId, check_owner
from backlog.recipient import Recipient, new_taken
from backlog.seams import Sink
from backlog.values import (
    Backgrounded,
    Command,
    Finished,
    Output,
    PollBudget,
    Standing,
    Verdict,
)
from backlog.waits import Waits

T = TypeVar("T")
Harvest = Callable[[Any], list[Finished]]
"""Given a call's answer, takes the results that go with it, for the same `Recipient`."""


def _recipient(owner: str) -> Recipient:
    check_owner(owner)
    return owner if isinstance(owner, Recipient) else Recipient(owner)


def _no_harvest(_: object) -> list[Finished]:
    return []


class AsyncBacklog:
    """`Backlog` for one event loop. It takes the same arguments, and `blocking` is the table underneath."""

    def __init__(self, window: PollBudget = PollBudget.DEFAULT, sink: Sink | None = None, **options: Any):
        self._adopt(Backlog(window, sink, **options), None)

    @classmethod
    def over(cls, table: Backlog) -> Self:
        """The async form of a table that threads use too. Closing either closes both."""
        if not isinstance(table, Backlog):
            raise invalid("use the table", table, "Give a Backlog.")
        return cls._over(table, None)

    @classmethod
    def _over(cls, table: Backlog, loop: Loop | None) -> Self:
        self = cls.__new__(cls)
        self._adopt(table, loop)
        return self

    def _adopt(self, table: Backlog, loop: Loop | None) -> None:
        self.blocking = table
        self._loop = AsyncioLoop(table._poller) if loop is None else loop

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    # Cancelling `run` takes its command down (W7). Cancelling the next four loses nothing.

    async def run(self, owner: str, scope: str, what: str, command: Command) -> Verdict:
        return (await self._run(owner, scope, what, command))[0]

    async def harvest(self, owner: str, *, skip: MemberId | str | None = None) -> list[Finished]:
        recipient = _recipient(owner)
        return await self._harvest(recipient, lambda _: self.blocking.harvest(recipient, skip=skip))

    async def wait(self, owner: str, id: MemberId | str, window: PollBudget | None = None) -> Verdict:
        return (await self._wait(owner, id, window))[0]

    async def peek(self, owner: str, id: MemberId | str, *, start: tuple[int, int] = (0, 0)) -> Output:
        return await Driver(self._loop, at_once(partial(self.blocking.peek, owner, id, start=start))).drive()

    async def processes(self) -> dict[str, list[int]]:
        return await Driver(self._loop, at_once(self.blocking.processes)).drive()

    # Once begun, these four kill even if they are cancelled. A cancellation only cuts their waiting short.

    async def stop(self, owner: str, id: MemberId | str, *, grace: PollBudget | None = None) -> bool:
        return await self._urgently(self.blocking._stop(owner, id, grace))

    async def halt(self, scope: str | None = None, *, grace: PollBudget | None = None) -> int:
        return await self._urgently(self.blocking._halt(scope, grace))

    async def release(self, owner: str) -> int:
        return await self._urgently(at_once(partial(self.blocking.release, owner)))

    async def close(self) -> None:
        try:
            if not self.blocking._calls.guard.inherited:
                await self._urgently(self.blocking._calls.close())
        finally:
            self._loop.close()

    # These only take the table, which is never held across I/O, so they finish without suspending.

    async def standing(self, scope: str | None = None) -> list[Standing]:
        return self.blocking.standing(scope)

    async def enrol_run(self, scope: str, what: str) -> MemberId:
        return self.blocking.enrol_run(scope, what)

    async def stopping(self, id: MemberId | str) -> bool:
        return self.blocking.stopping(id)

    async def leave(self, id: MemberId | str) -> None:
        self.blocking.leave(id)

    # `AsyncExecTool` uses these too, to take a result and its `background` in one step.

    async def _run(
        self, owner: str, scope: str, what: str, command: Command, harvest: Harvest = _no_harvest
    ) -> tuple[Verdict, list[Finished]]:
        def take_down(verdict: Verdict) -> None:
            calls = self.blocking._calls
            if isinstance(verdict, Backgrounded):  # the window closed just as the task was cancelled
                member = calls.guard.apply(calls.table.find, owner, verdict.id, even_poisoned=True)
                if member is not None:
                    calls.abandon(member.id, member.process, member.directory)

        recipient = _recipient(owner)
        waits = self.blocking._run(recipient, scope, what, command, new_taken(recipient))
        return await self._collect(recipient, waits, harvest, undo=take_down, enters=True)

    async def _harvest(self, recipient: Recipient, harvest: Harvest) -> list[Finished]:
        return (await self._collect(recipient, at_once(lambda: None), harvest))[1]

    async def _wait(
        self, owner: str, id: MemberId | str, window: PollBudget | None = None, harvest: Harvest = _no_harvest
    ) -> tuple[Verdict, list[Finished]]:
        recipient = _recipient(owner)
        return await self._collect(
            recipient, self.blocking._wait(owner, id, window, new_taken(recipient)), harvest
        )

    async def _collect(
        self,
        recipient: Recipient,
        waits: Waits[T],
        harvest: Harvest,
        *,
        undo: Callable[[T], None] = lambda _: None,
        enters: bool = False,
    ) -> tuple[T, list[Finished]]:
        """Makes a call and then a harvest, with no moment between them at which it can be cancelled."""

        def both() -> Waits[tuple[T, list[Finished]]]:
            try:
                answer = yield from waits
                return answer, harvest(answer)
            except BaseException:
                self.blocking._put_back(recipient)
                raise

        def undo_both(got: tuple[T, list[Finished]]) -> None:
            self.blocking._put_back(recipient)
            undo(got[0])

        return await Driver(self._loop, both(), undo_both).drive(enters=enters)

    async def _urgently(self, waits: Waits[T]) -> T:
        return await Driver(self._loop, waits).drive(urgent=True)
