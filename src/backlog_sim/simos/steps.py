"""Runs a program that is a list of steps as a process with descriptors."""

import os
from collections.abc import Sequence
from contextlib import suppress
from signal import SIGTERM
from typing import TYPE_CHECKING

from backlog_sim.simos.calls import FORK, TURN, Syscall
from backlog_sim.simos.descriptors import RealFile
from backlog_sim.simos.programs import Op

if TYPE_CHECKING:
    from backlog_sim.simos.process import Process

_FDS = {"out": 1, "err": 2}


def run_steps(ops: Sequence[Op], process: "Process") -> Syscall[int]:
    for name, value in ops:
        if isinstance(value, bytes):
            with suppress(OSError):
                yield from process.write(_FDS[name], value)
        elif name == "child":
            yield FORK
            process.spawn([str(value)])
        elif name == "reopen":
            file = process.fds.get(_FDS[str(value)])
            if isinstance(file, RealFile):
                yield TURN
                with suppress(OSError):  # only a regular file has a length
                    os.ftruncate(file.fd, 0)
                    os.lseek(file.fd, 0, os.SEEK_SET)
        elif name == "on_term":  # as in a scenario, it is in force from the step before
            process.set_disposition(SIGTERM, value if isinstance(value, int) else "ignore")
        elif name == "hang":
            yield from process.hang()
        else:
            assert isinstance(value, int)
            if name == "exit":
                return value
            yield from process.sleep(value)
    return 0
