"""The built-in programs that list and make files, which are real."""

import grp
import os
import pwd
import stat
import time
from collections.abc import Callable, Sequence

from backlog_sim.simos.calls import TURN, Syscall
from backlog_sim.simos.descriptors import Zeros
from backlog_sim.simos.process import Process
from backlog_sim.simos.streams import get, put
from backlog_sim.simos.usage import fail, options, output, refusal

_Entry = tuple[str, str]
"""A name as it is shown, and its path."""


def touch(process: Process) -> Syscall[int]:
    letters, paths = options(process, "c")
    if not paths or "-" in paths:
        raise refusal(process)
    status = 0
    for path in paths:
        yield TURN
        full = os.path.join(process.cwd, path)
        try:
            if path and os.path.exists(full):
                os.utime(full)
            elif "c" not in letters:
                process.close(process.open(path, os.O_WRONLY | os.O_CREAT))
        except OSError as error:
            status = yield from fail(process, f"cannot touch '{path}': {error.strerror}")
    return status


def tee(process: Process) -> Syscall[int]:
    letters, paths = options(process, "a")
    flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if letters else os.O_TRUNC)
    if not {0, 1} <= process.fds.keys():
        raise refusal(process)
    status, sinks = 0, {1: "'standard output'"}
    for path in paths:
        yield TURN
        try:
            sinks[process.open(path, flags)] = path
        except OSError as error:
            status = yield from fail(process, f"{path}: {error.strerror}")
    source = process.fds[0]
    if not source.readable or isinstance(source, Zeros):
        raise refusal(process)  # /dev/zero would fill the disk
    while sinks:
        try:
            data = yield from get(process, 0, 8192)
        except OSError as error:
            return (yield from fail(process, f"read error: {error.strerror}"))
        if not data:
            break
        for fd in list(sinks):
            if number := (yield from put(process, fd, data)):
                status = yield from fail(process, f"{sinks.pop(fd)}: {os.strerror(number)}")
    return status


def ls(process: Process) -> Syscall[int]:
    letters, names = options(process, "1Aal")
    given = [(name, name and os.path.join(process.cwd, name)) for name in names or ["."]]
    if any(f"{os.path.realpath(path)}/".startswith(("/proc/", "/dev/")) for _, path in given):
        raise refusal(process)  # it would show the real process
    yield TURN
    status, long = 0, "l" in letters
    files: list[_Entry] = []
    folders: list[_Entry] = []
    for name, path in given:
        try:
            is_link = stat.S_ISLNK(os.lstat(path).st_mode)
            (folders if os.path.isdir(path) and not (long and is_link) else files).append((name, path))
        except OSError as error:
            status = yield from fail(process, f"cannot access '{name}': {error.strerror}", 2)
    try:
        parts = [_listing(files, long, folders)] * bool(files)
        for name, path in sorted(folders):
            parts.append(f"{name}:\n" * (len(given) > 1) + _folder(path, letters))
    except OSError:
        raise refusal(process) from None
    return 2 if (yield from output(process, "\n".join(parts))) else status


def _folder(path: str, letters: str) -> str:
    hidden = letters.replace("1", "").replace("l", "")[-1:]
    names = [name for name in os.listdir(path) if hidden or not name.startswith(".")]
    entries = [(name, os.path.join(path, name)) for name in names + [".", ".."] * (hidden == "a")]
    if "l" not in letters:
        return _listing(entries, False)
    blocks = sum([os.lstat(path).st_blocks for _, path in entries])
    return f"total {(blocks + 1) // 2}\n{_listing(entries, True)}"


def _listing(entries: Sequence[_Entry], long: bool, aligned_with: Sequence[_Entry] = ()) -> str:
    entries = sorted(entries)
    if not (long and entries):
        return "".join([f"{name}\n" for name, _ in entries])
    rows = [_columns(*entry) for entry in [*entries, *aligned_with]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    form = "{0} {1:>{w[1]}} {2:{w[2]}} {3:{w[3]}} {4:>{w[4]}} {5}\n"
    return "".join([form.format(*row, w=widths) for row in rows[: len(entries)]])


def _columns(name: str, path: str) -> list[str]:
    status = os.lstat(path)
    # With the year, as for any file that is not recent: its time is real, and the clock is not.
    date = time.strftime("%b %e  %Y", time.localtime(status.st_mtime))
    target = f" -> {os.readlink(path)}" if stat.S_ISLNK(status.st_mode) else ""
    owners = _name_of(pwd.getpwuid, status.st_uid), _name_of(grp.getgrgid, status.st_gid)
    mode = stat.filemode(status.st_mode)
    return [mode, str(status.st_nlink), *owners, str(status.st_size), f"{date} {name}{target}"]


def _name_of(look_up: Callable[[int], Sequence[object]], number: int) -> str:
    try:
        return str(look_up(number)[0])
    except KeyError:
        return str(number)
