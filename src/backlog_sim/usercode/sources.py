"""Tells users' own frames from ours and the standard library's."""

import gc
import inspect
import os.path
import sys
import traceback
from collections.abc import Collection
from types import FrameType, TracebackType

from backlog_sim.usercode.patching import real, thread_id

_OURS = frozenset(["backlog_sim"])
_RUNNERS = _OURS | {"_pytest", "pytest", "pluggy", "runpy", "xdist", "execnet"}
_NOT_THEIRS = _OURS | sys.stdlib_module_names | {"backlog", "_pytest", "pluggy", "freezegun"}
_DEBUGGERS = ("bdb", "pdb", "pydevd", "_pydev", "debugpy")
_BETWEEN = (
    "backlog_sim.usercode.escapes",
    "backlog_sim.usercode.patching",
    "threading",
    "queue",
    "concurrent.",
)
_current_frames = real(sys._current_frames)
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


def direct_source(frame: FrameType | None) -> str:
    """As `source_of`, if only our code and the standard library's thread tools lie between."""
    while frame is not None and str(frame.f_globals.get("__name__")).startswith(_BETWEEN):
        frame = frame.f_back
    return "" if frame is None or package_of(frame) in _NOT_THEIRS or is_excused(frame) else source_of(frame)


def used_by_other_thread(value: object, ours: Collection[int] = ()) -> bool:
    """Whether a thread other than the caller and `ours` has it in a variable, or in an attribute of one."""
    tops = _current_frames()
    del tops[thread_id()]  # a frame that holds itself would keep all its callers' variables alive
    for thread, top in tops.items():
        for frame, _ in () if thread in ours else traceback.walk_stack(top):
            variables = list(frame.f_locals.values()) if frame.f_code.co_flags & inspect.CO_OPTIMIZED else []
            near = gc.get_referents(*variables)
            near += gc.get_referents(*[each for each in near if type(each) is dict and len(each) < 100])
            if any(each is value for each in (*variables, *near)):
                return True
    return False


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
    frames = [entry for entry in traceback.walk_stack(frame) if package_of(entry[0]) not in _RUNNERS]
    return "".join(traceback.StackSummary.extract(reversed(frames)).format()).rstrip()


def is_excused(frame: FrameType | None, also: tuple[str, ...] = ("logging",)) -> bool:
    """Whether a debugger, an import or `also` is at work there, which is no part of what is tested."""
    callers = {package_of(caller) for caller, _ in traceback.walk_stack(frame)} if frame else set()
    return any(
        package.startswith((*_DEBUGGERS, "importlib", "_frozen_importlib", *also)) for package in callers
    )
