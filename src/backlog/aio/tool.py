"""The exec tool, awaited."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Self, TypeVar

from backlog.agent.results import Fields
from backlog.agent.tool import BaseExecTool, Request
from backlog.aio.backlog import AsyncBacklog
from backlog.aio.driver import Driver, at_once
from backlog.backlog import Backlog
from backlog.errors import BacklogError, invalid
from backlog.values import Command, Finished

T = TypeVar("T")


class AsyncExecTool(BaseExecTool[AsyncBacklog]):
    """`ExecTool` over an `AsyncBacklog`. A cancelled call leaves its `background` for the next one."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def call(self, command: Command, what: str | None = None) -> Fields:
        return await self._make(self._starting(command, what))

    async def invoke(self, name: str, arguments: object = None) -> Fields:
        try:
            return await self._make(self._request(name, arguments))
        except BacklogError as error:
            return self._error(error)

    def tools(self) -> dict[str, Callable[[object], Awaitable[Fields]]]:
        return {name: partial(self.invoke, name) for name in self._tools}

    async def status(self) -> str:
        return self._status() if self._stages.silence_s is None else await self._off_loop(self._status)

    async def close(self) -> None:
        if self._release.detach():
            self._drop_offloads()
            await self.table.release(self.owner)

    def _check_table(self, table: AsyncBacklog) -> None:
        if not isinstance(table, AsyncBacklog):
            raise invalid("use the table", table, "Give an AsyncBacklog, such as AsyncBacklog.over(table).")

    def _blocking(self) -> Backlog:
        return self.table.blocking

    async def _make(self, request: Request) -> Fields:
        recipient = self._recipient()
        made: list[Fields] = []

        def complete(answer: object) -> list[Finished]:
            """On a worker thread, as the stages read files, and in the step that a cancellation undoes."""
            tail = self._tail(partial(self.table.blocking.harvest, recipient), answer)
            made.append(self._result(request, answer, tail))
            return tail

        if request.verb in ("run", "wait"):  # their answer cannot be had again, so it comes with its tail
            call = getattr(self.table, f"_{request.verb}")
            answer, tail = await call(recipient, *request.arguments[1:], harvest=complete)
        else:
            if self._staging is not None and request.verb == "read":
                answer = await self._off_loop(partial(self._staging.read, *request.arguments))
            else:
                answer = await getattr(self.table, request.verb)(*request.arguments, **request.keywords)
            tail = await self.table._harvest(recipient, lambda _: complete(answer))
        try:
            self._tell(request, answer, tail)
            return made[0]
        except BaseException:
            self.table.blocking._put_back(recipient)
            raise

    async def _off_loop(self, call: Callable[[], T]) -> T:
        return await Driver(self.table._loop, at_once(call)).drive()
