"""Decides what stands in for a real program that is not built in: Python as a guest, or a recording."""

import os
from collections.abc import Sequence
from functools import partial

from backlog_sim.simos.calls import Unsupported
from backlog_sim.simos.lookup import interpreter_of
from backlog_sim.simos.process import Main
from backlog_sim.simos.real import read_file
from backlog_sim.usercode.stdlib.python.command import Command, is_python, parse
from backlog_sim.usercode.stdlib.python.interpreter import run_python
from backlog_sim.usercode.stdlib.python.source import looks_simulated
from backlog_sim.usercode.stdlib.replaying import replay
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.state import ExecutionState


def supply(execution: ExecutionState[SimThread], argv: Sequence[str], path: str, cwd: str) -> Main | None:
    full, record = os.path.join(cwd, path), execution.search.settings.record
    words: list[str] | None = None
    if is_python(path):
        words = list(argv[1:])
    elif (line := interpreter_of(full)) and is_python(line[0]):
        words = [*line[1:], path, *argv[1:]]
    names = [argv[0], path, os.path.basename(path), *["python"] * (words is not None)]
    asked = record if isinstance(record, bool) else any(name in record for name in names)
    recorded = partial(replay, execution, full) if asked else None
    if words is None:
        return recorded
    try:
        command = parse(words)
    except Unsupported:
        if recorded is None:
            raise
        return recorded
    if recorded is not None and (command.module or not looks_simulated(_source(command, cwd))):
        return recorded
    return partial(run_python, execution, command)


def _source(command: Command, cwd: str) -> str | bytes:
    if command.script is None or not os.path.isfile(path := os.path.join(cwd, command.script)):
        return command.code or ""
    return read_file(path)
