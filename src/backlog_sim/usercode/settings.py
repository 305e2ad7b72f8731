"""The options of `explore`, checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from backlog_sim.engine.replay import from_token
from backlog_sim.engine.search import Plan, Strategy
from backlog_sim.harness.script import Fault
from backlog_sim.usercode.scripts import faults_of

Ties = Literal["all", "processes_first"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    strategy: Strategy = "exhaustive"
    max_executions: int = 100_000
    sample: bool = False
    seed: int | None = None
    faults: Sequence[Mapping[str, object]] = ()
    ties: Ties = "all"
    shard: tuple[int, int] | str | None = None
    replay: str | None = None
    virtual_time: bool = False
    max_steps: int = 50_000
    stuck_after: float | None = 5.0

    def __post_init__(self) -> None:
        for name, words in (("strategy", get_args(Strategy)), ("ties", get_args(Ties))):
            self._require(name, getattr(self, name) in words, f"one of {', '.join(words)}")
        for name in ("max_executions", "max_steps"):
            value = getattr(self, name)
            self._require(name, type(value) is int and value > 0, "a whole number, 1 or more")
        for name in ("sample", "virtual_time"):
            self._require(name, type(getattr(self, name)) is bool, "True or False")
        self._require("seed", self.seed is None or type(self.seed) is int, "a whole number")
        self._require("replay", isinstance(self.replay, str | None), "the text that a failure printed")
        limit = self.stuck_after
        self._require("stuck_after", limit is None or (type(limit) in (int, float) and limit > 0), "seconds")
        _ = self.plan(), self.injected

    def plan(self) -> Plan:
        return Plan(
            self.strategy,
            self.max_executions,
            self.sample,
            self.seed or 0,
            shard=self._shard(),
            replay=None if self.replay is None else from_token(self.replay.strip()),
        )

    @cached_property
    def injected(self) -> tuple[Fault, ...]:
        return faults_of(self.faults)

    def _shard(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        text = "/".join(map(str, self.shard)) if isinstance(self.shard, tuple | list) else str(self.shard)
        found = re.fullmatch(r" *([0-9]+) */ *([0-9]+) *", text)
        index, count = map(int, found.groups()) if found else (0, 0)
        self._require("shard", 1 <= index <= count, "(I, N) or 'I/N', with I from 1 to N")
        return index, count

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise ValueError(f"`{name}` must be {wanted}, not {getattr(self, name)!r}")
