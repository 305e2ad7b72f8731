"""Decides what runs when a process execs: the user's program, a built-in one, a shell script, or nothing."""

import errno
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import partial

from backlog_sim.simos import real
from backlog_sim.simos.calls import Syscall, Unsupported, os_error
from backlog_sim.simos.functions import run_function
from backlog_sim.simos.process import Main, Process
from backlog_sim.simos.steps import run_steps
from backlog_sim.simos.table import ProcessTable, UserProgram
from backlog_sim.simos.utilities import BUILT_IN

SHELLS = ("sh", "dash", "bash")
SYSTEM_DIRECTORIES = ("/bin", "/usr/bin")
"""Every built-in program is taken to be in both, whatever this machine has."""


def find_program(
    system: ProcessTable[Process],
    argv: Sequence[str],
    executables: Sequence[str] | None,
    cwd: str,
    env: Mapping[str, str],
) -> Main:
    if system.programs:
        for key in _keys(argv):
            if key in system.programs:
                return as_main(system.programs[key])
    name, denied = argv[0], False
    if executables is None:
        directories = [""] if "/" in name else env.get("PATH", os.defpath).split(":")
        executables = [os.path.join(directory, name) for directory in directories if name]
    for path in executables:
        directory, _, base = path.rpartition("/")
        if base in BUILT_IN and directory in SYSTEM_DIRECTORIES:
            return BUILT_IN[base]
        full = os.path.join(cwd, path)
        if os.access(full, os.F_OK):
            if os.path.isfile(full) and os.access(full, os.X_OK):
                return _real_file(system, argv, path, cwd)
            denied = True
    if executables and name not in (executables[0], os.path.basename(executables[0])):  # `executable=`
        name = executables[0] if len(executables) == 1 else os.path.basename(executables[0])
    raise os_error(errno.EACCES if denied else errno.ENOENT, name)


def as_main(program: UserProgram) -> Main:
    return partial(run_function, program) if callable(program) else partial(run_steps, program)


def _keys(argv: Sequence[str]) -> list[str]:
    base = os.path.basename(argv[0])
    line = [argv[2]] if base in SHELLS and len(argv) > 2 and argv[1] == "-c" else []
    return [*line, shlex.join(argv), " ".join(argv), argv[0], base]


def interpreter_of(path: str) -> list[str] | None:
    """The words of a script's `#!` line, less any `env`. None if the file is no script."""
    if not os.access(path, os.R_OK):
        return None
    head = real.read_file(path, 256)
    if not head.startswith(b"#!"):
        return None
    words = os.fsdecode(head[2:].partition(b"\n")[0]).strip().split(None, 1)
    return words[1:] if words and os.path.basename(words[0]) == "env" else words


def _real_file(system: ProcessTable[Process], argv: Sequence[str], path: str, cwd: str) -> Main:
    base, full = os.path.basename(path), os.path.join(cwd, path)
    words = interpreter_of(full)
    # A version manager puts a script in Python's place, which only finds the real one.
    if words and os.path.basename(words[0]) in SHELLS and not re.fullmatch(r"python[0-9.]*", base):
        own: Main | None = partial(_run_script, [*words, path])
    else:
        own = BUILT_IN.get(base) if words is None else None  # the same utility, installed elsewhere
    if (main := own or system.supply(argv, path, cwd)) is not None:
        return main
    advice = f"say what it does with world.program({base!r}, ...), or run it for real with record=[{base!r}]"
    raise Unsupported(f"the program {full}", advice)


def _run_script(prefix: list[str], process: Process) -> Syscall[int]:
    process.argv = (*prefix, *process.argv[1:])
    return BUILT_IN[os.path.basename(prefix[0])](process)
