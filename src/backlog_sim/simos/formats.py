"""The output of `echo` and `printf`, as dash, bash and coreutils each make it."""

import os
import re
from collections.abc import Sequence
from typing import Literal

from backlog_sim.simos.shell.syntax import refusal

Dialect = Literal["dash", "bash", "coreutils"]

_LETTERS = dict(zip(b"abefnrtv\\", b"\a\b\x1b\f\n\r\t\v\\", strict=True))
_ESCAPE = rb"\\(x[0-9a-fA-F]{1,2}|%s|.|\Z)"
_IN_ECHO = re.compile(_ESCAPE % rb"0[0-7]{0,3}|[1-7][0-7]{0,2}", re.S)
_IN_FORMAT = re.compile(_ESCAPE % rb"[0-7]{1,3}" + rb"|%([-0+ ]*\d*(?:\.\d+)?)(.|\Z)", re.S)


def echo(arguments: Sequence[str], dialect: Dialect) -> bytes:
    words, newline, escapes = list(arguments), b"\n", dialect == "dash"
    if dialect == "coreutils" and words in (["--help"], ["--version"]):
        raise refusal(f"`echo {words[0]}`")
    while words and re.fullmatch("-n" if dialect == "dash" else "-[neE]+", words[0]):
        for letter in words.pop(0)[1:]:
            newline, escapes = (b"", escapes) if letter == "n" else (newline, letter == "e")
        if dialect == "dash":
            break
    text = os.fsencode(" ".join(words))
    if not escapes:
        return text + newline
    output, at = b"", 0
    for found in _IN_ECHO.finditer(text):
        output, at = output + text[at : found.start()], found.end()
        if found[1] == b"c":
            return output
        plain = dialect == "bash" and found[1][:1] in b"1234567"
        output += found[0] if plain else _escaped(found[1], dialect)
    return output + text[at:] + newline


def printf(arguments: Sequence[str], dialect: Dialect) -> bytes:
    words = list(arguments[1:] if arguments and arguments[0] == "--" else arguments)
    if not words or (arguments[0] != "--" and re.match("-.", words[0])):
        raise refusal(f"`{' '.join(['printf', *arguments[:1]])}`")
    template = os.fsencode(words.pop(0))

    def convert(found: re.Match[bytes]) -> bytes:
        escape, flags, kind = found.groups()
        if escape is not None:
            if escape in (b"c", b'"', b"'", b"?"):
                raise refusal(f"the escape \\{escape.decode()} in `printf`")
            return _escaped(escape, dialect)
        if found[0] == b"%%":
            return b"%"
        word = words.pop(0) if words else ""
        if kind == b"s" and not flags.startswith(b"0"):
            return b"%%%ss" % flags % os.fsencode(word)
        number = r"-?(0|[1-9]\d{0,17})|" if kind in (b"d", b"i") else r"0|[1-9]\d{0,17}|"
        if kind in (b"d", b"i", b"x", b"X", b"o") and b"." not in flags and re.fullmatch(number, word):
            return b"%%%s%s" % (flags, kind) % int(word or 0)
        raise refusal(f"`printf {os.fsdecode(found[0])}` of {word!r}")

    output = b""
    while True:  # the format is used again while it takes arguments
        left = len(words)
        output += _IN_FORMAT.sub(convert, template)
        if len(words) in (0, left):
            return output


def _escaped(escape: bytes, dialect: Dialect) -> bytes:
    """What a backslash and this text stand for."""
    if escape[:1].isdigit() and escape[:1] < b"8":
        return bytes([int(escape, 8) & 0xFF])
    if len(escape) > 1 and dialect != "dash":
        return bytes([int(escape[1:], 16)])
    if escape in (b"u", b"U", b"E", b"x") and dialect != "dash":
        raise refusal(f"the escape \\{escape.decode()}")
    return bytes([_LETTERS[escape[0]]]) if len(escape) == 1 and escape[0] in _LETTERS else b"\\" + escape
