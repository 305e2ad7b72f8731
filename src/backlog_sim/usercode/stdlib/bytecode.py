"""What the bytecode says of the place at which a line begins: whether a loop turns there, and whether
what follows could touch anything that another thread can."""

import dis
from types import CodeType
from typing import NamedTuple

_PRIVATE = frozenset(
    [
        "NOP",
        "EXTENDED_ARG",
        "POP_TOP",
        "COPY",
        "SWAP",
        "LOAD_CONST",
        "LOAD_FAST",
        "LOAD_FAST_CHECK",
        "LOAD_FAST_LOAD_FAST",
        "STORE_FAST",
        "STORE_FAST_LOAD_FAST",
        "STORE_FAST_STORE_FAST",
        "DELETE_FAST",
        "IS_OP",
        "BUILD_LIST",
        "BUILD_TUPLE",
        "END_FOR",
        "LOAD_CLOSURE",
        "MAKE_FUNCTION",
        "SET_FUNCTION_ATTRIBUTE",
        "JUMP_FORWARD",
        "JUMP_BACKWARD",
        "JUMP_BACKWARD_NO_INTERRUPT",
        "POP_JUMP_IF_NONE",
        "POP_JUMP_IF_NOT_NONE",
        "POP_JUMP_FORWARD_IF_NONE",
        "POP_JUMP_FORWARD_IF_NOT_NONE",
    ]
)
"""They use only the frame's own variables. A return is not here: the caller goes on in mid-line."""


class Site(NamedTuple):
    private: bool
    """Nothing before the next line can be told from another thread, so a switch here adds no order."""
    loop: str
    """`while` or `for` if a round of such a loop begins on this line."""


class Sites(dict[int, Site]):
    """Of one code object, by offset."""

    def __init__(self, code: CodeType) -> None:
        self._code = code
        listed = list(dis.get_instructions(code))
        self._at = {each.offset: each for each in listed}
        self._after = dict(zip(self._at, listed[1:], strict=False))
        self._loops: dict[int | None, str] = {}
        for jump in listed:
            if "BACKWARD" in jump.opname:
                target = self._at[jump.argval]
                while target.opname == "EXTENDED_ARG":
                    target = self._after[target.offset]
                if target.opname != "SEND":
                    self._loops[_line(target)] = (
                        "for" if target.opname in ("FOR_ITER", "GET_ANEXT") else "while"
                    )

    def __missing__(self, offset: int) -> Site:
        first = self._at[offset]
        if first.opname == "JUMP_BACKWARD" and _line(self._at[first.argval]) == _line(first):
            site = Site(False, self._loops.get(_line(first), ""))
        else:
            loop = self._loops.get(_line(first), "")
            site = Site(loop != "while" and self._is_private(first), loop)
        self[offset] = site
        return site

    def _is_private(self, first: dis.Instruction) -> bool:
        todo, seen = [first], {first.offset}
        for each in todo:
            if _line(each) not in (_line(first), None):
                continue
            if each.opname not in _PRIVATE:
                return False
            following = [] if each.opname.startswith("JUMP") else [self._after[each.offset]]
            following += [self._at[each.argval]] if "JUMP" in each.opname else []
            todo += [other for other in following if other.offset not in seen]
            seen.update([other.offset for other in following])
        return True


def _line(instruction: dis.Instruction) -> int | None:
    return instruction.positions.lineno if instruction.positions else None
