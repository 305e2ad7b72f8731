"""Reads Python's command line."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from backlog_sim.simos.calls import Unsupported

_NAMES = ("python", "python3", f"python3.{sys.version_info.minor}")
_FLAGS = "uIESsBPqOV"
_WITHOUT_EFFECT = ("faulthandler", "utf8", "utf8=1")
"""Of the values of -X."""
ADVICE = "say what it does with world.program, or run it for real with record=['python']"


class Command(NamedTuple):
    flags: str
    code: str | None
    """Of -c."""
    argv: list[str]
    """As `sys.argv`."""
    module: str | None = None
    """Of -m."""

    @property
    def script(self) -> str | None:
        return self.argv[0] if self.code is None and self.argv[0] not in ("", "-", "-m") else None


def is_python(path: str) -> bool:
    return os.path.basename(path) in _NAMES or path == sys.executable


def parse(words: Sequence[str]) -> Command:
    """The words that follow the interpreter's name."""
    flags, rest = "", list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.pop(0)
        if word == "--":
            break
        letters = "V" if word == "--version" else word[1:]
        while letters and letters[0] in _FLAGS:
            flags, letters = flags + letters[0], letters[1:]
        if not letters:
            continue
        if letters[0] not in "cmWX" or not (letters[1:] or rest):
            raise Unsupported(f"`python {word}`", ADVICE)
        value = letters[1:] or rest.pop(0)
        if letters[0] == "c":
            return Command(flags, value, ["-c", *rest])
        if letters[0] == "m":
            if value.partition(".")[0] in sys.stdlib_module_names:
                raise Unsupported("`python -m` with a module of the standard library", ADVICE)
            return Command(flags, None, ["-m", *rest], value)
        if not (value.startswith("ignore") if letters[0] == "W" else value in _WITHOUT_EFFECT):
            raise Unsupported(f"`python -{letters[0]} {value}`", ADVICE)
    return Command(flags, None, rest or [""])
