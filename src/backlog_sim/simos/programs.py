"""The steps of a scripted program."""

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
