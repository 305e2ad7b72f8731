"""A scheduling point after a primitive or a return, where the user's line has more to do.

Most primitives need none, since the next line is one. But in `results.append(queue.get())` or
`self.job = pool.submit(work)`, another thread can come in between the call and the rest of the line.
"""

import dis
import sys
from bisect import bisect_right
from functools import lru_cache
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FrameType
from typing import Any, Literal

from backlog_sim.engine.tasks import POSSIBLE
from backlog_sim.usercode.patching import Handler
from backlog_sim.usercode.stdlib.simthread import SimThread

_RESUMED = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
Rest = Literal["acts", "returns", "ends"]
_PRIVATE = (
    *("POP_", "JUMP", "LOAD_FAST", "STORE_FAST", "LOAD_CONST", "BUILD_", "UNPACK_", "UNARY_", "END_", "NOP"),
    *("COMPARE_OP", "IS_OP", "TO_BOOL", "SWAP", "COPY", "EXTENDED_ARG", "LIST_APPEND", "RETURN", "YIELD"),
)
"""Instructions that no other thread could notice."""


def point_if_line_goes_on(thread: SimThread) -> None:
    if line_goes_on(thread):
        thread.point(POSSIBLE)


def with_point_after(handler: Handler) -> Handler:
    def call(thread: SimThread, /, *args: Any, **kwargs: Any) -> Any:
        result = handler(thread, *args, **kwargs)
        point_if_line_goes_on(thread)
        return result

    return call


def returning(thread: SimThread, frame: FrameType) -> None:
    """As in `self.count = self.next_count()`, whose read and write are on two lines with none between."""
    caller = frame.f_back
    if caller is None or frame.f_code.co_flags & _RESUMED or not thread.execution.places.is_theirs(caller):
        return
    if _rest_of_line(caller.f_code, caller.f_lasti) == "acts":
        thread.point(POSSIBLE)


def line_goes_on(thread: SimThread) -> bool:
    if thread.muted or not thread.execution.concurrent:
        return False
    for frame in thread.execution.places.frames(sys._getframe(2)):
        if (rest := _rest_of_line(frame.f_code, frame.f_lasti)) != "returns":
            return rest == "acts"
    return False


@lru_cache(4096)
def _rest_of_line(code: CodeType, offset: int) -> Rest:
    """What may follow the call at this offset. A path that only raises, as in `assert`, does not count."""
    instructions = list(dis.get_instructions(code))
    offsets = [each.offset for each in instructions]
    call = bisect_right(offsets, offset) - 1
    call += instructions[call].opname == "PRECALL"  # on 3.11 it may make the call itself
    line = _line_of(instructions[call])
    rest: Rest = "ends"
    todo, seen = [(call + 1, False)], set()
    while todo:
        index, acted = todo.pop()
        if index == len(instructions) or (index, acted) in seen:
            continue
        seen.add((index, acted))
        name = (instruction := instructions[index]).opname
        leaves = _line_of(instruction) not in (line, None) or "BACKWARD" in name
        if leaves or name.startswith(("RETURN", "YIELD")):
            if acted:
                return "acts"
            rest = rest if leaves else "returns"
        elif "RAISE" not in name:
            acted = acted or not name.startswith(_PRIVATE)
            if "JUMP" in name:
                todo.append((offsets.index(instruction.argval), acted))
            if name != "JUMP_FORWARD":
                todo.append((index + 1, acted))
    return rest


def _line_of(instruction: dis.Instruction) -> int | None:
    return None if instruction.positions is None else instruction.positions.lineno
