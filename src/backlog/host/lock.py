"""The table's lock."""

from _thread import RLock


class ThreadLock(RLock):  # type: ignore[misc]
    """Entered and left in C, so that Ctrl-C cannot strike between taking it and the `with` block."""

    def held_by_caller(self) -> bool:
        return self._is_owned()  # type: ignore[attr-defined, no-any-return]
