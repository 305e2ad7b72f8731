"""Results that were taken from the table for a task which was cancelled before it got them."""

from collections.abc import Iterable
from weakref import WeakValueDictionary

from backlog.names import MemberId
from backlog.values import Finished


class Shelf:
    """One run's undelivered results. A call gets it before it starts, so that a release can cut it off."""

    def __init__(self, owner: str) -> None:
        self.owner = owner
        self.rows: dict[MemberId, Finished] = {}


class Undelivered:
    """Only the loop's thread uses it, except that a finalizer may `release`. Empty shelves cost nothing."""

    def __init__(self) -> None:
        self._shelves: WeakValueDictionary[str, Shelf] = WeakValueDictionary()
        self._stocked: dict[str, Shelf] = {}

    def shelf(self, owner: str) -> Shelf:
        return self._shelves.setdefault(owner, Shelf(owner))

    def put(self, shelf: Shelf, rows: Iterable[Finished]) -> None:
        shelf.rows.update({row.id: row for row in rows})
        if shelf.rows and self._shelves.get(shelf.owner) is shelf:
            self._stocked[shelf.owner] = shelf

    def take(self, shelf: Shelf, ids: Iterable[MemberId]) -> list[Finished]:
        rows = [row for id in ids if (row := shelf.rows.pop(id, None))]
        if not shelf.rows and self._stocked.get(shelf.owner) is shelf:
            self._stocked.pop(shelf.owner, None)
        return rows

    def release(self, owner: str) -> None:
        self._shelves.pop(owner, None)
        self._stocked.pop(owner, None)

    def clear(self) -> None:
        self._shelves.clear()
        self._stocked.clear()
