"""Remembers what a check did with an event by the facts that it read, which are few, and not by all."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from backlog_sim.engine.events import Event
from backlog_sim.spec.check.facts import Facts

MOST_ANSWERS = 5_000
"""Past it they are forgotten, so that memory stays flat."""


class _Answer(NamedTuple):
    writes: dict[Hashable, Any]
    footprint: frozenset[int]


class Recalled:
    """A decision tree for each event. A branch is the next key that was read, and a dict by its value."""

    def __init__(self, check: Callable[[Facts, Event], None]) -> None:
        self._check = check
        self._trees: dict[Any, Any] = {}
        self._answers = 0

    def see(self, facts: Facts, event: Event) -> None:
        """`facts` must be fresh. A failure is raised, and not remembered."""
        known, tree = facts.known, self._trees.get(event)
        while type(tree) is tuple:
            tree = tree[1].get(known.get(tree[0]))
        if tree is not None:
            facts.writes.update(tree.writes)
            facts.footprint.update(tree.footprint)
            return
        self._check(facts, event)
        self._answers += 1
        if self._answers > MOST_ANSWERS:
            self._trees, self._answers = {}, 0
        value: Hashable
        branches, value = self._trees, event
        for key in facts.read:
            branches, value = branches.setdefault(value, (key, {}))[1], known.get(key)
        branches[value] = _Answer(dict(facts.writes), frozenset(facts.footprint))
