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


_Builtin = ctypes.c_void_p * 5
"""`PyCFunctionObject`, after its header."""
_METHOD, _SELF, _MODULE, _WEAKREFS, _VECTORCALL = range(5)
_CALL = ctypes.cast(ctypes.pythonapi.PyObject_Call, ctypes.c_void_p)
_incref, _decref, _type_modified = [
    ctypes.PYFUNCTYPE(None, ctypes.py_object)((name, ctypes.pythonapi))
    for name in ("Py_IncRef", "Py_DecRef", "PyType_Modified")
]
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
        if fields[_SELF] != id(function.__self__):
            raise RuntimeError("backlog-sim does not know this interpreter's layout of built-in functions")
        _originals[id(function)] = _new_builtin(fields[_METHOD], fields[_SELF], fields[_MODULE]), function
    return _originals[id(function)][0]


def _fields_of(function: object) -> Any:
    return _Builtin.from_address(id(function) + object.__basicsize__)


thread_id: Callable[[], int] = real(_thread.get_ident)
intercepted: dict[int, tuple[Mapping[Target, Handler], Any]] = {}
"""The handlers and the context of each thread that has asked, by its real id."""


def thread_context() -> Any:
    """What the calling thread gave to `intercept`, or None. With `stdlib` that is its `SimThread`."""
    return intercepted.get(thread_id(), (None, None))[1]


class Redirect:
    """Makes every reference to one built-in function, or to one bound method, call something else."""

    def __init__(self, function: Any, replacement: Callable[..., Any]) -> None:
        fields = self._fields = _fields_of(function)
        old = _MethodDef.from_address(fields[_METHOD])
        self._method = _MethodDef(old.name, _CALL, _TUPLE_AND_DICT, old.doc)
        self._before = fields[_METHOD], fields[_SELF], fields[_VECTORCALL]
        self._function, self._replacement = function, replacement
        # Its hash changes, and `os` keeps its functions in sets to say what each supports.
        self._sets = [each for each in _SUPPORTS if function in each]

    def apply(self) -> Callable[[], None]:
        """Returns what undoes it."""
        _incref(self._replacement)  # the collector counts the pointer to it
        self._write((ctypes.addressof(self._method), id(self._replacement), None))
        return self._undo

    def _undo(self) -> None:
        self._write(self._before)
        _decref(self._replacement)

    def _write(self, values: tuple[int, int, int | None]) -> None:
        fields = self._fields
        for each in self._sets:
            each.discard(self._function)
        # On one line and with no call, since another thread may call it at any moment.
        fields[_METHOD], fields[_SELF], fields[_VECTORCALL] = values
        for each in self._sets:
            each.add(self._function)


def guard_for_good(function: Any, check: Callable[..., None]) -> None:
    """From now on `check` sees the arguments of each real call first. It must not be patched just now."""
    original = real(function)

    def guarded(*args: Any) -> Any:
        check(*args)
        return original(*args)

    guarded.__name__ = original.__name__
    _originals[id(function)] = guarded, function
    _redirects.clear()
    _incref(Redirect(function, guarded).apply())  # it is called until exit


def _assign(owner: Any, name: str, value: object) -> None:
    """As `setattr`, or `delattr` for None, also on a built-in type."""
    before = owner.__flags__ if isinstance(owner, type) else 0
    if before & _SHARED_TYPE and value is not None:
        gc.get_referents(vars(owner))[0][name] = value  # `setattr` would write to another dict
        _type_modified(owner)
    elif before & _IMMUTABLE_TYPE:
        flags = ctypes.c_ulong.from_address(id(owner) + object.__basicsize__ + 19 * _POINTER)
        if flags.value != before:
            raise RuntimeError("backlog-sim does not know this interpreter's layout of types")
        try:
            flags.value &= ~_IMMUTABLE_TYPE
            delattr(owner, name) if value is None else setattr(owner, name, value)
        finally:
            flags.value |= _IMMUTABLE_TYPE
    else:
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
"""The built-in functions that `table` has looked up."""
_redirects: dict[Target, Redirect] = {}
"""One for each of `_builtins`, made once and applied in each search."""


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
    if target in _redirects:
        return _redirects[target].apply()
    owner, name = target
    found = _builtins.get(target) or getattr(owner, name)
    in_place = isinstance(found, types.BuiltinFunctionType) and not isinstance(owner, type)
    before = vars(owner).get(name)
    of_class = isinstance(before, types.ClassMethodDescriptorType)
    original: Any = real(found) if in_place else before if of_class else found

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        entry = intercepted.get(thread_id())
        if entry is None or (handler := entry[0].get(target)) is None:
            return original(*args, **kwargs)
        if kwargs or len(args) > 1:
            return handler(entry[1], original, *args, **kwargs)
        # Most calls are of these two forms, which Python makes three times as fast.
        return handler(entry[1], original, args[0]) if args else handler(entry[1], original)

    if in_place:
        redirect = Redirect(found, dispatch)
        if target in _builtins:
            _redirects[target] = redirect
        return redirect.apply()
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
        taken: list[Target] = []
        stack.callback(_release, taken)
        with _installing:
            for target in handlers:
                users, undo = _installed.get(target) or (0, _patch(target))
                _installed[target] = users + 1, undo
                taken.append(target)
        yield


def _release(targets: list[Target]) -> None:
    try:
        with _installing:
            while targets:
                users, undo = _installed.pop(target := targets.pop())
                if users > 1:
                    _installed[target] = users - 1, undo
                else:
                    undo()
    finally:
        if targets:  # Ctrl-C has struck
            _release(targets)


def intercept(handlers: Mapping[Target, Handler], context: object) -> Callable[[], object]:
    """For the calling thread. Returns what ends that."""
    before = intercepted.get(thread := thread_id())
    intercepted[thread] = handlers, context
    return lambda: intercepted.pop(thread, None) if before is None else intercepted.update({thread: before})
