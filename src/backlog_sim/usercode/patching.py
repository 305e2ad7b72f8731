"""Intercepts the interpreter's own functions and methods for the threads that ask, and undoes that.

Setting `time.sleep = ours` would miss every `from time import sleep` that ran before, and no assignment at
all reaches the methods of a lock. So a built-in function is redirected inside its own object, and a built-in
type is made writable for a moment. Both depend on CPython's object layout, which is checked before use.
"""

import _thread
import ctypes
import gc
import os
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

Target = tuple[object, str]
"""A module or a class, and the name of a function in it."""
Handler = Callable[..., Any]
"""Takes the thread's context, the real function, and then the arguments of the call."""

_POINTER = ctypes.sizeof(ctypes.c_void_p)
_SUPPORTS = (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids)
_IMMUTABLE_TYPE = 1 << 8
_SHARED_TYPE = 1 << 1
"""One that all interpreters share, and that has a dict in each."""
_TUPLE_AND_DICT = 3
"""METH_VARARGS | METH_KEYWORDS: the C signature of `PyObject_Call`, with `self` as the callable."""


class _MethodDef(ctypes.Structure):
    _fields_ = (
        *(("name", ctypes.c_char_p), ("function", ctypes.c_void_p)),
        *(("flags", ctypes.c_int), ("doc", ctypes.c_void_p)),
    )


class _Builtin(ctypes.Structure):
    """`PyCFunctionObject`, after its header."""

    _fields_ = tuple(
        (name, ctypes.c_void_p) for name in ("method", "self", "module", "weakrefs", "vectorcall")
    )


_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)
_originals: dict[int, Any] = {}
"""By the id of each built-in function that is ever redirected: a copy that is not."""


def real(function: Any) -> Any:
    """The built-in function as it is without interception."""
    if not isinstance(function, types.BuiltinFunctionType):
        return function
    if id(function) not in _originals:
        fields = _fields_of(function)
        if fields.self != id(function.__self__):
            raise RuntimeError("backlog-sim does not know this interpreter's layout of built-in functions")
        _originals[id(function)] = _new_builtin(fields.method, fields.self, fields.module), function
    return _originals[id(function)][0]


def _fields_of(function: object) -> _Builtin:
    return _Builtin.from_address(id(function) + object.__basicsize__)


thread_id: Callable[[], int] = real(_thread.get_ident)
intercepted: dict[int, tuple[Mapping[Target, Handler], Any]] = {}
"""The handlers and the context of each thread that has asked, by its real id."""


class Redirect:
    """Makes every reference to one built-in function, or to one bound method, call something else."""

    def __init__(self, function: Any, replacement: Callable[..., Any]) -> None:
        fields = self._fields = _fields_of(function)
        old = _MethodDef.from_address(fields.method)
        call = ctypes.cast(ctypes.pythonapi.PyObject_Call, ctypes.c_void_p)
        self._method = _MethodDef(old.name, call, _TUPLE_AND_DICT, old.doc)
        self._before = fields.method, fields.self, fields.vectorcall
        self._kept = function, replacement
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(replacement))  # the collector counts the pointer to it
        self._write(ctypes.addressof(self._method), id(replacement), None)

    def undo(self) -> None:
        self._write(*self._before)
        ctypes.pythonapi.Py_DecRef(ctypes.py_object(self._kept[1]))

    def _write(self, method: int, self_: int, vectorcall: int | None) -> None:
        old, function = self._fields, self._kept[0]
        # Its hash changes, and `os` keeps its functions in sets to say what each supports.
        sets = [each for each in _SUPPORTS if function in each]
        for each in sets:
            each.remove(function)
        # In one assignment, since another thread may call it at any moment.
        ctypes.pointer(old)[0] = _Builtin(method, self_, old.module, old.weakrefs, vectorcall)
        for each in sets:
            each.add(function)


