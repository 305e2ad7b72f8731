"""The tools behind a scenario's `exec`, `status` and `drop`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from backlog import ExecTool


class Toolbox:
    """A step never finds its tool closed: to a scenario, an `exec` that follows a `drop` has a new one.

    Threads may share it, since each tool changes hands in one operation on a dict.
    """

    def __init__(self, new_tool: Callable[[str, str], ExecTool]) -> None:
        self._new_tool = new_tool
        self._idle: dict[str, dict[str, ExecTool]] = {}
        self._made: list[ExecTool] = []
        """A tool that is collected releases its run, so none may be."""

    @contextmanager
    def lend(self, owner: str, scope: str) -> Iterator[ExecTool]:
        idle = self._idle.setdefault(owner, {})
        tool = idle.pop(scope, None) or self._make(owner, scope)
        try:
            yield tool
        finally:
            idle[scope] = tool

    def drop(self, owner: str) -> None:
        """One release, however many scopes the run has used, so that the tools are no part of the state."""
        try:
            _, tool = self._idle[owner].popitem()
        except KeyError:
            tool = self._make(owner, "main")
        tool.close()

    def forget(self) -> None:
        """For the end of an execution, after which a finalizer would come at any time."""
        for tool in self._made:
            tool._release.detach()

    def _make(self, owner: str, scope: str) -> ExecTool:
        tool = self._new_tool(owner, scope)
        self._made.append(tool)
        return tool
