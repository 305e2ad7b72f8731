"""The options of `explore`, checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from backlog_sim.engine.replay import from_token
from backlog_sim.engine.search import Plan, Strategy
from backlog_sim.harness.script import Fault

Ties = Literal["all", "processes_first"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    strategy: Strategy = "exhaustive"
    max_executions: int | None = None
    sample: bool | None = None
    seed: int | None = None
    faults: Sequence[Mapping[str, object]] = ()
    ties: Ties = "all"
    shard: tuple[int, int] | str | None = None
    replay: str | None = None
    virtual_time: bool = False
    max_steps: int | None = None
    stuck_after: float | None = 5.0
    stdlib: bool = False
    max_lag_ms: int = 50
    max_seconds: float | None = None
    lines: Mapping[str, bool] | None = None
    fail_on_leftovers: bool = False
    record: bool | Sequence[str] = False

    def __post_init__(self) -> None:
        for name, words in (("strategy", get_args(Strategy)), ("ties", get_args(Ties))):
            self._require(name, getattr(self, name) in words, f"one of {', '.join(words)}")
        for name in ("max_executions", "max_steps"):
            value = getattr(self, name)
            self._require(
                name, value is None or (type(value) is int and value > 0), "a whole number, 1 or more"
            )
        for name in ("virtual_time", "stdlib", "fail_on_leftovers", *["sample"] * (self.sample is not None)):
            self._require(name, type(getattr(self, name)) is bool, "True or False")
        self._require(
            "max_lag_ms", type(self.max_lag_ms) is int and self.max_lag_ms >= 0, "a whole number, 0 or more"
        )
        lines = {} if self.lines is None else self.lines
        valid = isinstance(lines, Mapping) and all(
            (type(k), type(v)) == (str, bool) for k, v in lines.items()
        )
        self._require("lines", valid, "a dict of modules, each with True or False")
        names = isinstance(self.record, list | tuple) and all(type(name) is str for name in self.record)
        self._require("record", names or type(self.record) is bool, "True, False or a list of programs")
        for name in ("max_lag_ms", "max_seconds", "lines", "fail_on_leftovers", "record"):
            if not self.stdlib and getattr(self, name) != getattr(Settings, name):
                raise ValueError(f"`{name}` goes only with `stdlib=True`")
        self._require("seed", self.seed is None or type(self.seed) is int, "a whole number")
        self._require("replay", isinstance(self.replay, str | None), "the text that a failure printed")
        for name in ("stuck_after", "max_seconds"):
            limit = getattr(self, name)
            self._require(name, limit is None or (type(limit) in (int, float) and limit > 0), "seconds")
        _ = self.plan(), self.injected

    @property
    def step_limit(self) -> int:
        return self.max_steps or (200_000 if self.stdlib else 50_000)

    def plan(self) -> Plan:
        return self._plan

    @cached_property
    def _plan(self) -> Plan:
        return Plan(
            self.strategy,
            self.max_executions or Plan.max_executions,
            self.stdlib if self.sample is None else self.sample,
            self.seed or 0,
            shard=self._shard(),
            replay=None if self.replay is None else from_token(self.replay.strip()),
        )

    @cached_property
    def injected(self) -> tuple[Fault, ...]:
        if self.faults == ():
            return ()
        from backlog_sim.usercode.scripts import faults_of  # it loads pydantic and YAML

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
