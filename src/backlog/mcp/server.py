"""One client's connection, which owns the commands that it starts."""

import asyncio
import json
import logging
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from backlog.agent.journal import Journal
from backlog.agent.results import Fields, error_fields
from backlog.aio import AsyncExecTool
from backlog.errors import BacklogError

log = logging.getLogger("backlog")

PROGRESS_EVERY_S = 1
_READ_ONLY = ("exec_status", "exec_wait", "exec_peek", "exec_read")


class Connection:
    def __init__(self, tool: AsyncExecTool, journal: Journal) -> None:
        self._tool = tool
        self._journal = journal
        self._calls: set[asyncio.Task[Fields]] = set()

    async def serve(self) -> None:
        """Until the client closes its end."""
        server = Server(
            "backlog", version=version("backlog-sim"), on_list_tools=self._list, on_call_tool=self._call
        )
        try:
            async with stdio_server() as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())
        finally:
            await self._tool.close()
            await asyncio.gather(*self._calls, return_exceptions=True)

    async def _list(self, *_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(**each, annotations=types.ToolAnnotations(read_only_hint=each["name"] in _READ_ONLY))
            for each in self._tool.definitions()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # In a task of its own it is cancelled once, and not again at each await of its clean-up.
        call = asyncio.create_task(self._invoke(params.name, params.arguments, context.request_id))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        try:
            waited_s = 0
            while not (await asyncio.wait([call], timeout=PROGRESS_EVERY_S))[0]:
                waited_s += PROGRESS_EVERY_S
                await context.session.report_progress(waited_s, message=f"running for {waited_s} s")
        finally:
            call.cancel()
        result = call.result()
        text = types.TextContent(text=json.dumps(result, ensure_ascii=False))
        return types.CallToolResult(content=[text], is_error="error" in result)

    async def _invoke(self, name: str, arguments: object, id: object) -> Fields:
        self._record("tool_called", tool=name, id=id, arguments=arguments)
        result: Fields = {}
        try:
            result = await self._tool.invoke(name, arguments)
        except BaseException as error:
            result = error_fields(error)
            raise
        finally:
            self._record("tool_result", tool=name, id=id, result=result)
        return result

    def _record(self, kind: str, **fields: object) -> None:
        try:
            self._journal.note(kind, **fields)
        except BacklogError as error:  # a full disk must not cost the client its result
            log.warning("%s", error)
