"""Reads the variables of a running frame without keeping their values alive."""

import ctypes
import sys
from inspect import CO_OPTIMIZED
from types import FrameType
from typing import Any

MISSING: Any = object()


def write_back_locals(frame: FrameType) -> None:
    """Before 3.13, Python writes its copy of `f_locals` back when a trace function returns, over whatever
    other threads have put into shared cells meanwhile. After this call it does not."""
    ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)


def variables_of(frame: FrameType) -> dict[str, Any]:
    """Before 3.13, `f_locals` leaves a copy in the frame, and `del pool` would then not end the pool."""
    copy, code = frame.f_locals, frame.f_code
    variables = dict(copy)
    if sys.version_info < (3, 13) and code.co_flags & CO_OPTIMIZED:
        write_back_locals(frame)
        if sys.getrefcount(copy) <= 3:  # or else their code holds it, from `locals()`
            for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
                copy.pop(name, None)
    return variables


if sys.version_info >= (3, 12):
    _get_variable = ctypes.PYFUNCTYPE(*[ctypes.py_object] * 3)(("PyFrame_GetVar", ctypes.pythonapi))

    def variable_of(frame: FrameType, name: str) -> Any:
        try:
            return _get_variable(frame, name)
        except NameError:
            return MISSING

else:

    def variable_of(frame: FrameType, name: str) -> Any:
        return variables_of(frame).get(name, MISSING)


def name_of(value: object, frame: FrameType) -> str:
    """As the code of the frame could spell it, such as `self.lock`. Empty if it cannot."""
    names = frame.f_code.co_names
    variables = {name: frame.f_globals[name] for name in names if name in frame.f_globals} | variables_of(
        frame
    )
    found = [name for name, each in variables.items() if each is value]
    for name, each in variables.items():
        attributes = object.__getattribute__(each, "__dict__") if type(each).__dictoffset__ else {}
        found += [f"{name}.{key}" for key in names if attributes.get(key) is value]
    return found[0] if found else ""
