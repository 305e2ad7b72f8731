"""The exec tool, awaited."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Self

from backlog.agent import results
from backlog.agent.arguments import TOOLS
from backlog.agent.results import Fields
from backlog.agent.tool import BaseExecTool, Request
from backlog.aio.backlog import AsyncBacklog
from backlog.errors import BacklogError, invalid
from backlog.values import Command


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
            return results.error_fields(error)

    def tools(self) -> dict[str, Callable[[object], Awaitable[Fields]]]:
        return {name: partial(self.invoke, name) for name in TOOLS}

    async def status(self) -> str:
        return results.status_line(await self.table.standing(self.scope))

    async def close(self) -> None:
        if self._release.detach():
            await self.table.release(self.owner)

    def _check_table(self, table: AsyncBacklog) -> None:
        if not isinstance(table, AsyncBacklog):
            raise invalid("use the table", table, "Give an AsyncBacklog, such as AsyncBacklog.over(table).")

    def _releaser(self) -> Callable[[str], object]:
        return self.table.blocking.release

    async def _make(self, request: Request) -> Fields:
        recipient = self._recipient()
        harvest = partial(self._tail, partial(self.table.blocking.harvest, recipient))
        if request.verb in ("run", "wait"):  # their answer cannot be had again, so it comes with its tail
            call = getattr(self.table, f"_{request.verb}")
            answer, tail = await call(recipient, *request.arguments[1:], harvest=harvest)
        else:
            answer = await getattr(self.table, request.verb)(*request.arguments)
            tail = await self.table._harvest(recipient, harvest)
        try:
            return self._result(request, answer, tail)
        except BaseException:
            self.table.blocking._put_back(recipient)
            raise
