"""The numbering that all executions of one search share.

A step's *footprint* is a set of *touches*: a resource's number, with a bit for changing it or observing it.
Two steps commute unless one changes what the other observes. A plain write sets both bits. A change that
commutes with others of its kind, such as adding to a count, sets only the first.

A *code* is 128 random bits that stand for a value. A state's fingerprint is the XOR of its parts' codes, so
one part can change in constant time. The generator is seeded, so no hash seed decides anything.
"""

from collections.abc import Hashable
from functools import cached_property
from random import Random
from typing import NamedTuple

from backlog_sim.engine.events import Event

CHANGES, OBSERVES, WRITES = 1, 2, 3
"""The low bits of a touch."""


class Resources(dict[Hashable, int]):
    def __missing__(self, name: Hashable) -> int:
        number = self[name] = len(self) << 2
        return number


class Codes(dict[Hashable, int]):
    @cached_property
    def _random(self) -> Random:
        return Random(0)

    def __missing__(self, value: Hashable) -> int:
        code = self[value] = self._random.getrandbits(128)
        return code


class TaskId(NamedTuple):
    """A task's bit in masks of tasks, and its two `turn` events."""

    bit: int
    forced: Event
    chosen: Event


class TaskIds(dict[str, TaskId]):
    def __missing__(self, name: str) -> TaskId:
        id = self[name] = TaskId(
            1 << len(self), Event("turn", name, "", False), Event("turn", name, "", True)
        )
        return id

    def names(self, mask: int) -> list[str]:
        return [name for name, id in self.items() if id.bit & mask]


class Registry:
    def __init__(self) -> None:
        self.resources = Resources()
        self.codes = Codes()
        self.task_ids = TaskIds()


def bits(mask: int) -> list[int]:
    found = []
    while mask:
        found.append(mask & -mask)
        mask &= mask - 1
    return found
