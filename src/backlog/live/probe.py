"""The monitor's way into a table's insides. It takes nothing, so owners and sinks get what they would."""

from functools import partial

from backlog.backlog import Backlog
from backlog.calls import Observer
from backlog.live.excerpt import Excerpt, Position, read_excerpt
from backlog.seams import Exit
from backlog.table import Member
from backlog.values import Stream, Unknown


class Probe:
    def __init__(self, table: Backlog) -> None:
        self._calls = table._calls

    def attach(self, observer: Observer) -> None:
        def add() -> None:
            self._calls.observers += (observer,)

        self._calls.guard.apply(add, even_poisoned=True)

    def detach(self, observer: Observer) -> None:
        def remove() -> None:
            self._calls.observers = tuple([other for other in self._calls.observers if other != observer])

        guard = self._calls.guard
        if not guard.inherited and not guard.defer(self.detach, observer):  # a finalizer calls this
            guard.apply(remove, even_poisoned=True)

    def members(self) -> list[Member]:
        """Spent entries too. Raises if the table is broken."""
        return self._calls.guard.apply(lambda: list(self._calls.table.members.values()))

    def look(self, member: Member) -> Exit | None:
        try:
            return None if member.process is None else member.process.look()
        except OSError:
            return Exit(Unknown("wait_refused"))

    def read(self, member: Member, stream: Stream, since: Position) -> Excerpt | None:
        """None if the member has no files, or they cannot be read."""
        if not member.directory:
            return None
        try:
            return read_excerpt(partial(self._calls.reader.read, member.directory, stream), since)
        except OSError:
            return None
