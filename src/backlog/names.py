"""Scopes, owners and ids (A1 to A3)."""

import re

from backlog.errors import invalid

_SEGMENT = r"[^/\\:\x00-\x1f\x7f-\x9f]+(?<![. ])"
_SCOPE = re.compile(f"{_SEGMENT}(?:/{_SEGMENT})*")
_HANDLE = re.compile(r"bg-([1-9][0-9]{0,17})")


class MemberId(int):
    """A member's number in its table. It prints as its handle, `bg-1`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"bg-{int(self)}"


def check_id(value: object) -> MemberId:
    """Takes an id, or the handle that it prints as."""
    if isinstance(value, int) and not isinstance(value, bool):
        return MemberId(value)
    if isinstance(value, str) and (match := _HANDLE.fullmatch(value)):
        return MemberId(match[1])
    raise invalid("read the id", value, "Give the id that the table returned, or its handle, such as 'bg-1'.")


def check_scope(scope: object) -> None:
    if not (isinstance(scope, str) and _SCOPE.fullmatch(scope)):
        raise invalid(
            "use the scope",
            scope,
            "Write names joined by '/', such as 'lab/room1'. A name is not empty, does not end in a dot "
            "or a space, and has no backslash, colon or control character.",
        )


def check_owner(owner: object) -> None:
    if not (isinstance(owner, str) and owner):
        raise invalid("use the owner", owner, "Name the run with a string that is not empty.")


def check_what(what: object) -> None:
    if not isinstance(what, str):
        raise invalid("use the description", what, "Describe the member with a string.")


def covers(outer: str | None, inner: str) -> bool:
    return outer is None or inner == outer or inner.startswith(outer + "/")
