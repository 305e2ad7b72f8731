"""Tells users' own frames from ours and the standard library's."""

import gc
import inspect
import os.path
import sys
import traceback
from collections.abc import Collection, Mapping
from functools import cache
from types import FrameType, TracebackType

from backlog_sim.usercode.patching import real, thread_id

ACTOR_BASE = "backlog_sim.engine.threads"
"""With `stdlib`, an actor's stack begins in this module. The frames outside it started the search."""
DEBUGGERS = ("pydevd*", "_pydev*", "debugpy")
_STDLIB = os.path.dirname(os.__file__) + os.sep
_INSTALLED = ("site-packages", "dist-packages")
_RUNNERS = frozenset(["backlog_sim", "_pytest", "pytest", "pluggy", "xdist", "execnet"])
_NOT_THEIRS = _RUNNERS | {"backlog", "freezegun"}
_EXCUSED = (*DEBUGGERS, "bdb", "pdb", "importlib", "_frozen_importlib*")
_BETWEEN = (
    "backlog_sim.usercode.escapes",
    "backlog_sim.usercode.patching",
    "threading",
    "queue",
    "concurrent",
)
_current_frames = real(sys._current_frames)
_files: dict[str, str] = {}
"""The short name of each file seen, which is empty if the file is not theirs."""


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def package_of(frame: FrameType) -> str:
    return module_of(frame).partition(".")[0]


@cache
def is_within(module: str, packages: tuple[str, ...]) -> bool:
    """`logging` takes in `logging.handlers`, and not a user's `logging_setup`. `logging*` would take both."""
    return f"{module}.".startswith(tuple([each[:-1] if each[-1] == "*" else f"{each}." for each in packages]))


def is_installed(path: str) -> bool:
    return any(part in path for part in _INSTALLED)


def is_standard(variables: Mapping[str, object]) -> bool:
    """Whether the module with these globals is the standard library's. A user's may have the same name."""
    if (path := variables.get("__file__")) is None:
        return str(variables.get("__name__")).partition(".")[0] in sys.stdlib_module_names
    return str(path).startswith(_STDLIB) and not is_installed(str(path))


def _is_theirs(frame: FrameType) -> bool:
    return package_of(frame) not in _NOT_THEIRS and not is_standard(frame.f_globals)


def source_of(frame: FrameType | None) -> str:
    """`file.py:12` for the innermost frame of their own, if there is one."""
    while frame is not None:
        path = frame.f_code.co_filename
        if (name := _files.get(path)) is None:
            name = _files[path] = os.path.basename(path) if _is_theirs(frame) else ""
        if name:
            return f"{name}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


def direct_source(frame: FrameType | None) -> str:
    """As `source_of`, if only our code and the standard library's thread tools lie between."""
    while frame is not None and is_within(module_of(frame), _BETWEEN):
        frame = frame.f_back
    return "" if frame is None or not _is_theirs(frame) or is_excused(frame) else source_of(frame)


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
        if _is_theirs(frame)
    ]
    return places[-1] if places else ""


def their_part(trace: TracebackType | None) -> TracebackType | None:
    """Without the frames by which we came to their code."""
    while trace is not None and trace.tb_next is not None and package_of(trace.tb_frame) == "backlog_sim":
        trace = trace.tb_next
    return trace


def stack_of(frame: FrameType | None) -> str:
    """As text. Of the standard library it has only the innermost frame, unless there is no other code."""
    frames = [each for each in _actor_stack(frame) if package_of(each) not in _RUNNERS]
    if others := [each for each in frames if not is_standard(each.f_globals)]:
        frames = list(dict.fromkeys([*others, frames[-1]]))
    return "".join(traceback.StackSummary.extract((each, each.f_lineno) for each in frames).format()).rstrip()


def is_excused(frame: FrameType | None, also: tuple[str, ...] = ("logging",)) -> bool:
    """Whether a debugger, an import or `also` is at work there, which is no part of what is tested."""
    return any(is_within(module_of(each), _EXCUSED + also) for each in _actor_stack(frame))


def _actor_stack(frame: FrameType | None) -> list[FrameType]:
    """The outermost frame first."""
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    frames.reverse()
    return frames[next((at for at, each in enumerate(frames) if module_of(each) == ACTOR_BASE), 0) :]
