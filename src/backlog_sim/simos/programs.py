"""The steps of a scripted program, and how a process moves through them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Op(NamedTuple):
    """One step of a fake program.

    | name          | value                        |
    |---------------|------------------------------|
    | `out`, `err`  | bytes                        |
    | `reopen`      | `out` or `err`, to truncate  |
    | `sleep`       | milliseconds                 |
    | `exit`        | the code                     |
    | `child`       | the program to start         |
    | `on_term`     | `ignore`, or an exit code    |
    | `hang`        | none                         |
    """

    name: Literal["out", "err", "reopen", "sleep", "exit", "child", "on_term", "hang"]
    value: bytes | int | str | None = None


_EXIT = Op("exit", 0)


def op_at(ops: Sequence[Op], position: int) -> Op:
    """A program that runs out of steps exits with 0."""
    return ops[position] if position < len(ops) else _EXIT


def next_event(ops: Sequence[Op], position: int) -> tuple[int, Op, bytes | int | str | None]:
    """Passes the steps that take no turn of their own. Returns the position of the next that does, that step,
    and the value of the last `on_term` on the way."""
    on_term = None
    while True:
        name, value = op = ops[position] if position < len(ops) else _EXIT
        if name == "on_term":
            on_term = value
        elif name != "sleep" or value:
            return position, op, on_term
        position += 1
