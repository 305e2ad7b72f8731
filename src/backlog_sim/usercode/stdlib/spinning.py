"""Recognises a `while` loop that only waits, so that it costs the search nothing while it does.

A loop is taken to spin if a whole round of it changed nothing that can be seen from its frame, moved no data
and did not block. What is seen is bounded, and what C code keeps is not seen. So the loop is still run
whenever nothing else can be, and if it then ends after all, the search is not called exhaustive.
"""

import gc
from _thread import LockType
from collections import deque
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any

from backlog_sim.usercode.stdlib.variables import variables_of

MOST_OBJECTS = 200
MOST_PARTS = 60
"""Of one object."""
MOST_CALLERS = 4
_VALUES = frozenset([int, bool, str, bytes, complex, type(None)])
_CONTAINERS = frozenset([list, tuple, dict, set, frozenset, deque, bytearray])
_locked = LockType.locked


def visible_state(frames: list[FrameType], with_floats: bool) -> list[object] | None:
    """What the innermost frame can see, and where its callers are. None if it holds an iterator or a file,
    whose position cannot be seen. No address goes into it, as addresses do not repeat."""
    frame = frames[0]
    names = frame.f_code.co_names
    todo: list[Any] = [*variables_of(frame).values(), *_named(frame.f_globals, names)]
    if any(hasattr(type(value), "__next__") for value in todo):
        return None
    state: list[object] = []
    for caller in frames[1:MOST_CALLERS]:
        state += [
            caller.f_lasti,
            *[value for value in variables_of(caller).values() if type(value) in _VALUES],
        ]
    seen = set()
    for value in islice(todo, MOST_OBJECTS):
        kind = type(value)
        if kind in _VALUES or kind is float:
            state.append(value if with_floats or kind is not float else None)
            continue
        state.append(len(value) if kind in _CONTAINERS else _locked(value) if kind is LockType else kind)
        if id(value) in seen or str(kind.__module__).startswith("backlog_sim"):
            continue
        seen.add(id(value))
        if issubclass(kind, ModuleType | type):
            todo += _named(value.__dict__, names)
        elif kind is FunctionType:
            todo += [*(value.__closure__ or ()), *_named(value.__globals__, value.__code__.co_names)]
        elif kind not in (set, frozenset) and (kind not in _CONTAINERS or len(value) <= MOST_PARTS):
            todo += gc.get_referents(value)[:MOST_PARTS]
    return state


def _named(namespace: dict[str, object], names: tuple[str, ...]) -> list[object]:
    return [namespace[name] for name in names if name in namespace]
