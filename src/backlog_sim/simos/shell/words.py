"""Splits the text of one word into its parts: plain and quoted text, and expansions."""

import os
import re
from collections.abc import Callable

from backlog_sim.simos.shell.syntax import Arithmetic, Parameter, Substitution, Text, Word, refusal

Nested = Callable[[int, bool], tuple[Substitution | Arithmetic, int]]
"""Given where a substitution starts and whether it is quoted, returns it and where it ends."""

_NAME = rb"[A-Za-z_]\w*|[?$!#@*-]"
_BARE = re.compile(rb"\$(%s|\d)" % _NAME)
_BRACED = re.compile(rb"\$\{(?:(%s|\d+)(?:(:?-)([\w ./:,=+@-]*))?|#([A-Za-z_]\w*))\}" % _NAME)
_PLAIN = re.compile(rb"[^\\'\"$`]+")
_IN_QUOTES = re.compile(rb"[^\\\"$`]+")
_SEPARATOR = re.compile(rb"[ \t\n;&|<>()]")
_BRACE_EXPANSION = re.compile(r"\{.*(,|\.\.).*\}")


def parse_word(source: bytes, start: int, end: int, nested: Nested, bash: bool) -> Word:
    parts: list[Text | Parameter | Substitution | Arithmetic] = []
    at, quoted, shown = start, False, os.fsdecode(source[start:end])
    while at < end:
        char, following = source[at : at + 1], source[at + 1 : min(at + 2, end)]
        if run := (_IN_QUOTES if quoted else _PLAIN).match(source, at, end):
            if not quoted and _SEPARATOR.search(run[0]):
                raise refusal(f"the shell syntax at {shown!r}")
            parts.append(Text(os.fsdecode(run[0]), quoted))
            at = run.end()
        elif char == b'"':
            if not quoted and following == b'"':
                parts.append(Text("", True))
            at, quoted = at + 1, not quoted
        elif char == b"'":
            close = source.find(b"'", at + 1, end)
            if close < 0:
                raise refusal(f"the shell syntax at {shown!r}")
            parts.append(Text(os.fsdecode(source[at + 1 : close]), True))
            at = close + 1
        elif char == b"\\":
            escapes = following and (not quoted or following in b'$`"\\\n')
            if following != b"\n":
                parts.append(Text(os.fsdecode(following if escapes else char), True))
            at += 2 if escapes else 1
        elif char == b"`" or following == b"(":
            part, at = nested(at, quoted)
            parts.append(part)
        elif found := _BARE.match(source, at, end):
            parts.append(Parameter(found[1].decode(), quoted))
            at = found.end()
        elif found := _BRACED.match(source, at, end):
            name, operator, default, measured = [group.decode() for group in found.groups(b"")]
            parts.append(Parameter(name or measured, quoted, "#" if measured else operator, default))
            at = found.end()
        elif following == b"{":
            raise refusal(f"the parameter expansion in {shown}")
        elif bash and (following == b"[" or (not quoted and following in (b"'", b'"'))):
            raise refusal(f"bash's ${following.decode()} in {shown}")
        else:
            parts.append(Text("$", True))
            at += 1
    if quoted:
        raise refusal(f"the shell syntax at {shown!r}")
    bare = "".join([part.text if isinstance(part, Text) and not part.quoted else "_" for part in parts])
    if bare.startswith("~") or re.match(r"\w+=(.*:)?~", bare):
        raise refusal(f"tilde expansion ({shown})")
    if bash and _BRACE_EXPANSION.search(bare):
        raise refusal(f"brace expansion ({shown})")
    return tuple(parts)


def literal(word: Word) -> str | None:
    """Its text, if it has no expansion."""
    texts = [part.text for part in word if isinstance(part, Text)]
    return "".join(texts) if len(texts) == len(word) else None
