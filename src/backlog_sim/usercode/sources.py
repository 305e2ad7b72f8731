"""Tells people's own frames from ours and the standard library's."""

import os.path
import sys
import traceback
from types import FrameType, TracebackType

_OURS = frozenset(["backlog_sim"])
_NOT_THEIRS = _OURS | sys.stdlib_module_names | {"backlog", "_pytest", "pluggy", "freezegun"}
_DEBUGGERS = ("bdb", "pdb", "pydevd", "_pydev", "debugpy")
_files: dict[str, str] = {}
"""The short name of each file seen, which is empty if the file is not theirs."""


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def source_of(frame: FrameType | None) -> str:
    """`file.py:12` for the innermost frame of their own, if there is one."""
    while frame is not None:
        path = frame.f_code.co_filename
        if (name := _files.get(path)) is None:
            name = _files[path] = "" if package_of(frame) in _NOT_THEIRS else os.path.basename(path)
        if name:
            return f"{name}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


def raised_at(error: BaseException) -> str:
    places = [
        f"{os.path.basename(frame.f_code.co_filename)}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if package_of(frame) not in _NOT_THEIRS
    ]
    return places[-1] if places else ""


def their_part(trace: TracebackType | None) -> TracebackType | None:
    """Without the frames by which we came to their code."""
    while trace is not None and trace.tb_next is not None and package_of(trace.tb_frame) in _OURS:
        trace = trace.tb_next
    return trace


def stack_of(frame: FrameType | None) -> str:
    frames = [entry for entry in traceback.walk_stack(frame) if package_of(entry[0]) not in _OURS]
    return "".join(traceback.StackSummary.extract(reversed(frames)).format()).rstrip()


def packages_under(frame: FrameType | None) -> set[str]:
    return {package_of(caller) for caller, _ in traceback.walk_stack(frame)} if frame else set()


def in_debugger(frame: FrameType | None) -> bool:
    return any(package.startswith(_DEBUGGERS) for package in packages_under(frame))
