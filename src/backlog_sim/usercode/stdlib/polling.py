"""`select`, `poll` and `epoll`. The objects stay real, and what is registered with them is kept here."""

import errno
import os
import select
import stat
from collections.abc import Iterable, Mapping
from functools import partial
from select import POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI
from typing import Any

from backlog_sim.engine.waiting import Wait
from backlog_sim.simos.calls import os_error
from backlog_sim.simos.descriptors import Pidfd
from backlog_sim.simos.pipes import Socket
from backlog_sim.usercode.patching import table
from backlog_sim.usercode.shared import ms_of
from backlog_sim.usercode.stdlib.descriptors import is_simulated, number_of
from backlog_sim.usercode.stdlib.simthread import SimThread

_ALWAYS = POLLERR | POLLHUP | POLLNVAL
_POLLRDHUP = 0x2000
_EDGE_OR_ONCE = 3 << 30
_Poll: Any = type(select.poll())
_Epoll: Any = getattr(select, "epoll", None)


def _pollers(_: object) -> dict[object, tuple[dict[int, int], dict[int, object]]]:
    """For each poller: the events wanted of each descriptor, and what that was when it was registered."""
    return {}


def _events(thread: SimThread, fd: int) -> int:
    if is_simulated(thread, fd):
        end = thread.process.fds.get(fd)
        shut = isinstance(end, Socket) and not end.incoming.write_open
        return thread.process.poll_events(fd) | (_POLLRDHUP if shut else 0)
    try:
        mode = os.fstat(fd).st_mode
    except OSError:
        return POLLNVAL
    # A terminal never has input, as a simulated program finds it too.
    return POLLOUT if os.isatty(fd) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) else POLLIN | POLLOUT


def _check(thread: SimThread, file: Any) -> int:
    fd = number_of(file)
    if not isinstance(fd, int):
        raise TypeError("argument must be an int, or have a fileno() method.")
    if fd < 0:
        raise ValueError(f"file descriptor cannot be a negative integer ({fd})")
    if fd > 2 and not is_simulated(thread, fd) and not _events(thread, fd) & (POLLIN | POLLNVAL):
        thread.refuse("waited on a real pipe, socket or terminal", "Make it inside the test, with `os.pipe`.")
    return fd


def _wait(
    thread: SimThread, wanted: Mapping[int, int], timeout_ms: int | None, also: int
) -> list[tuple[int, int]]:
    def ready() -> list[tuple[int, int]]:
        return [
            (fd, events) for fd, mask in wanted.items() if (events := _events(thread, fd) & (mask | also))
        ]

    thread.wait(thread.execution.system.gate, Wait(ready, partial(_describe, thread, wanted), timeout_ms))
    found = ready()
    if timeout_ms == 0 or found:  # a loop may find the same descriptor ready, and do nothing about it
        thread.polled()
    return found


def _describe(thread: SimThread, wanted: Mapping[int, int]) -> str:
    causes = []
    for fd, mask in wanted.items():
        description = thread.process.fds.get(fd)
        if isinstance(description, Pidfd):
            causes.append(f"{description.process.name} to exit")
        elif description is not None and description.file_type != stat.S_IFSOCK:
            causes.append(description.awaited_data() if mask & POLLIN else description.awaited_room())
    return ", or ".join(causes) or "something to wake it"


def _select(
    thread: SimThread, _: Any, readers: Any, writers: Any, urgent: Any, timeout: float | None = None, /
) -> tuple[list[Any], ...]:
    lists: list[Iterable[Any]] = [list(readers), list(writers), list(urgent)]
    if timeout is not None and not timeout >= 0:
        raise ValueError("timeout must be non-negative")
    masks = POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI
    wanted: dict[int, int] = {}
    for files, mask in zip(lists, masks, strict=True):
        for fd in [_check(thread, file) for file in files]:
            wanted[fd] = wanted.get(fd, 0) | mask
    found = dict(_wait(thread, wanted, ms_of(timeout), POLLNVAL))
    if POLLNVAL in found.values():
        raise os_error(errno.EBADF)
    return tuple(
        [file for file in files if found.get(number_of(file), 0) & mask]
        for files, mask in zip(lists, masks, strict=True)
    )


def _wanted(thread: SimThread, poller: Any) -> dict[int, int]:
    """epoll forgets a descriptor once its file is closed."""
    wanted, files = thread.execution.part(_pollers).setdefault(poller, ({}, {}))
    if type(poller) is _Epoll:
        poller.fileno()  # raises if it is closed
        for fd in [fd for fd in wanted if thread.process.fds.get(fd) is not files[fd]]:
            del wanted[fd]
    return wanted


def _register(
    thread: SimThread, original: Any, poller: Any, fd: Any, eventmask: int = POLLIN | POLLPRI | POLLOUT
) -> None:
    wanted, fd = _wanted(thread, poller), _check(thread, fd)
    if original.__name__ == "modify" and fd not in wanted:
        raise os_error(errno.ENOENT)
    if type(poller) is _Epoll:
        if original.__name__ == "register" and fd in wanted:
            raise os_error(errno.EEXIST)
        if _events(thread, fd) & POLLNVAL or not is_simulated(thread, fd):
            raise os_error(errno.EBADF if _events(thread, fd) & POLLNVAL else errno.EPERM)
        if eventmask & _EDGE_OR_ONCE:
            thread.refuse("used EPOLLET or EPOLLONESHOT", "Use level-triggered polling, as `selectors` does.")
    wanted[fd] = eventmask
    thread.execution.part(_pollers)[poller][1][fd] = thread.process.fds.get(fd)
    thread.execution.system.gate.changed()


def _unregister(thread: SimThread, _: Any, poller: Any, fd: Any) -> None:
    if _wanted(thread, poller).pop(number_of(fd), None) is None:
        raise os_error(errno.ENOENT) if type(poller) is _Epoll else KeyError(number_of(fd))


def _poll(thread: SimThread, _: Any, poller: Any, timeout: float | None = None) -> Any:
    timeout_ms = None if timeout is None or timeout < 0 else ms_of(timeout / 1000)
    return _wait(thread, _wanted(thread, poller), timeout_ms, _ALWAYS)


def _epoll(thread: SimThread, _: Any, poller: Any, timeout: float | None = None, maxevents: int = -1) -> Any:
    if maxevents < 1 and maxevents != -1:
        raise ValueError(f"maxevents must be greater than 0, got {maxevents}")
    timeout_ms = None if timeout is None or timeout < 0 else ms_of(timeout)
    found = _wait(thread, _wanted(thread, poller), timeout_ms, POLLERR | POLLHUP)
    return found if maxevents < 0 else found[:maxevents]


HANDLERS = table(
    (select, "select", _select),
    *[(kind, "register modify", _register) for kind in (_Poll, _Epoll)],
    *[(kind, "unregister", _unregister) for kind in (_Poll, _Epoll)],
    (_Poll, "poll", _poll),
    (_Epoll, "poll", _epoll),
)
