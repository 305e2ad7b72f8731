"""The built-ins and modules that a guest sees. Each module is a view that holds back what is refused."""

import builtins
import copy
import enum
import errno
import importlib
import os
import random
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from backlog_sim.engine.tasks import Abort
from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.calls import Unsupported, never, os_error
from backlog_sim.simos.process import Process
from backlog_sim.usercode.patching import thread_context
from backlog_sim.usercode.stdlib.python import library, source
from backlog_sim.usercode.stdlib.python.command import ADVICE
from backlog_sim.usercode.stdlib.python.guest import SWAPPED, GuestThread, open_directory
from backlog_sim.usercode.stdlib.python.importing import Importer
from backlog_sim.usercode.stdlib.python.modules import OwnName

OPEN_MAX = 1024
_BUILTINS = dict(vars(builtins))
_OF_THE_REAL_PROCESS = ("/proc", "/dev/fd")
MAIN = OwnName("__main__")


class Views:
    def __init__(self, process: Process, path: list[str]) -> None:
        self.at_exit: list[partial[object]] = []
        self._process = process
        self.importer = Importer(path, self._view, self.refuse)
        self._views: dict[str, ModuleType] = {}
        self._own: dict[str, dict[str, object]] = {
            "os": {name: partial(self._on_path, name) for name in library.ON_PATHS.split()}
            | {"_exit": self.exit, "abort": partial(self.die, signal.SIGABRT)}
            | {"sysconf": _sysconf, "chdir": self._chdir}
            | {"register_at_fork": lambda **_: None},  # it cannot fork
            "sys": {"path": path, "modules": self.importer.loaded},
            "atexit": {"register": self._register, "unregister": self._unregister},
        }
        self.importer.builtins = self._builtins()

    def _builtins(self) -> dict[str, object]:
        return {
            **_BUILTINS,
            **{name: partial(self.refuse, f"`{name}`") for name in library.BUILTINS_REFUSED},
            "__import__": self.importer,
            "input": _input,
            "setattr": lambda target, name, value: setattr(self._changeable(target, name), name, value),
            "delattr": lambda target, name: delattr(self._changeable(target, name), name),
            source.TICK: lambda: self._thread().tick() or True,
            source.ROUND: lambda endless: self._thread().begin_round(sys._getframe(1), endless),
            source.OWN: self._changeable,
        }

    def _thread(self) -> Any:
        thread = thread_context()
        if type(thread) is not GuestThread or thread.process is not self._process:
            raise Abort  # a finalizer, which must not run in another process
        return thread

    def refuse(self, what: str, *_: object, **__: object) -> NoReturn:
        from_python = f"{what} in Python code"
        self._process.system.on_unsupported(Unsupported(from_python, ADVICE), self._process)
        raise Abort

    # Modules

    def _view(self, name: str) -> ModuleType:
        if name not in self._views:
            view = self._views[name] = ModuleType(name)
            vars(view)["__getattr__"] = partial(self._attribute, name)
            if name == "random":
                own = random.Random()
                self._own[name] = {key: getattr(own, key) for key in random.__all__ if hasattr(own, key)}
        return self._views[name]

    def _attribute(self, module: str, name: str) -> object:
        if name == "__all__":
            variables = vars(importlib.import_module(module))
            names = variables.get("__all__") or [key for key in variables if not key.startswith("_")]
            return [key for key in names if library.allows(module, key)]
        if name in self._own.get(module, ()):
            return self._own[module][name]
        if name == "__path__":  # `from … import` asks for it
            raise AttributeError(name)
        if not library.allows(module, name):
            self.refuse(f"`{module}.{name}`")
        value = library.value_of(module, name)
        if isinstance(value, ModuleType):
            return self._view(value.__name__ if library.has_module(value.__name__) else f"{module}.{name}")
        if name not in SWAPPED.get(sys.modules[module], ()):
            value = copy.copy(value) if type(value) in (list, dict, set) else value
            setattr(self._views[module], name, value)
        return value

    def _changeable(self, target: Any, name: str) -> object:
        """What to set the attribute on. Modules, their classes and their functions are the test's too."""
        if isinstance(target, ModuleType):
            if isinstance(target.__name__, OwnName):
                return target
            module = sys.modules.get(target.__name__)
            if (
                module is not None
                and name in SWAPPED.get(module, ())
                and library.allows(target.__name__, name)
            ):
                return module
        elif isinstance(target, FunctionType):
            if isinstance(target.__globals__.get("__name__"), OwnName):
                return target
        elif not isinstance(target, type | enum.Enum) or isinstance(target.__module__, OwnName):
            return target
        return self.refuse(f"a change to `{getattr(target, '__name__', target)}.{name}`")

    # What a guest has its own form of

    def exit(self, status: int) -> NoReturn:
        thread = self._thread()
        thread.point()
        self._process.exit_from_actor(status)
        self._hang()

    def die(self, number: int) -> NoReturn:
        self._thread().point()
        self._process.set_disposition(number, "default")
        self._process.receive(number)
        self._hang()

    def _hang(self) -> NoReturn:
        while True:
            self._thread().wait(self._process.system.gate, Wait(never, "its end"))

    def _on_path(self, name: str, *args: Any, **kwargs: Any) -> Any:
        path = args[0] if args else kwargs.get("path", ".")
        if isinstance(path, int) or any(key.endswith("dir_fd") for key in kwargs):
            self.refuse(f"`os.{name}` on a descriptor")
        if os.fsdecode(path).startswith(_OF_THE_REAL_PROCESS):
            self.refuse(f"`os.{name}` on {os.fsdecode(path)}")
        thread = self._thread()
        thread.point()
        thread.execution.pacing.changes += 1
        function: Any = library.value_of("os", name)
        return function(*args, **kwargs)

    def _chdir(self, path: Any) -> None:
        if isinstance(path, int):
            self.refuse("`os.chdir` on a descriptor")
        if not os.path.isdir(path):
            raise os_error(errno.ENOTDIR if os.path.exists(path) else errno.ENOENT, os.fspath(path))
        guest = self._thread().guest
        before, guest.directory = guest.directory, open_directory(self._process, os.fsdecode(path))
        self._process.cwd = os.path.realpath(os.fsdecode(path))
        os.fchdir(guest.directory.fd)
        before.close()

    def _register(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
        self.at_exit.append(partial(function, *args, **kwargs))
        return function

    def _unregister(self, function: object, /) -> None:
        self.at_exit[:] = [call for call in self.at_exit if call.func != function]


def _sysconf(name: str | int, /) -> int:
    """Programs loop up to the limit on descriptors, which may really be a million or more."""
    return OPEN_MAX if name == "SC_OPEN_MAX" else os.sysconf(name)


def _input(prompt: object = "", /) -> str:
    """The real one would talk to the test's terminal."""
    sys.stdout.write(str(prompt))
    for stream in (sys.stderr, sys.stdout):
        with suppress(OSError, ValueError):
            stream.flush()
    line: str = sys.stdin.readline()
    if not line:
        raise EOFError("EOF when reading a line")
    return line.removesuffix("\n")
