"""Version 2: the trace of a Python test. It names the test and holds its steps, but nothing to run."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from backlog_sim.report.command import ShapingOptions
from backlog_sim.report.trace.lines import TraceLine

VERSION = 2
Mode = Literal["auto", "strict"]


class _Record(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)


class TestHeader(_Record):
    name: str
    """pytest's id of the test. A call of `explore` adds its number."""
    file: str
    """From the folder in which pytest was started."""
    test: str
    """What follows the file in the id."""
    call: Annotated[int, Field(ge=1)] | None = None
    python: str
    seed: int
    stdlib: bool = False
    max_lag_ms: Annotated[int, Field(ge=0)] | None = None
    record: bool = False
    asyncio_mode: Mode | None = None
    anyio_mode: Mode | None = None

    def flags(self) -> list[str]:
        """Each is ours, with a number or one of a few words: no text of the trace becomes an option."""
        modes = {"asyncio": self.asyncio_mode, "anyio": self.anyio_mode}
        return [
            *ShapingOptions(self.stdlib, self.max_lag_ms, self.record).flags(),
            *[f"--{plugin}-mode={mode}" for plugin, mode in modes.items() if mode is not None],
        ]


class Step(_Record):
    time_ms: int
    lane: str
    who: str
    place: str
    text: str
    type: str
    key: bool


class TestClosing(_Record):
    failure: dict[str, Any]
    headline: str
    exception: str = ""
    """The name of its class."""
    raised_at: str = ""
    traceback: str = ""
    replay: str
    omitted: int = 0
    report: str


RECORDS: dict[str, type[BaseModel]] = {"test": TestHeader, "row": Step, "failure": TestClosing}


class TestTrace(NamedTuple):
    file: str
    lines: list[TraceLine]
    header: TestHeader
    steps: dict[int, Step]
    """By the number of their line."""
    closing: TestClosing
