"""Ordinary files are real, but threads and processes race on them, so each use of a path is a point."""

import fcntl
import io
import os
import sys
from collections.abc import Mapping
from typing import Any

from backlog_sim.usercode.patching import Handler, Target, table
from backlog_sim.usercode.sources import is_within, module_of
from backlog_sim.usercode.stdlib.places import TOOLS
from backlog_sim.usercode.stdlib.simthread import SimThread

_BY_PATH = "open stat lstat listdir scandir mkdir rmdir remove unlink rename replace link symlink truncate"
_FOR_THEMSELVES = (*TOOLS, "backlog_sim.simos", "backlog_sim.usercode.stdlib.python", "linecache", "logging")
"""Their files are none of the user's."""
RETRY_MS = 1


def _is_for_the_user(thread: SimThread) -> bool:
    if thread.muted or not thread.execution.concurrent:
        return False
    frame: Any = sys._getframe(2)
    while frame is not None and not thread.execution.places.is_theirs(frame):
        if is_within(module_of(frame), _FOR_THEMSELVES):
            return False
        frame = frame.f_back
    return True


def _with_points(handler: Handler | None, also_after: bool) -> Handler:
    def call(thread: SimThread, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if counts := bool(args) and not isinstance(args[0], int) and _is_for_the_user(thread):
            thread.point()
        result = handler(thread, original, *args, **kwargs) if handler else original(*args, **kwargs)
        if counts and also_after:  # `Path.write_text` has emptied the file, and has yet to write it
            thread.point()
        return result

    return call


def _flock(thread: SimThread, original: Any, fd: Any, operation: int, /) -> None:
    """Its holder may be another thread of the search, so it must not block for real."""
    thread.point()
    while True:
        try:
            original(fd, operation | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if operation & fcntl.LOCK_NB:
                raise
        thread.sleep(RETRY_MS)


def handlers(others: Mapping[Target, Handler]) -> dict[Target, Handler]:
    """They wrap those of `others` for the same functions."""
    targets = table((os, _BY_PATH, _flock), (io, "open", _flock))  # only its keys are used
    wrapped = {target: _with_points(others.get(target), target[1] == "open") for target in targets}
    return wrapped | table((fcntl, "flock", _flock))
