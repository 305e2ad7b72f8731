"""The turn driver, awaited."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, TypeVar

from backlog.agent.run import BaseRun, Step
from backlog.agent.turns import Frozen, How, Prompt, Reply, ToolCall
from backlog.aio.tool import AsyncExecTool
from backlog.backlog import Backlog
from backlog.errors import invalid

T = TypeVar("T")


class AsyncRun(BaseRun[AsyncExecTool]):
    """`Run` over an `AsyncExecTool`. The model and the tools may be async."""

    async def drive(self) -> Frozen:
        """Takes turns until the run freezes. A cancelled task freezes it as failed, and stays cancelled."""
        self._check_new()
        return await _then(self._work, self._conclude)

    async def _work(self) -> How:
        dropped = False
        try:
            return await self._take_turns()
        except GeneratorExit:  # the coroutine may not await again, so `_release` closes the tool
            dropped = True
            raise
        finally:
            if not dropped:
                await self._shell.close()

    async def _take_turns(self) -> How:
        self._begin()
        steps, answer = self._steps(), None
        while True:
            try:
                step = steps.send(answer)
            except StopIteration as done:
                how: How = done.value
                return how
            answer = await _awaited(step())

    async def _assemble(self) -> Prompt:
        return self._prompt(await self._shell.status())

    async def _call_model(self, prompt: Prompt) -> Reply:
        return self._accept(await _awaited(self._model(prompt)))

    async def _make_call(self, call: ToolCall) -> object:
        self._announce(call)
        return await _then(partial(self._use_tool, call), partial(self._answer, call))

    def _table_of(self, shell: AsyncExecTool) -> Backlog:
        if not isinstance(shell, AsyncExecTool):
            raise invalid("make the run", shell, "Give the AsyncExecTool that owns its commands.")
        return shell.table.blocking

    def _check_waiting(self, function: object, name: str, takes: str) -> None:
        if not callable(function):
            raise invalid(f"use {name}", function, f"Give a callable that takes {takes}.")

    def _release(self) -> None:
        self._shell._release()


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def _then(step: Step, finish: Callable[[Step], T]) -> T:
    """Awaits the step, and gives the shared logic a plain function that returns or raises what it did."""
    try:
        value = await _awaited(step())
    except BaseException as error:
        return finish(partial(_raise, error))
    return finish(lambda: value)


def _raise(error: BaseException) -> NoReturn:
    raise error
