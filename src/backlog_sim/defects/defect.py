"""What a defect is, and how a faulty part becomes a whole table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

from backlog import Backlog, ExecTool
from backlog.agent import Run
from backlog.calls import Calls
from backlog.table import Table
from backlog_sim.run.subject import Backend, LocalTable
from backlog_sim.spec.events import Profile
from backlog_sim.spec.rules import RULES

Part = TypeVar("Part", bound=type)


@dataclass(frozen=True)
class Defect:
    name: str
    summary: str
    rule: str
    table: type[Backlog] = Backlog
    """It takes `Backlog`'s own arguments, and so works on the real seams too."""
    tool: type[ExecTool] = ExecTool
    profile: Profile = "core"
    """`strict` if a core implementation may behave like this."""
    driver: type[Run] = Run

    @property
    def part(self) -> Literal["table", "tool", "driver"]:
        if self.driver is not Run:
            return "driver"
        return "table" if self.tool is ExecTool else "tool"

    def backend(self) -> Backend:
        # An outcome that a faulty table never reaches is no evidence: no other implementation must reach it.
        return Backend(
            partial(LocalTable, table=self.table, tool=self.tool), driver=self.driver, reaches_all=False
        )


SEEDED: list[Defect] = []


def defect(name: str, rule: str, summary: str, *, strict: bool = False) -> Callable[[Part], Part]:
    """Registers a subclass of `Table`, `Calls`, `Backlog`, `ExecTool` or `Run`.

    `strict` is for a defect that breaks only a strict promise within a core rule.
    """

    def register(part: Part) -> Part:
        role = "tool" if issubclass(part, ExecTool) else "driver" if issubclass(part, Run) else "table"
        whole: dict[str, Any] = {role: _table_with(part) if role == "table" else part}
        SEEDED.append(
            Defect(name, summary, rule, profile="strict" if strict else RULES[rule].profile, **whole)
        )
        return part

    return register


def _table_with(part: type) -> type[Backlog]:
    if issubclass(part, Backlog):
        return part

    class Faulty(Backlog):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options)
            if issubclass(part, Table):
                self._calls.table = part()
            else:
                assert issubclass(part, Calls)
                self._calls = part(**vars(self._calls))

    Faulty.__name__ = Faulty.__qualname__ = part.__name__
    return Faulty
