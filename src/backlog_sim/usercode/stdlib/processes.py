"""Starting, signalling and waiting for processes, on the simulated system."""

import _posixsubprocess
import _signal  # type: ignore[import-not-found]
import errno
import functools
import os
import posix
import re
import resource
import signal
import sys
from collections.abc import Callable, Iterable
from itertools import chain
from types import BuiltinFunctionType
from typing import Any

from backlog_sim.simos.calls import Unsupported, os_error
from backlog_sim.simos.process import Process
from backlog_sim.simos.system import FIRST_PID
from backlog_sim.usercode.patching import Handler, guard_for_good, real, table
from backlog_sim.usercode.stdlib.simthread import SimThread

_HARMLESS_BEFORE_EXEC = re.compile(r"os|signal|setsid|setpgrp|setpgid|getpid|SIG\w+")
"""The names that a `preexec_fn` may use. It runs in this process, so anything else could change that."""
_real_kill = real(posix.kill)
_RESTORED = (signal.SIGPIPE, signal.SIGXFSZ)


def spawn(thread: SimThread, argv: Iterable[Any], fds: dict[int, int], **options: Any) -> Process:
    execution, parent = thread.execution, thread.process
    words = [os.fsdecode(word) for word in argv]
    given = [
        *words,
        *options["executables"],
        *chain(*(options.get("env") or {}).items()),
        options.get("cwd") or "",
    ]
    if "\0" in "".join(given):
        raise ValueError("embedded null byte")
    execution.go_concurrent()
    thread.point()
    thread.moved_on()
    standard = {fd: fd for fd in range(3) if (_is_open(fd) if parent.is_host else fd in parent.fds)}
    fds = {fd: own for fd, own in (standard | fds).items() if own >= 0}
    if options.get("env") is None and (parent.is_host or parent.sealed):
        options["env"] = _environment(tuple(os.environb._data.items()))  # type: ignore[attr-defined]
    try:
        child = parent.spawn(
            words, fds=fds, origin=execution.places.source(sys._getframe()) or None, **options
        )
    except Unsupported as error:
        thread.refuse(error.cause, error.advice_sentence)
    child.inherited_mask |= thread.blocked
    return child


@functools.lru_cache(1)
def _environment(entries: tuple[tuple[bytes, bytes], ...]) -> dict[str, str]:
    """Decoding it anew would be a good part of each execution."""
    return {os.fsdecode(name): os.fsdecode(value) for name, value in entries}


def _is_open(fd: int) -> bool:
    try:
        return bool(os.fstat(fd))
    except OSError:
        return False


def _fork_exec(thread: SimThread, _: Any, *given: Any) -> int:
    argv, executables, close_fds, kept, cwd, env, stdin, _, _, stdout, _, stderr, _, report = given[:14]
    restore_signals, new_session, pgid, group, groups, user, umask, before_exec = given[14:22]
    if (group, groups, user) != (None, None, None):
        thread.refuse("started a process as another user", "Leave out `user`, `group` and `extra_groups`.")
    if umask >= 0:
        thread.refuse("started a process with another umask", "Leave out `umask`.")
    if any(os.fsdecode(word).startswith("from multiprocessing") for word in argv):
        thread.refuse("used multiprocessing", "Use threads, or `subprocess` with a `world.program`.")
    if before_exec not in (None, os.setsid, os.setpgrp):
        code = getattr(before_exec, "__code__", None)
        if code is None or code.co_freevars or not all(map(_HARMLESS_BEFORE_EXEC.fullmatch, code.co_names)):
            advice = "It may only call `os.setsid`, `os.setpgrp`, `os.setpgid` and `signal.signal`."
            thread.refuse("gave a `preexec_fn` that could change the test's own process", advice)
    fds = {} if close_fds else thread.process.inheritable_fds()
    fds |= {fd: fd for fd in kept if fd != report}
    fds |= {fd: own for fd, own in enumerate((stdin, stdout, stderr)) if own != -1}
    child = spawn(
        thread,
        argv or executables[:1],
        fds,
        executables=[os.fsdecode(path) for path in executables],
        cwd=None if cwd is None else os.fsdecode(cwd),
        env=None if env is None else dict([os.fsdecode(entry).split("=", 1) for entry in env]),
        new_session=new_session,
        pgid=pgid,
        default_signals=_RESTORED if restore_signals else (),
    )
    if before_exec is not None:
        before, thread.child = thread.child, child
        thread.muted += 1
        try:
            before_exec()
        finally:
            thread.muted -= 1
            thread.child = before
    return child.pid


def _posix_spawn(
    thread: SimThread,
    original: Any,
    path: Any,
    argv: Any,
    env: Any,
    /,
    *,
    file_actions: Any = (),
    setpgroup: int | None = None,
    setsid: bool = False,
    setsigdef: Iterable[int] = (),
    **others: object,
) -> int:
    if any(others.values()):
        thread.refuse(f"gave `posix_spawn` {' and '.join(others)}", "Leave that out.")
    if any("=" in os.fsdecode(key)[1:] or not key for key in env or ()):
        raise ValueError("illegal environment variable name")
    fds, opened, name = thread.process.inheritable_fds(), [], os.fsdecode(path)
    try:
        for action, fd, *more in file_actions or ():
            if action == os.POSIX_SPAWN_OPEN:
                opened.append(os.open(*more))
                fds[fd] = opened[-1]
            elif action == os.POSIX_SPAWN_DUP2:
                fds[more[0]] = fds.get(fd, fd)
            elif action == os.POSIX_SPAWN_CLOSE:
                fds[fd] = -1
            else:  # POSIX_SPAWN_CLOSEFROM
                fds = {number: own for number, own in fds.items() if number < fd}
        searched = original.__name__ == "posix_spawnp" and "/" not in name
        return spawn(
            thread,
            argv,
            fds,
            executables=[os.path.join(directory, name) for directory in os.get_exec_path()]
            if searched
            else [name],
            env=None if env is None else {os.fsdecode(key): os.fsdecode(value) for key, value in env.items()},
            new_session=setsid,
            pgid=setpgroup,
            default_signals=list(setsigdef),
        ).pid
    finally:
        for fd in opened:
            os.close(fd)


