"""Which code has scheduling points between its lines, and where in that code a thread is."""

import os
import sys
from collections.abc import Iterator, Mapping
from types import FrameType

from backlog_sim.usercode.sources import ACTOR_BASE, DEBUGGERS, is_installed, is_standard, is_within

_HANDLING = frozenset(
    [f"{__package__}.lines", f"{__package__}.locks", f"{__package__}.queues", "backlog_sim.usercode.patching"]
)
"""The modules that stand between a call on a lock or a queue and its handler."""
_STARTS = ("Thread.run", "Timer.run", "Thread._bootstrap_inner", "_worker", "Scheduler._live")
"""Where a thread begins, which is no call into a library."""
_RUNNERS = ("_pytest", "pytest", "pluggy", "coverage", "pytest_cov", "pytest_asyncio", "freezegun")
"""They have no points between their lines, unless the option `lines` asks for them."""
TOOLS = (*_RUNNERS, "pytest_*")
"""Their locks and files are none of the user's."""
TRACERS = ("coverage", *DEBUGGERS)
_UNTRACED = (*TRACERS, "namedtuple_*")


class Places(dict[object, bool]):
    """By the name of a module: whether it has scheduling points between its lines.

    By default the user's code and installed packages do. Both are called "theirs" here.
    """

    def __init__(self, asked: Mapping[str, bool]) -> None:
        self.asked = {**dict.fromkeys(_RUNNERS, False), **asked, "backlog_sim": False}
        """By package or module."""

    def is_theirs(self, frame: FrameType) -> bool:
        theirs = self.get(frame.f_globals.get("__name__"))
        return self.has_lines(frame.f_globals) if theirs is None else theirs

    def has_lines(self, variables: Mapping[str, object]) -> bool:
        """For the module with these globals."""
        name = variables.get("__name__")
        if name not in self:
            module = str(name)
            names = [module.rsplit(".", cut)[0] for cut in range(module.count(".") + 1)]
            plain = not (is_standard(variables) or is_within(module, _UNTRACED))
            self[name] = next((self.asked[name] for name in names if name in self.asked), plain)
        return self[name]

    def frames(self, frame: FrameType | None) -> Iterator[FrameType]:
        """The user's frames in the stack of an actor, the innermost first."""
        while frame is not None and (name := frame.f_globals.get("__name__")) != ACTOR_BASE:
            if self[name] if name in self else self.has_lines(frame.f_globals):
                yield frame
            frame = frame.f_back

    def source(self, frame: FrameType | None) -> str:
        """`file.py:12`, and where the user's own code called it if that is in an installed package."""
        frames = list(self.frames(frame))
        own = next((each for each in frames if not is_installed(each.f_code.co_filename)), None)
        if not frames:
            return ""
        return short(frames[0]) if own in (None, frames[0]) else f"{short(frames[0])} (from {short(own)})"

    def entry(self, frame: FrameType | None) -> FrameType | None:
        """The outermost frame of the library call that the user's code is in, such as `Queue.get`."""
        found = None
        while frame is not None and not self.is_theirs(frame):
            if frame.f_code.co_qualname in _STARTS:
                break
            if not str(frame.f_globals.get("__name__")).startswith("backlog_sim"):
                found = frame
            frame = frame.f_back
        return found


def caller_frame() -> FrameType:
    """Of the code that called the function which is being handled."""
    frame = sys._getframe(3)
    while frame.f_globals.get("__name__") in _HANDLING and frame.f_back is not None:
        frame = frame.f_back
    return frame


def short(frame: FrameType | None) -> str:
    if frame is None:
        return ""
    folder, file = os.path.split(frame.f_code.co_filename)
    return f"{os.path.basename(folder) if file == '__init__.py' else file}:{frame.f_lineno}"
