"""What the built-in programs share: reading their arguments, printing and complaining."""

import os
import re
from collections.abc import Sequence

from backlog_sim.simos.calls import Syscall, Unsupported
from backlog_sim.simos.process import Process
from backlog_sim.simos.streams import put


def refusal(process: Process) -> Unsupported:
    return Unsupported(f"`{' '.join(process.argv)}`", "say what it does with world.program")


def operands(process: Process, words: Sequence[str]) -> list[str]:
    if any(re.match("-.", word) for word in words):
        raise refusal(process)
    return list(words)


def options(process: Process, known: str) -> tuple[str, list[str]]:
    """The letters that come first, and the operands."""
    letters, words = "", list(process.argv[1:])
    while words and re.fullmatch(f"-[{known}]+", words[0]):
        letters += words.pop(0)[1:]
    return letters, operands(process, words)


def fail(process: Process, message: str, status: int = 1) -> Syscall[int]:
    yield from put(process, 2, f"{process.argv[0]}: {message}\n")
    return status


def output(process: Process, data: str | bytes) -> Syscall[int]:
    if number := (yield from put(process, 1, data)):
        return (yield from fail(process, f"write error: {os.strerror(number)}"))
    return 0
