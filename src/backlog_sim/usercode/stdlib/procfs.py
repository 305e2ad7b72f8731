"""The simulated processes under /proc, which is where psutil and its like look for them.

A listing has only those and the test's own process. Any other path there is real.
"""

import errno
import functools
import io
import os
import re
from collections.abc import Callable
from typing import Any

from backlog_sim.simos.calls import os_error
from backlog_sim.simos.process import Process
from backlog_sim.simos.system import FIRST_PID
from backlog_sim.usercode.patching import Handler, real, table
from backlog_sim.usercode.stdlib import descriptors, files
from backlog_sim.usercode.stdlib.simthread import SimThread

_PATH = re.compile(r"/proc/(\d{7})(?:/task/\1)?(?:/(.*))?")
_STATES = {"running": "S (sleeping)", "stopped": "T (stopped)", "zombie": "Z (zombie)"}
_TICK_MS = 1000 // os.sysconf("SC_CLK_TCK")
_START_FIELD = 19
"""Of the fields of `stat` after the name."""
_open = real(io.open)


@functools.cache
def _own_start_ticks() -> int:
    with _open("/proc/self/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[_START_FIELD])


def _stat(process: Process) -> str:
    fields: list[object] = [_STATES[process.state][0], process.ppid, process.pgid, process.sid, *[0] * 46]
    fields[_START_FIELD - 2] = 1  # its threads
    fields[_START_FIELD] = _own_start_ticks() + 1 + process.started_ms // _TICK_MS
    return f"{process.pid} ({process.command[:15]}) {' '.join(map(str, fields))}\n"


def _status(process: Process) -> str:
    fields = {"Name": process.command[:15], "State": _STATES[process.state], "Tgid": process.pid}
    fields |= {"Pid": process.pid, "PPid": process.ppid, "Threads": 1}
    fields |= {"Uid": f"{os.getuid()}\t" * 4, "Gid": f"{os.getgid()}\t" * 4}
    return "".join([f"{name}:\t{value}\n" for name, value in fields.items()])


_FILES: dict[str, Callable[[Process], str]] = {
    "stat": _stat,
    "status": _status,
    "statm": lambda process: "0 0 0 0 0 0 0\n",
    "comm": lambda process: f"{process.command[:15]}\n",
    "cmdline": lambda process: "".join([f"{word}\0" for word in process.argv]) * process.alive,
    "environ": lambda process: "".join([f"{k}={v}\0" for k, v in process.env.items()]) * process.alive,
    "children": lambda process: "".join([f"{child.pid} " for child in process.system.children(process.pid)]),
}
_LINKS: dict[str, Callable[[Process], str]] = {
    "cwd": lambda process: process.cwd,
    "exe": lambda process: os.path.join("/usr/bin", process.argv[0]),
}


def _for_processes(act: Callable[..., Any], otherwise: Handler | None = None) -> Handler:
    """`act` gets the process, the name under its directory, and the other arguments."""

    def handle(thread: SimThread, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        path = os.fsdecode(args[0]) if args and isinstance(args[0], str | bytes | os.PathLike) else ""
        found = path.startswith("/proc/") and _PATH.fullmatch(path)
        if not found or int(found[1]) < FIRST_PID:
            return otherwise(thread, original, *args, **kwargs) if otherwise else original(*args, **kwargs)
        thread.point()
        thread.polled()
        process, name = thread.execution.system.processes.get(int(found[1])), found[2] or ""
        if process is None or (name in _LINKS and not process.alive):
            raise os_error(errno.ENOENT, path)
        result = act(process, name, *args[1:], **kwargs)
        if result is None:
            thread.refuse(f"read /proc/PID/{name}", f"There are {', '.join([*_FILES, *_LINKS])}.")
        return result

    return handle


def _read(process: Process, name: str, mode: str = "r", *_: object, **options: Any) -> Any:
    if name not in _FILES or mode.strip("rbt"):
        return None
    file = io.BytesIO(os.fsencode(_FILES[name](process)))
    return file if "b" in mode else io.TextIOWrapper(file, options.get("encoding"), options.get("errors"))


def _names(process: Process, name: str) -> list[str] | None:
    return {"": [*_FILES, *_LINKS, "task"], "task": [str(process.pid)]}.get(name)


def _list(thread: SimThread, original: Any, path: Any = None) -> Any:
    if not isinstance(path, str | bytes | os.PathLike) or os.fsdecode(path).rstrip("/") != "/proc":
        return original(path)
    thread.point()
    thread.polled()
    names = [str(pid) for pid in thread.execution.system.processes]
    return [os.fsencode(name) for name in names] if isinstance(path, bytes) else names


def _list_by_keyword(thread: SimThread, original: Any, /, path: Any = None) -> Any:
    return _for_processes(_names, _list)(thread, original, path)


HANDLERS = table(
    (io, "open", _for_processes(_read, files.HANDLERS[io, "open"])),
    (os, "listdir", _list_by_keyword),
    (os, "readlink", _for_processes(lambda process, name: _LINKS[name](process) if name in _LINKS else None)),
    (
        os,
        "stat",
        _for_processes(
            lambda process, name, **_: os.stat(f"/proc/self/{name}"), descriptors.HANDLERS[os, "stat"]
        ),
    ),
)
