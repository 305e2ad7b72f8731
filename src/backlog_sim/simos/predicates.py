"""`test` and `[`, with up to four arguments, for which POSIX fixes the meaning."""

import operator
import os
import re
from collections.abc import Callable, Sequence

from backlog_sim.simos.shell.syntax import refusal

_FILES: dict[str, Callable[[str], bool]] = {
    "-e": os.path.exists,
    "-f": os.path.isfile,
    "-d": os.path.isdir,
    "-s": lambda path: os.path.exists(path) and os.path.getsize(path) > 0,
    "-r": lambda path: os.access(path, os.R_OK),
    "-w": lambda path: os.access(path, os.W_OK),
    "-x": lambda path: os.access(path, os.X_OK),
}
_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


class BadTest(Exception):
    """Its text is the shell's message."""


def looks_at_files(argv: Sequence[str]) -> bool:
    return any(word in _FILES for word in argv)


def evaluate(argv: Sequence[str], cwd: str, bash: bool) -> bool:
    words = list(argv[1:])
    if argv[0] == "[" and (not words or words.pop() != "]"):
        raise BadTest("missing `]'" if bash else "missing ]")
    return _holds(words, cwd, bash)


def _holds(words: list[str], cwd: str, bash: bool) -> bool:
    match words:
        case []:
            return False
        case [word]:
            return bool(word)
        case [left, "=" | "!=" | "==" as name, right]:
            if name == "==" and not bash:
                raise BadTest(f"{left}: unexpected operator")
            return (left == right) == (name != "!=")
        case [left, name, right] if name in _COMPARISONS:
            for word in (left, right):
                if not re.fullmatch(r"\s*[-+]?\d{1,18}\s*", word):
                    raise BadTest(
                        f"{word}: integer expression expected" if bash else f"Illegal number: {word}"
                    )
            return bool(getattr(operator, name[1:])(int(left), int(right)))
        case ["!", *rest] if len(rest) <= 3 and rest[0] not in ("!", "-a", "-o"):
            return not _holds(rest, cwd, bash)
        case ["-n" | "-z" as name, word]:
            return bool(word) == (name == "-n")
        case [name, path] if name in _FILES and not path.startswith(("/proc/", "/dev/fd/", "/dev/std")):
            return bool(path) and _FILES[name](os.path.join(cwd, path))
    raise refusal(f"`test {' '.join(words)}`")
