"""Records which parts of a table each transition reads and changes, so that two on different members commute.

A part is an attribute, or one key of an attribute that is a dict. Reads are seen as they happen, and changes
by comparing the table before and after. Nothing here knows what a transition does, so a faulty one is
watched as well as any.
"""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from backlog_sim.engine.registry import CHANGES, OBSERVES, WRITES
from backlog_sim.engine.state import StateTracker

Frozen = tuple[tuple[str, Hashable], ...]


class WatchedDict(dict[Any, Any]):
    """A use of one key observes that key. Any other use observes the whole."""

    __slots__ = ("name", "touch")
    name: Hashable
    touch: Callable[[Hashable, int], None]

    def update(self, *args: Any, **named: Any) -> None:
        for key, value in dict(*args, **named).items():
            self[key] = value


def _by_key(method: Callable[..., Any]) -> Callable[..., Any]:
    def watched(self: WatchedDict, key: Hashable, *args: Any) -> Any:
        self.touch((self.name, key), OBSERVES)
        return method(self, key, *args)

    return watched


def _as_whole(method: Callable[..., Any]) -> Callable[..., Any]:
    def watched(self: WatchedDict, *args: Any) -> Any:
        self.touch(self.name, OBSERVES)
        return method(self, *args)

    return watched


for _name in ("__getitem__", "__setitem__", "__delitem__", "__contains__", "get", "pop", "setdefault"):
    setattr(WatchedDict, _name, _by_key(getattr(dict, _name)))
for _name in (
    *("__iter__", "__reversed__", "__len__", "__repr__", "__eq__", "__ne__", "__or__", "__ror__", "__ior__"),
    *("keys", "values", "items", "copy", "clear", "popitem"),
):
    setattr(WatchedDict, _name, _as_whole(getattr(dict, _name)))


class Parts:
    """Watches one table from now on."""

    def __init__(self, table: object, name: str, state: StateTracker) -> None:
        self._state = state
        self._name = name
        self._attributes = attributes = vars(table)
        for attribute, value in attributes.items():
            if type(value) is dict:
                watched = attributes[attribute] = WatchedDict(value)
                watched.name, watched.touch = (name, "part", attribute), state.touch
        self._known = tuple(attributes)
        kind: type = type(table)
        table.__class__ = _watched_class(kind, self._known)
        object.__setattr__(table, "_parts", self)
        self.frozen = frozen(table)

    def observe(self, attribute: str) -> None:
        self._state.touch((self._name, "part", attribute), OBSERVES)

    def changed(self, now: Frozen) -> bool:
        """Puts the difference in the footprint. False if that is in an attribute that is not watched."""
        before, self.frozen, touch = self.frozen, now, self._state.touch
        for (attribute, old), (_, new) in zip(before, now, strict=False):
            if old != new:
                name = self._name, "part", attribute
                if type(self._attributes.get(attribute)) is WatchedDict:
                    touch(name, CHANGES)
                    for key, _ in old ^ new:  # type: ignore[operator]
                        touch((name, key), WRITES)
                elif isinstance(old, frozenset):  # a dict that was replaced, whose keys others have read
                    return False
                else:
                    touch(name, WRITES)
        return len(before) == len(now) == len(self._known)


@cache
def _watched_class(kind: type, attributes: tuple[str, ...]) -> type:
    def watch(attribute: str) -> property:
        def get(table: Any) -> Any:
            own = table.__dict__
            if type(value := own[attribute]) is not WatchedDict:
                own["_parts"].observe(attribute)
            return value

        def put(table: Any, value: Any) -> None:
            table._parts.observe(attribute)
            table.__dict__[attribute] = value

        return property(get, put)

    return type(kind.__name__, (kind,), {attribute: watch(attribute) for attribute in attributes})


def frozen(table: object) -> Frozen:
    """Every attribute, so that one added later cannot be missed."""
    return tuple(
        [
            (attribute, _frozen_dict(part) if isinstance(part, dict) else part)
            for attribute, part in vars(table).items()
            if attribute != "_parts"
        ]
    )


def _frozen_dict(part: dict[Any, Any]) -> Hashable:
    return frozenset(
        [(key, frozenset(value) if type(value) is set else value) for key, value in dict.items(part)]
    )
