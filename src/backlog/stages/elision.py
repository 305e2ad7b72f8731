"""The marker that stands for text which was left out. Nothing else spells it."""

import re

LONGEST_REF = "out-999999"
"""Room is made for a name this long, so that where text is cut does not depend on the offload's name."""
_PLAIN = re.compile(r"\n\[\.\.\. ([0-9]{1,19}) bytes left out \.\.\.\]\n")


def marker(size_bytes: int, where: str = "") -> str:
    """A line of its own. `where` says how to get those bytes."""
    return f"\n[... {size_bytes} bytes left out{': ' if where else ''}{where} ...]\n"


def in_offload(ref: str, first_line: int, last_line: int) -> str:
    lines = f"line {first_line}" if first_line == last_line else f"lines {first_line}-{last_line}"
    return f"exec_read {ref}, {lines}"


def repeats(count: int) -> str:
    return f"the line above, {count} more times"


def split(text: str) -> tuple[str, int, str] | None:
    """The head, the size of the gap and the tail of a stream that the table has cut (S5), if it has."""
    middle = len(text) // 2
    found = min(_PLAIN.finditer(text), key=lambda match: abs(match.start() - middle), default=None)
    return found and (text[: found.start()], int(found[1]), text[found.end() :])