def _system(thread: SimThread, _: Any, command: Any) -> int:
    shell = spawn(thread, ["sh", "-c", command], thread.process.inheritable_fds(), executables=["/bin/sh"])
    return _waitpid(thread, _, shell.pid, 0)[1]


def _waitpid(thread: SimThread, _: Any, pid: int, options: int) -> tuple[int, int]:
    found = thread.call(thread.process.waitpid(pid, options))
    thread.moved_on() if found[0] else thread.polled()
    return found


def _waitid(thread: SimThread, _: Any, kind: int, number: int, options: int) -> Any:
    found = thread.call(thread.process.waitid(kind, number, options))
    thread.polled() if found is None or options & os.WNOWAIT else thread.moved_on()
    return found and os.waitid_result(found)


def _wait4(thread: SimThread, _: Any, pid: int, options: int) -> Any:
    return *_waitpid(thread, _, pid, options), resource.struct_rusage((0.0, 0.0, *[0] * 14))


def is_foreign(thread: SimThread, pid: int) -> bool:
    """Whether the number is that of a real process or group, other than the test's own."""
    host = thread.execution.system.host
    return 0 < abs(pid) < FIRST_PID and pid not in (host.pid, -host.pgid)


def _kill(thread: SimThread, original: Any, pid: int, number: int, /) -> None:
    if pid == -1 or is_foreign(thread, pid):
        if pid != -1:
            try:
                _real_kill(pid, 0)  # only asks whether it exists
            except PermissionError:
                if not number:
                    raise
        if number:
            thread.refuse(f"signalled the real process {pid}", "Start the process inside the test.")
        return
    _signalling(thread, number, lambda: thread.process.kill(pid, number))


def _signalling(thread: SimThread, number: int, send: Callable[[], None]) -> None:
    thread.point()
    try:
        send()
    except Unsupported as error:
        thread.refuse(f"sent a process {error.what}", error.advice_sentence)
    thread.moved_on() if number else thread.polled()
    thread.run_handlers()  # one that it sent itself is handled before the call returns


def _killpg(thread: SimThread, original: Any, pgid: int, number: int, /) -> None:
    if pgid < 0:
        raise os_error(errno.EINVAL)
    _kill(thread, original, -pgid, number)


def _asking(name: str) -> Handler:
    def ask(thread: SimThread, original: Any, pid: int, *rest: int) -> Any:
        if is_foreign(thread, pid) and name != "pidfd_open":
            return original(pid)
        if is_foreign(thread, pid):
            thread.refuse(f"watched the real process {pid}", "Start the process inside the test.")
        thread.point()
        return getattr(thread.process, name)(pid)

    return ask


def _setpgid(thread: SimThread, _: Any, pid: int = 0, pgid: int = 0) -> None:
    thread.point()
    thread.process.setpgid(pid, pgid)


def _refuse_simulated(pid: object = None, *_: object) -> None:
    if isinstance(pid, int) and FIRST_PID <= abs(pid) < 2 * FIRST_PID:
        raise os_error(errno.ESRCH)


# A finalizer may signal a simulated pid after the search, when all else is unpatched. The number is above
# any real one, but it is stopped here all the same.
for _function in (posix.kill, posix.killpg):
    if isinstance(_function, BuiltinFunctionType):
        guard_for_good(_function, _refuse_simulated)

HANDLERS = table(
    (_posixsubprocess, "fork_exec", _fork_exec),
    (os, "posix_spawn posix_spawnp", _posix_spawn),
    (os, "system", _system),
    (os, "waitpid", _waitpid),
    (os, "wait", lambda thread, _: _waitpid(thread, _, -1, 0)),
    (os, "wait3", lambda thread, _, options: _wait4(thread, _, -1, options)),
    (os, "wait4", _wait4),
    (os, "waitid", _waitid),
    (os, "kill", _kill),
    (os, "killpg", _killpg),
    *[(os, name, _asking(name)) for name in ("getpgid", "getsid", "pidfd_open")],
    (
        _signal,
        "pidfd_send_signal",
        lambda thread, _, fd, n, *rest: _signalling(
            thread, n, lambda: thread.process.pidfd_send_signal(fd, n)
        ),
    ),
    (os, "setsid", lambda thread, _: thread.process.setsid()),
    (os, "setpgid setpgrp", _setpgid),
    (os, "getpgrp", lambda thread, _: thread.process.pgid),
    (os, "getpid", lambda thread, _: thread.process.pid),
    (os, "getppid", lambda thread, original: original() if thread.process.is_host else thread.process.ppid),
)