def guard_for_good(function: Any, check: Callable[..., None]) -> None:
    """From now on `check` sees the arguments of each real call first. It must not be patched just now."""
    original = real(function)

    def guarded(*args: Any) -> Any:
        check(*args)
        return original(*args)

    guarded.__name__ = original.__name__
    _originals[id(function)] = guarded, function
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(Redirect(function, guarded)))  # it is called until exit


def _assign(owner: Any, name: str, value: object) -> None:
    """As `setattr`, or `delattr` for None, also on a built-in type."""
    if isinstance(owner, type) and owner.__flags__ & _SHARED_TYPE and value is not None:
        gc.get_referents(vars(owner))[0][name] = value  # `setattr` would write to another dict
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
        return
    with ExitStack() as stack:
        if isinstance(owner, type) and (before := owner.__flags__) & _IMMUTABLE_TYPE:
            flags = ctypes.c_ulong.from_address(id(owner) + object.__basicsize__ + 19 * _POINTER)
            if flags.value != before:
                raise RuntimeError("backlog-sim does not know this interpreter's layout of types")
            flags.value &= ~_IMMUTABLE_TYPE
            stack.callback(lambda: setattr(flags, "value", flags.value | _IMMUTABLE_TYPE))
        delattr(owner, name) if value is None else setattr(owner, name, value)


@contextmanager
def assigned(owner: type, name: str, value: object) -> Iterator[None]:
    """For every thread, unlike a handler."""
    before = vars(owner).get(name)
    _assign(owner, name, value)
    try:
        yield
    finally:
        _assign(owner, name, before)


_builtins: dict[Target, Any] = {}


def table(*groups: tuple[object, str, Handler]) -> dict[Target, Handler]:
    """Each group is an owner, names with spaces between, and their handler. Missing names are left out.

    A built-in function is looked up now, so that a mock which later takes its name is left alone.
    """
    handlers = {
        (o, name): handler for o, names, handler in groups for name in names.split() if hasattr(o, name)
    }
    for owner, name in handlers:
        if isinstance(found := getattr(owner, name), types.BuiltinFunctionType) and not isinstance(
            owner, type
        ):
            _builtins.setdefault((owner, name), found)
    return handlers


def _patch(target: Target) -> Callable[[], None]:
    """Returns what undoes it."""
    owner, name = target
    found = _builtins.get(target) or getattr(owner, name)
    in_place = isinstance(found, types.BuiltinFunctionType) and not isinstance(owner, type)
    before = vars(owner).get(name)
    of_class = isinstance(before, types.ClassMethodDescriptorType)
    original: Any = real(found) if in_place else before if of_class else found

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        entry = intercepted.get(thread_id()) if intercepted else None
        if entry is None or (handler := entry[0].get(target)) is None:
            return original(*args, **kwargs)
        return handler(entry[1], original, *args, **kwargs)

    if in_place:
        return Redirect(found, dispatch).undo
    dispatch.__name__, dispatch.__doc__ = name, found.__doc__
    _assign(owner, name, classmethod(dispatch) if of_class else dispatch)
    return lambda: _assign(owner, name, before)


_installed: dict[Target, tuple[int, Callable[[], None]]] = {}
_installing = _thread.RLock()


@contextmanager
def patched(handlers: Mapping[Target, Handler]) -> Iterator[None]:
    """Threads in `intercepted` get their handlers, and all others the real thing. It may be nested."""
    with ExitStack() as stack:
        stack.callback(intercept({}, None))  # in case an interrupt strikes before an inner one is ended
        for target in handlers:
            with _installing:
                users, undo = _installed.get(target) or (0, _patch(target))
                _installed[target] = users + 1, undo
                stack.callback(_release, target)
        yield


def _release(target: Target) -> None:
    with _installing:
        users, undo = _installed.pop(target)
        if users > 1:
            _installed[target] = users - 1, undo
        else:
            undo()


def intercept(handlers: Mapping[Target, Handler], context: object) -> Callable[[], object]:
    """For the calling thread. Returns what ends that."""
    thread, before = thread_id(), intercepted.get(thread_id())
    intercepted[thread] = handlers, context
    return lambda: intercepted.pop(thread, None) if before is None else intercepted.update({thread: before})
