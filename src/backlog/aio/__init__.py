"""The table and the exec tool for asyncio."""

from backlog.aio.backlog import AsyncBacklog
from backlog.aio.tool import AsyncExecTool

__all__ = ["AsyncBacklog", "AsyncExecTool"]
