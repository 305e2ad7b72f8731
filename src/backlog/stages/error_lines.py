"""Finding the lines that look like errors."""

import re
from itertools import islice

# In lower case. Each starts with a literal, which is searched for many times faster than a choice of them.
_SIGNS = [
    re.compile(sign)
    for sign in (
        rb"err(?:or(?<![_/.-]error)(?<!-werror)(?![\w/=-]|\.\w)|!)",
        rb"fa(?<![\w/.-]fa)(?:il(?<!\b0 fail)(?:ed|ure)?|tal|ult(?<=segmentation fault))(?![\w/=-]|\.\w)",
        rb"exception(?<![_/.-]exception)(?![\w/=-]|\.\w)",
        rb"panic(?::|ked)",
        rb"back (?<=traceback )\(",
        rb"no(?: such file|t found|t ok(?<=\nnot ok))",
        rb"undefined (?:reference|symbol)",
        rb"mission denied",
        rb"\ne   ",
    )
]


def error_places(text: str, most: int | None = None) -> list[int]:
    """A place in each line that looks like an error, in order. `most` bounds those found for each sign."""
    lower = b"\n" + text.encode("ascii", "replace").lower()  # one byte for each character
    return sorted([match.end() - 2 for sign in _SIGNS for match in islice(sign.finditer(lower), most)])
