"""Reads `@pytest.mark.backlog`."""

from dataclasses import fields
from typing import Any, NamedTuple

import pytest

from backlog_sim.engine.shards import MOST_SHARDS
from backlog_sim.usercode.settings import Settings

ARGUMENTS = (*[field.name for field in fields(Settings) if field.name != "shard"], "shards", "once")


class Marker(NamedTuple):
    settings: dict[str, Any]
    """The arguments that `explore` has too."""
    shards: int
    once: tuple[str, ...]


def marker_of(item: pytest.Function) -> Marker:
    """Merges the markers of the test, its class and its module. Raises `TypeError` or `ValueError`."""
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
    if item.config.option.backlog_stdlib:
        given.setdefault("stdlib", True)
    Settings(**given)
    return Marker(given, shards, tuple(once))


def marked_stdlib(item: pytest.Item) -> bool | None:
    """What the nearest marker says of `stdlib`, if any does."""
    marks = [mark for node in item.listchain() for mark in node.own_markers if mark.name == "backlog"]
    return next((m.kwargs["stdlib"] is not False for m in reversed(marks) if "stdlib" in m.kwargs), None)


def uses_stdlib(item: pytest.Item) -> bool:
    marked = marked_stdlib(item)
    return bool(item.config.option.backlog_stdlib) if marked is None else marked
