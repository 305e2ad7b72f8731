"""The checks' memory. Every access is recorded, so the search knows which orders a check can tell apart."""

from collections.abc import Hashable
from typing import Any, NoReturn

from backlog_sim.engine.failure import Failed, Failure
from backlog_sim.engine.registry import CHANGES, OBSERVES, WRITES, Resources
from backlog_sim.spec.events import Profile, Request

_EMPTY: frozenset[Any] = frozenset()


class Facts:
    """A view of the facts for judging one event. Values are immutable, and None stands for absent."""

    def __init__(self, known: dict[Hashable, Any], resources: Resources, profile: Profile) -> None:
        self.known = known
        self.read: dict[Hashable, None] = {}
        """The keys that were looked up in `known`, in order."""
        self._resources = resources
        self.profile = profile
        self.strict = profile == "strict"
        self.writes: dict[Hashable, Any] = {}
        self.footprint: set[int] = set()

    def get(self, *key: Hashable) -> Any:
        self.touch(key, OBSERVES)
        return self.peek(key)

    def put(self, key: tuple[Hashable, ...], value: Hashable) -> None:
        if self.get(*key) != value:
            self.touch(key, WRITES)
            self.writes[key] = value

    def add(self, key: tuple[Hashable, ...], item: str) -> None:
        """Adds to a set. Changes to different items commute."""
        self.touch(key, CHANGES)
        self.writes[key] = (self.peek(key) or _EMPTY) | {item}

    def discard(self, key: tuple[Hashable, ...], item: str) -> None:
        self.touch(key, CHANGES)
        self.writes[key] = ((self.peek(key) or _EMPTY) - {item}) or None

    def items(self, *key: Hashable) -> list[str]:
        return sorted(self.get(*key) or ())

    def peek(self, key: Hashable) -> Any:
        """Reads with no footprint: for a caller's own fact, or one that never changes."""
        if key in self.writes:
            return self.writes[key]
        self.read[key] = None
        return self.known.get(key)

    def note(self, key: Hashable, value: Hashable) -> None:
        """Writes such a fact."""
        self.writes[key] = value

    def touch(self, key: Hashable, how: int) -> None:
        self.footprint.add(self._resources[key] | how)

    def request(self, caller: str) -> Request:
        """The call that the caller is in."""
        request: Request = self.peek(("call", caller))
        return request

    def origin(self, job: str) -> Request:
        """The call that started the job."""
        request: Request = self.peek(("job", job))
        return request


def broken(rule: str, message: str, compared: tuple[Any, Any] | None = None) -> NoReturn:
    raise Failed(Failure("invariant", message, rule, compared=compared))
