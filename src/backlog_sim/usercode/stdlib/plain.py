"""Reads the user's objects where that is sure to run no code, whether theirs, a library's or a finalizer."""

from abc import ABCMeta
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from backlog_sim.usercode.stdlib.variables import MISSING

SCALARS = frozenset([int, bool, float, str, type(None)])
"""Their operators touch nothing else, and nothing comes of dropping one."""
MOST_KEYS = 64


class OpaqueError(Exception):
    """It cannot be told what this would do."""


def attribute(owner: object, name: str) -> object:
    if type(owner) is ModuleType and _of_class(ModuleType, name) is MISSING:
        return owner.__dict__.get(name, MISSING)
    value = _of_instance(owner, name)
    if type(value) is MethodType:  # it may be a new object each time
        raise OpaqueError
    return value


def method(owner: object, name: str) -> object:
    """Its function, or `MISSING` if the attribute is no method of the owner."""
    value = MISSING if type(owner) is ModuleType else _of_instance(owner, name)
    return value.__func__ if type(value) is MethodType and value.__self__ is owner else MISSING


def is_settable(owner: object, name: str) -> bool:
    """Whether to set the attribute does only that."""
    kind = type(owner)
    if _of_class(kind, "__setattr__") is not object.__setattr__:
        return False
    found = _of_class(kind, name)
    if type(found) is MemberDescriptorType:
        return "__slots__" in vars(found.__objclass__)
    return bool(kind.__dictoffset__) and not _is_descriptor(found)


def is_own(owner: object, name: str) -> bool:
    """Whether the object is sure to have it itself. To look into its dict would make one."""
    return _of_class(type(owner), name) is MISSING and _of_instance(owner, name) is not MISSING


def item(container: Any, key: Any) -> object:
    if type(container) in (list, tuple) and type(key) is int and -len(container) <= key < len(container):
        return container[key]
    # A key of another type might be asked whether it is equal.
    if type(container) is dict and len(container) <= MOST_KEYS and SCALARS.issuperset(map(type, container)):
        return container.get(key, MISSING)
    raise OpaqueError


def length(container: Any, _: object = None) -> int:
    if type(container) not in (list, tuple, dict):
        raise OpaqueError
    return len(container)


def _of_instance(owner: object, name: str) -> Any:
    found = _of_class(type(owner), name)
    if type(owner).__getattribute__ is not object.__getattribute__:
        raise OpaqueError
    if type(found) not in (FunctionType, MemberDescriptorType) and _is_descriptor(found):
        raise OpaqueError
    try:
        return object.__getattribute__(owner, name)
    except AttributeError:
        return MISSING


def _of_class(kind: type, name: str) -> Any:
    if type(kind) not in (type, ABCMeta):
        raise OpaqueError
    for base in kind.__mro__:
        if (found := base.__dict__.get(name, MISSING)) is not MISSING:
            return found
    return MISSING


def _is_descriptor(value: object) -> bool:
    if value is MISSING or type(value) in SCALARS:
        return False
    return any(_of_class(type(value), name) is not MISSING for name in ("__get__", "__set__", "__delete__"))
