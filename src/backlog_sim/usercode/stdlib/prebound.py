"""Methods that were taken from a lock before the search, as each `Condition` does. They bypass its type.

Only a look at every object finds them, which takes tens of milliseconds. So what was found is remembered, and
a later search looks only at young objects, unless the collector has made some old meanwhile.
"""

import _queue
import _thread
import gc
from collections.abc import Collection
from contextlib import ExitStack
from functools import partial
from itertools import compress
from types import BuiltinMethodType
from typing import Any
from weakref import ref

from backlog_sim.usercode.patching import Redirect, Target
from backlog_sim.usercode.sources import is_within
from backlog_sim.usercode.stdlib.places import TRACERS

_OWNERS = (_thread.LockType, _thread.RLock, _queue.SimpleQueue)
_METHODS = frozenset([BuiltinMethodType, type(_queue.SimpleQueue().get)])
_FIRST_TO_PROMOTE = 1 if gc.get_threshold()[2] else 0
"""The youngest generation whose collection makes objects old. Early releases of 3.14 have only two."""


class _Known:
    def __init__(self) -> None:
        self.methods: list[ref[Any]] = []
        self.tracers_locks: list[ref[Any]] = []
        self.promotions = -1
        """How often the collector had made objects old, when all of those had been looked at."""


_known = _Known()


def _promotions() -> int:
    return sum([generation["collections"] for generation in gc.get_stats()[_FIRST_TO_PROMOTE:]])


def redirect(stack: ExitStack, targets: Collection[Target], tracers_locks: set[object]) -> None:
    """A tracer in C takes its lock at any call, even inside the scheduler, so those locks are left alone."""
    young = _known.promotions == _promotions()
    objects = gc.get_objects(0) + gc.get_objects(1) if young else gc.get_objects()
    kinds = list(map(type, objects))
    tracing = {kind for kind in set(kinds) if is_within(str(kind.__module__), TRACERS)}
    parts = gc.get_referents(*compress(objects, map(tracing.__contains__, kinds))) if tracing else []
    parts += gc.get_referents(*[part for part in parts if type(part) is dict])
    parts += [each() for each in _known.tracers_locks]
    tracers_locks.update([part for part in parts if type(part) in _OWNERS])
    found: list[Any] = [
        *compress(objects, map(_METHODS.__contains__, kinds)),
        *[each() for each in _known.methods],
    ]
    methods = {id(each): each for each in found if issubclass(type(getattr(each, "__self__", None)), _OWNERS)}
    _known.methods = list(map(ref, methods.values()))
    _known.tracers_locks = list(map(ref, tracers_locks))
    for method in methods.values():
        owner, name = method.__self__, method.__name__
        kind = next(kind for kind in _OWNERS if isinstance(owner, kind))
        if (kind, name) in targets and owner not in tracers_locks:
            stack.callback(Redirect(method, partial(getattr(kind, name), owner)).apply())


def note_all_seen() -> None:
    """For the end of a search that called `redirect`: a method taken from a lock meanwhile is ours."""
    _known.promotions = _promotions()
