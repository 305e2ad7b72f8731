"""Keeps track of results on their way from the table to a caller, so that a failed call can put them back."""

from collections.abc import Callable
from typing import Self

from backlog.table import Taken


class Recipient(str):
    """An owner's name, for the length of one call.

    A tool makes several calls on the table for each result of its own. It passes one of these to them all, as
    the owner, so that it can put back all that they took.
    """

    owner: str
    """As it was given, which may be a subclass of `str`."""
    taken: list[Taken]
    """By call on the table."""
    has_left: Callable[[], bool] | None
    """For a tool, whether it is closed. Asked as a command is entered, which a release would have missed."""

    def __new__(cls, owner: str, has_left: Callable[[], bool] | None = None) -> Self:
        self = super().__new__(cls, str.__str__(owner))
        self.owner, self.taken, self.has_left = owner, [], has_left
        return self


def new_taken(owner: str) -> Taken:
    """For one call on the table."""
    taken: Taken = {}
    if isinstance(owner, Recipient):
        owner.taken.append(taken)
    return taken
