"""A guest's `import`. It gets views of the modules that it shares with the test, and copies of the others."""

import importlib
import importlib.util
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from backlog_sim.simos.real import read_file
from backlog_sim.usercode.stdlib.python import library, modules
from backlog_sim.usercode.stdlib.python.source import compiled


class Importer:
    def __init__(
        self, path: list[str], view: Callable[[str], ModuleType], refuse: Callable[[str], NoReturn]
    ) -> None:
        self.loaded: dict[str, Any] = {}
        """Its `sys.modules`."""
        self.builtins: dict[str, object] = {}
        self._path, self._view, self._refuse = path, view, refuse

    def __call__(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if fromlist == []:  # how C code imports, as `time.strptime` does. The guest never gets the module
            importlib.import_module(name)
            return ModuleType(name)
        if level:
            if not (package := (globals or {}).get("__package__")):
                raise ImportError("attempted relative import with no known parent package")
            name = importlib.util.resolve_name("." * level + name, package)
        module = self._module(name)
        if not fromlist:
            return self._module(name.partition(".")[0])
        if (path := vars(module).get("__path__")) is not None:
            for each in vars(module).get("__all__", ()) if "*" in fromlist else fromlist:
                if each not in vars(module) and modules.exists(f"{name}.{each}", path):
                    self._module(f"{name}.{each}")
        return module

    def main_file(self, name: str) -> tuple[str, str]:
        """What `-m` runs, and its package."""
        file = self._file(name)
        if os.path.basename(file) == "__init__.py":
            return self._file(f"{name}.__main__"), name
        return file, name.rpartition(".")[0]

    def _module(self, name: str) -> Any:
        if name not in self.loaded:
            if library.has_module(name):
                self.loaded[name] = self._view(library.ALIASES.get(name, name))
            else:
                file = self._file(name)
                if name not in self.loaded:  # its package may have imported it
                    self._load(name, file)
        if self.loaded[name] is None:
            raise ModuleNotFoundError(f"import of {name} halted; None in sys.modules", name=name)
        return self.loaded[name]

    def _file(self, name: str) -> str:
        parent = name.rpartition(".")[0]
        if library.has_module(parent):
            self._refuse(f"`import {name}`")
        path = vars(self._module(parent)).get("__path__", ()) if parent else self._path
        if (file := modules.find(name, path)) is not None:
            return file
        if modules.exists(name, path):
            self._refuse(f"`import {name}`")
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    def _load(self, name: str, file: str) -> None:
        parent, _, last = name.rpartition(".")
        module = self.loaded[name] = ModuleType(modules.OwnName(name))
        vars(module).update(__file__=file, __package__=parent, __builtins__=self.builtins)
        if os.path.basename(file) == "__init__.py":
            vars(module).update(__package__=name, __path__=[os.path.dirname(file)])
        try:
            exec(compiled(read_file(file), file, 0), vars(module))
        except BaseException:
            self.loaded.pop(name, None)
            raise
        if parent:
            setattr(self.loaded[parent], last, self.loaded[name])
