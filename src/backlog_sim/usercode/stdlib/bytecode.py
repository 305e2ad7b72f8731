"""What the bytecode says of a *site*, where a line begins or goes on after a call: whether a loop turns
there, and whether what follows could touch anything that another thread can."""

import dis
from types import CodeType

from backlog_sim.engine.tasks import LIKELY, POSSIBLE, UNLIKELY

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
_NEUTRAL = (
    *("POP_", "JUMP", "LOAD_FAST", "STORE_FAST", "LOAD_CONST", "BUILD_", "UNPACK_", "UNARY_", "END_", "NOP"),
    *("COMPARE_OP", "IS_OP", "TO_BOOL", "SWAP", "COPY", "EXTENDED_ARG", "LIST_APPEND", "RETURN", "YIELD"),
    *("GET_AWAITABLE", "SEND", "RESUME", "FORMAT_", "CONVERT_VALUE", "CALL_INTRINSIC"),
)
"""They only pass on what a call has just returned."""
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX", "BEFORE_WITH")
_NAMED = ("_ATTR", "_METHOD", "_GLOBAL", "_DEREF")
_OPERATIONS = ("_SUBSCR", "_SLICE", "CONTAINS_OP")


class Site:
    __slots__ = (
        "loop",
        "names",
        "operates",
        "private",
        "splits",
        "stored",
        "threads",
        "version",
        "weight",
        "within",
    )

    def __init__(self, instructions: list[dis.Instruction], loop: str, splits: bool) -> None:
        self.splits = splits
        """A point in mid-line may follow."""
        self.loop = loop
        """`while` or `for` if a round of such a loop begins here."""
        self.private = loop != "while" and all(each.opname in _PRIVATE for each in instructions)
        """Nothing before the next line can be told from another thread, so a switch here adds no order."""
        named = [each for each in instructions if each.opname.endswith(_NAMED)]
        self.names = [each.argval for each in named]
        self.stored = [each.argval for each in named if each.opname.startswith(("STORE", "DELETE"))]
        self.operates = any(each.opname.endswith(_OPERATIONS) for each in instructions)
        self.threads = self.version = 0
        self.weight = POSSIBLE
        self.within = object()
        """Stands for the scheduling points in what it calls."""


class Sharing:
    """Guesses from names alone which lines race, to try those first. It learns as the search goes on."""

    def __init__(self) -> None:
        self.version = 1
        self._threads: dict[str, int] = {}
        self._stored: set[str] = set()

    def weigh(self, site: Site, thread: int) -> None:
        """Call it if the site is new to this thread, or its version is old."""
        if not site.threads & thread:
            site.threads |= thread
            self._stored.update(site.stored)
            self._threads.update({name: self._threads.get(name, 0) | thread for name in site.names})
            self.version += 1
        shared = [name for name in site.names if self._threads[name].bit_count() > 1]
        site.weight = POSSIBLE if shared or site.operates else UNLIKELY
        site.weight = site.weight if self._stored.isdisjoint(shared) else LIKELY
        site.version = self.version


class Sites(dict[int, Site]):
    """Of one code object, by offset."""

    def __init__(self, code: CodeType) -> None:
        self._code = code
        listed = list(dis.get_instructions(code))
        self._at = {each.offset: each for each in listed}
        self._after = dict(zip(self._at, listed[1:], strict=False))
        self._loops: dict[int, str] = {}
        for jump in listed:
            if "BACKWARD" in jump.opname:
                target = self._at[jump.argval]
                while target.opname == "EXTENDED_ARG":
                    target = self._after[target.offset]
                if target.opname != "SEND":
                    # A loop on one line is heard of at its jump.
                    heads = [jump.argval, target.offset, *[jump.offset] * (_line(jump) == _line(target))]
                    kind = "for" if target.opname in ("FOR_ITER", "GET_ANEXT") else "while"
                    self._loops.update(dict.fromkeys(heads, kind))

        after_calls = [self._after[each.offset].offset for each in listed if each.opname in _CALLS]
        after_calls += [each.argval for each in listed if each.opname == "SEND"]
        self.splits = frozenset([offset for offset in after_calls if self._acts_in_mid_line(offset)])
        """Python may switch threads after any call. It shows where the rest of the line acts on the result,
        as in `counts[key] = counts.get(key, 0) + 1`."""
        self._after_returns: dict[int, bool] = {}

    def splits_on_return(self, offset: int) -> bool:
        """Whether the line goes on to act once a property or an operator, called from here, returns."""
        if offset not in self._after_returns:
            caller = self._at[max(each for each in self._at if each <= offset)]
            implicit = caller.opname not in (*_CALLS, "PRECALL", "SEND") and caller.offset in self._after
            self._after_returns[offset] = implicit and self._acts_in_mid_line(
                self._after[caller.offset].offset
            )
        return self._after_returns[offset]

    def _acts_in_mid_line(self, offset: int) -> bool:
        """A path that only raises, as in `assert`, does not count."""
        line = _line(self._at[max(each for each in self._at if each < offset)])
        todo, seen = [(self._at[offset], False)], set()
        while todo:
            each, acted = todo.pop()
            name = each.opname
            if _line(each) not in (line, None) or "BACKWARD" in name or name.startswith("RETURN"):
                if acted:
                    return True
            elif "RAISE" not in name and (each.offset, acted) not in seen:
                seen.add((each.offset, acted))
                acted = acted or not name.startswith(_NEUTRAL)
                todo += [(self._at[each.argval], acted)] if each.opcode in dis.hasjrel else []
                todo += [(self._after[each.offset], acted)] if name != "JUMP_FORWARD" else []
        return False

    def __missing__(self, offset: int) -> Site:
        first = self._at[offset]
        reached, seen = [first], {offset}
        for each in reached:  # all that can run before another line begins
            goes_on = not each.opname.startswith(("JUMP", "RETURN", "RAISE", "RERAISE"))
            following = [self._after[each.offset]] if goes_on and each.offset in self._after else []
            following += [self._at[each.argval]] if each.opcode in dis.hasjrel else []
            new = [
                other
                for other in following
                if other.offset not in seen and _line(other) in (_line(first), None)
            ]
            seen.update([other.offset for other in new])
            reached += new
        site = self[offset] = Site(reached, self._loops.get(offset, ""), not self.splits.isdisjoint(seen))
        return site


def _line(instruction: dis.Instruction) -> int | None:
    return instruction.positions.lineno if instruction.positions else None
