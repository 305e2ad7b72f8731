"""Reads `@pytest.mark.backlog`."""

from dataclasses import fields
from typing import Any, NamedTuple

import pytest

from backlog_sim.run.shards import MOST_SHARDS
from backlog_sim.usercode.settings import Settings

ARGUMENTS = (*[field.name for field in fields(Settings) if field.name != "shard"], "shards", "once")


class Marker(NamedTuple):
    settings: dict[str, Any]
    """The arguments that `explore` has too."""
    shards: int
    once: tuple[str, ...]


def marker_of(item: pytest.Function) -> Marker:
    """Those of the test, its class and its module together. Raises `TypeError` or `ValueError`."""
    given: dict[str, Any] = {}
    for node in item.listchain():
        for mark in node.own_markers:  # a parameter's come after the function's
            if mark.name == "backlog":
                if mark.args:
                    raise TypeError("it takes only keyword arguments")
                given |= mark.kwargs
    shards, once = given.pop("shards", 1), given.pop("once", ())
    if type(shards) is not int or not 1 <= shards <= MOST_SHARDS:
        raise ValueError(f"`shards` must be a number from 1 to {MOST_SHARDS}, not {shards!r}")
    if not isinstance(once, list | tuple) or not all(isinstance(name, str) for name in once):
        raise TypeError(f"`once` must be a list of the names of fixtures, not {once!r}")
    own = any(mark.name == "backlog" and "once" in mark.kwargs for mark in item.own_markers)
    if own and (unused := [name for name in once if name not in item.fixturenames]):
        raise ValueError(f"`once` names what the test does not use: {', '.join(unused)}")
    if "shard" in given:
        raise TypeError("`shard` would search only a part; `shards` splits the search into tests")
    if unknown := sorted(set(given) - set(ARGUMENTS)):
        raise TypeError(f"it has no argument {unknown[0]!r}; it has {', '.join(ARGUMENTS)}")
    Settings(**given)
    return Marker(given, shards, tuple(once))
