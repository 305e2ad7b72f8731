"""Finds the source of a module of which a guest runs a copy of its own, as it does its script."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES

from backlog_sim.usercode.stdlib.python import library

_STANDARD = os.path.dirname(os.__file__)


class OwnName(str):
    """The name of a copied module. Its odd hash keeps a look-up in `sys.modules` from finding the test's."""

    def __hash__(self) -> int:
        return 0


def find(name: str, path: Sequence[str]) -> str | None:
    """`path` is that of its package, if it has one. None unless it is Python that may be copied."""
    if name.partition(".")[0] in sys.stdlib_module_names:
        if name not in library.COPIED:
            return None
        path = [_STANDARD]
    for folder in path:
        stem = os.path.abspath(os.path.join(folder, name.rpartition(".")[2]))
        if os.path.isfile(package := os.path.join(stem, "__init__.py")):
            return package
        if any(os.path.isfile(stem + suffix) for suffix in EXTENSION_SUFFIXES):
            return None
        if os.path.isfile(f"{stem}.py"):
            return f"{stem}.py"
    return None


def exists(name: str, path: Sequence[str]) -> bool:
    """In any form, for a name that `find` did not find."""
    stems = [os.path.join(folder, name.rpartition(".")[2]) for folder in path]
    if any(os.path.exists(stem + end) for stem in stems for end in ("", ".py", *EXTENSION_SUFFIXES)):
        return True
    return "." not in name and library.is_installed(name)
