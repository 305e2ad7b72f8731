"""Runs a program that is a list of steps as a process with descriptors."""

import os
from collections.abc import Sequence
from contextlib import suppress
from signal import SIGTERM

from backlog_sim.engine.waiting import Wait
from backlog_sim.simos import real
from backlog_sim.simos.calls import FORK, TURN, Syscall
from backlog_sim.simos.descriptors import RealFile
from backlog_sim.simos.process import Process
from backlog_sim.simos.programs import Op, next_event

_FDS = {"out": 1, "err": 2}


def run_steps(ops: Sequence[Op], process: Process) -> Syscall[int]:
    position = -1
    handler: Sequence[Op] = ()

    def is_caught() -> bool:
        return SIGTERM in process.caught

    while True:
        if is_caught():
            process.caught.remove(SIGTERM)
            process.set_disposition(SIGTERM, "ignore")
            ops, position = handler, -1
        position, (name, value), on_term = next_event(ops, position + 1)
        if on_term is not None:
            yield TURN  # a real program takes a moment to set its handler, and a signal may come first
        if isinstance(on_term, tuple):
            handler = on_term
            process.set_disposition(SIGTERM, "catch")
        elif on_term is not None:
            process.set_disposition(SIGTERM, on_term if isinstance(on_term, int) else "ignore")
        catches = process.dispositions.get(SIGTERM) == "catch"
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
                    real.ftruncate(file.fd, 0)
                    real.lseek(file.fd, 0, os.SEEK_SET)
        elif name == "hang":
            yield from process.pause(Wait(is_caught, "a signal")) if catches else process.hang()
        else:
            assert isinstance(value, int)
            if name == "exit":
                return value
            if name == "signal":
                yield TURN
                process.dispositions.pop(value, None)
                process.receive(value)
                yield from process.hang()
            elif catches:
                yield from process.pause(Wait(is_caught, f"{value} ms to pass", value))
            else:
                yield from process.sleep(value)
