"""Decides what runs when a process execs: the user's program, a built-in one, a shell script, or nothing."""

import errno
import os
import shlex
from collections.abc import Mapping, Sequence
from functools import partial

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
                return _real_file(system, argv, path, full)
            denied = True
    raise os_error(errno.EACCES if denied else errno.ENOENT, name)


def as_main(program: UserProgram) -> Main:
    return partial(run_function, program) if callable(program) else partial(run_steps, program)


def _keys(argv: Sequence[str]) -> list[str]:
    base = os.path.basename(argv[0])
    line = [argv[2]] if base in SHELLS and len(argv) > 2 and argv[1] == "-c" else []
    return [*line, shlex.join(argv), " ".join(argv), argv[0], base]


def _real_file(system: ProcessTable[Process], argv: Sequence[str], path: str, full: str) -> Main:
    if (supplied := system.supply(argv, full)) is not None:
        return as_main(supplied)
    head = b""
    if os.access(full, os.R_OK):
        fd = os.open(full, os.O_RDONLY)
        try:
            head = os.read(fd, 256)
        finally:
            os.close(fd)
    base = os.path.basename(path)
    if head.startswith(b"#!"):
        words = os.fsdecode(head[2:].partition(b"\n")[0]).strip().split(None, 1)
        if words and os.path.basename(words[0]) == "env":
            words = words[1:]
        if words and os.path.basename(words[0]) in SHELLS:
            return partial(_run_script, [*words, path])
    elif base in BUILT_IN:  # the same utility, installed elsewhere
        return BUILT_IN[base]
    raise Unsupported(f"the program {full}", f"say what it does with world.program({base!r}, ...)")


def _run_script(prefix: list[str], process: Process) -> Syscall[int]:
    process.argv = (*prefix, *process.argv[1:])
    return BUILT_IN[os.path.basename(prefix[0])](process)
