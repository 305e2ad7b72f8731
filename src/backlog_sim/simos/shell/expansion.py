"""Expands words: parameters, command substitution, arithmetic, splitting into fields, and patterns."""

import glob
import os
import re
from collections.abc import Sequence

from backlog_sim.simos.calls import TURN, Syscall
from backlog_sim.simos.shell.arithmetic import evaluate
from backlog_sim.simos.shell.state import DEFAULT_IFS, Exit, Shell
from backlog_sim.simos.shell.syntax import (
    Arithmetic,
    Parameter,
    Substitution,
    Text,
    Word,
    refusal,
)

_BLANKS = re.compile(r"[ \t\n]+")
_PATTERN = re.compile(r"[*?]|\[.+\]")


def expand_text(shell: Shell, word: Word) -> Syscall[str]:
    """As in an assignment: one string, whatever it holds."""
    text = ""
    for part in word:
        text += part.text if isinstance(part, Text) else (yield from _value(shell, part))
    return text


def expand_fields(shell: Shell, words: Sequence[Word]) -> Syscall[list[str]]:
    fields: list[str] = []
    for word in words:
        for pieces in (yield from _split(shell, word)):
            text = "".join([piece.text for piece in pieces])
            if _PATTERN.search("".join(["_" if piece.quoted else piece.text for piece in pieces])):
                yield TURN
                fields += _matches(shell, pieces) or [text]
            elif pieces:
                fields.append(text)
    return fields


def _split(shell: Shell, word: Word) -> Syscall[list[list[Text]]]:
    """The pieces of each field. A field with none is no field."""
    fields: list[list[Text]] = [[]]
    for part in word:
        if isinstance(part, Text):
            fields[-1].append(part)
            continue
        quoted = isinstance(part, Arithmetic) or part.quoted
        if part == ("@", True, "", ""):
            values = shell.arguments
        elif quoted:
            values = [(yield from _value(shell, part))]
        elif shell.variables.get("IFS", DEFAULT_IFS) == DEFAULT_IFS:
            values = _BLANKS.split((yield from _value(shell, part)))
        else:
            raise refusal("splitting into fields with a changed IFS")
        for index, value in enumerate(values):
            if index:
                fields.append([])
            if value or quoted:
                fields[-1].append(Text(value, quoted))
    return fields


def _matches(shell: Shell, pieces: list[Text]) -> list[str]:
    """In the order of the C locale."""
    pattern = "".join([glob.escape(piece.text) if piece.quoted else piece.text for piece in pieces])
    if re.search(r"\[\^|\[:|^/proc/|(^|/)\.[*?[]", pattern):
        raise refusal(f"the pattern {pattern}")
    return sorted(glob.glob(pattern, root_dir=shell.process.cwd))


def _value(shell: Shell, part: Parameter | Substitution | Arithmetic) -> Syscall[str]:
    if isinstance(part, Substitution):
        return (yield from shell.substitute(shell, part.body))
    if isinstance(part, Arithmetic):
        return str(evaluate(shell, part.expression))
    value = shell.value(part.name)
    if part.operator == ":-" or (part.operator == "-" and value is None):
        return value or part.default
    if value is None and "nounset" in shell.options:
        shown = part.name if part.name.isidentifier() else f"${part.name}"
        yield from shell.complain(f"{part.name}: parameter not set", f"{shown}: unbound variable")
        whole = shell.process.pid == shell.pid and "-c" in shell.options and "errexit" not in shell.options
        raise Exit(2 if not shell.bash else 127 if whole else 1)
    if part.operator == "#":
        if len(os.fsencode(value or "")) != len(value or ""):
            raise refusal("the length of text that is not ASCII")
        return str(len(value or ""))
    return value or ""
