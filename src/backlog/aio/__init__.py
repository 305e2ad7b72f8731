"""The table, the exec tool and the turn driver for asyncio."""

from backlog.aio.backlog import AsyncBacklog
from backlog.aio.run import AsyncRun
from backlog.aio.tool import AsyncExecTool

__all__ = ["AsyncBacklog", "AsyncExecTool", "AsyncRun"]
