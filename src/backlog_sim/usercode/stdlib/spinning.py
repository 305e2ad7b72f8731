"""Recognises a `while` loop that only waits, so that it costs the search nothing while it does.

A loop is taken to spin if a whole round of it changed nothing that can be seen from its frame, moved no data
and did not block. What is seen is bounded, and what C code keeps is not seen. So the loop is still run
whenever nothing else can be, and if it then ends after all, the search is not called exhaustive.
"""

import gc
from _thread import LockType
from collections import deque
from collections.abc import Callable, Mapping
from inspect import CO_COROUTINE
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from backlog_sim.usercode.stdlib.bytecode import Site
from backlog_sim.usercode.stdlib.places import Places
from backlog_sim.usercode.stdlib.variables import variables_of

FREE_ROUNDS, MOST_ROUNDS = 20, 10_000
"""How many times a loop that seems to spin is run before time moves, and before it counts as stuck."""
MOST_OBJECTS = 200
MOST_PARTS = 60
"""Of one object."""
MOST_CALLERS = 4
_VALUES = frozenset([int, bool, str, bytes, complex, type(None)])
_CONTAINERS = frozenset([list, tuple, dict, set, frozenset, deque, bytearray])
_locked = LockType.locked


class _Loop:
    __slots__ = ("idle_rounds", "rounds", "state", "waited_ms")

    def __init__(self) -> None:
        self.rounds = self.idle_rounds = self.waited_ms = 0
        self.state: object = None


class IdleRound(NamedTuple):
    """How a loop that spins is to wait."""

    has_changed: Callable[[], bool]
    sleep_ms: int | None
    runs_for_free: bool
    """It goes on whenever nothing else can, before any time passes."""
    reads_clock: bool


class BusyLoops:
    """Those of one thread."""

    __slots__ = ("_places", "known", "unconfirmed")

    def __init__(self, places: Places) -> None:
        self.known: dict[Site, _Loop] = {}
        """The `while` loops that have turned since the thread last blocked or moved data."""
        self.unconfirmed = ""
        self._places = places

    def begin_round(
        self, frame: FrameType, site: Site, watched: Mapping[object, Callable[[], object]], has_timers: bool
    ) -> IdleRound | None:
        """`watched` is what the fruitless polls of the round before looked at."""
        if frame.f_code.co_flags & CO_COROUTINE and site not in self.known:
            self.known.clear()  # one task's loop says nothing while another task's goes on
        if site.loop != "while":
            return None
        loop = self.known.get(site) or self.known.setdefault(site, _Loop())
        loop.rounds += 1
        if loop.rounds == 1:  # most loops end or block before they come round, and a look is costly
            self.unconfirmed = ""
            return None
        if loop.rounds > 8 and loop.rounds % 64 > 1:  # a loop that works is looked at only now and then
            return None
        frames, timed = list(islice(self._places.frames(frame), MOST_CALLERS)), "clock" in watched

        def look() -> object:
            state = visible_state(frames, not timed)
            return state and (state, [each() for each in watched.values()])

        before, loop.state, self.unconfirmed = loop.state, look(), ""
        if loop.state is None or loop.state != before:
            return None
        loop.rounds, state = 1, loop.state
        loop.idle_rounds += 1
        free = not timed and (loop.idle_rounds <= FREE_ROUNDS or not has_timers)
        stuck = loop.idle_rounds > MOST_ROUNDS
        # Its sleeps grow, so that it comes through a long wait in few rounds and overshoots it by little.
        ms = None if free or stuck else max(1, loop.waited_ms // (25 if timed else 2))
        loop.waited_ms += ms or 0
        return IdleRound(lambda: look() != state, ms, free and not stuck, timed)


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
