"""What a search leaves on its test's report. It is plain data, since xdist sends it between machines."""

from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

import pytest

CACHE_KEY = "backlog_sim/v1/schedules"


class Shard(NamedTuple):
    number: int
    """Counted from 1."""
    total: int

    @property
    def label(self) -> str:
        return f"shard{self.number}of{self.total}"


class SearchRecord(TypedDict):
    search: str
    """The test's id without its shard. A call of `explore` adds its number in the test."""
    executions: int
    exhaustive: bool
    failed: bool
    schedule: str
    """The failing schedule, as a replay token."""
    notes: NotRequired[list[str]]
    """Why it is not exhaustive, and what else deserves a look."""
    file_notes: NotRequired[list[str]]
    """On places in a scenario's file, as `backlog-sim run` prints them. The file's cases repeat them."""
    preemptions: NotRequired[int]
    """The bound within which it covered every schedule."""
    replayed: NotRequired[bool]
    scenario: NotRequired[bool]
    shard: NotRequired[list[int]]
    marks: NotRequired[list[Any]]
    whole: NotRequired[dict[str, Any]]
    """What is needed to check that the shards together reached every outcome and fault."""
    artifact: NotRequired[list[str]]
    """A file's name and text."""


Kind = Literal[
    "exhaustive",
    "bounded",
    "plain",
    "sequential",
    "failed",
    "unrepeatable",
    "unexplored",
    "xfailed",
    "skipped",
]


class TestRecord(TypedDict):
    """What became of a test with `stdlib`."""

    test: str
    """Its id without its shard."""
    kind: Kind
    executions: int
    seconds: float
    concurrent: bool
    cause: str
    """Why it was not explored, in words that many tests share, or the kind of its failure."""
    detail: str
    """What was covered, or what went wrong and where."""
    notes: list[str]
    shards: NotRequired[int]


def failed_schedules(config: pytest.Config) -> dict[str, str]:
    """The cached failing schedule of each search. Another program may have written it, so it is checked."""
    cache = getattr(config, "cache", None)
    kept = None if cache is None else cache.get(CACHE_KEY, None)
    return {k: v for k, v in kept.items() if isinstance(v, str)} if isinstance(kept, dict) else {}


def shards_of(total: int) -> list[Shard | None]:
    return [None] if total == 1 else [Shard(number, total) for number in range(1, total + 1)]


def name_with(name: str, shard: Shard | None) -> str:
    if shard is None:
        return name
    return f"{name[:-1]}-{shard.label}]" if name.endswith("]") else f"{name}[{shard.label}]"


RECORDS = pytest.StashKey[list[SearchRecord]]()
"""A test's records, kept until its next report takes them."""
SHARD = pytest.StashKey[Shard]()
