"""The host's end of its watcher: starting it, asking it, and noticing that it has died."""

import _socket
import fcntl
import itertools
import os
import re
import select
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from backlog.errors import BacklogError
from backlog.host import inherited, procfs, wire

Line = _socket.socket
"""`socket.socketpair` handles bare descriptors, which Ctrl-C could lose. These close when dropped."""

_START_MS = 60_000
_MOST_IDLE_LINES = 32
_BOOT = """# the backlog watcher
import sys
for name, path in ("backlog", sys.argv[1]), ("backlog.host", sys.argv[1] + "/host"):
    sys.modules[name] = type(sys)(name)
    sys.modules[name].__path__ = [path]
from backlog.host.watcher.main import main
main(*map(int, sys.argv[2:]))
"""
"""Starts the watcher, with empty stand-ins for the two packages that would import the whole library."""
_NEEDED = re.compile(r"PATH|TMPDIR|(DY)?LD_.*")
"""What the watcher may need in order to start. Any command can read its environment, so it gets no more."""
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def failure(action: str, cause: object) -> BacklogError:
    return BacklogError(
        "E_STORAGE_FATAL",
        f"{action} the process that watches over commands",
        str(cause),
        f"Check that this user can run {sys.executable!r} and is not out of processes or open files. "
        "The next command starts a new one.",
    )


def readable(sockets: Sequence[Line], timeout_ms: int | None) -> list[int]:
    """Waits with poll: select refuses high descriptors, and a Python clock may be frozen."""
    poll = select.poll()
    for one in sockets:
        poll.register(one, select.POLLIN)
    return [fd for fd, _ in poll.poll(None if timeout_ms is None else min(timeout_ms, 2**31 - 1))]


class Link:
    """One watcher. It ends when the host does, or when nothing refers to this any more."""

    def __init__(self, restrictions: object) -> None:
        self.restrictions = restrictions
        self.swept: set[str] = set()
        self.inherited = False
        self.idle_lines: dict[int, Line] = {}
        """Lines that nobody is waiting on, by mark. Whoever pops one owns it, so none is closed in use."""
        self._free_slots: list[int] = []
        self._new_slots = itertools.count(wire.RETIRED + 1)
        # Consecutive from a random point among 2**61: no pid or clock is unique across containers.
        self.marks = itertools.count(procfs.MARKS.start + (int.from_bytes(os.urandom(8)) >> 3))
        self.control, self._far_end = socket.socketpair()
        _links.add(self)
        self._close = weakref.finalize(self, self.control.close)
        self._close.atexit = False  # later exit handlers may still run commands
        try:
            self.control.setblocking(True)
            self._start()
        except BaseException:
            self._close()
            raise

    def _start(self) -> None:
        with self._far_end, ExitStack() as stack:
            stack.callback(os.close, low := wire.nameless_file())
            stack.callback(os.close, board := fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, 3))  # clear of stdio
            os.ftruncate(board, wire.SLOTS * 8)
            self.board = wire.open_board(board)
            subprocess.run(
                [sys.executable, "-I", "-S", "-c", _BOOT, _PACKAGE, str(os.getpid()), str(board)],
                stdin=self._far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=self._far_end.fileno(),
                pass_fds=[board],
                cwd="/",
                env={name: value for name, value in os.environ.items() if _NEEDED.fullmatch(name)},
                start_new_session=True,
            )
        said = b""
        while readable([self.control], _START_MS) and (more := self.control.recv(4096)):
            said += more
            if said.endswith(b"\0"):  # the interpreter or its loader may have warned first
                self.pid = int(said.split(b"\0")[-2])
                self.born = procfs.Entry(self.pid).born
                return
        raise OSError(said.decode(errors="replace").strip().rpartition("\n")[2] or "it did not answer")

    def is_lost(self) -> bool:
        """Whether the watcher has died. A live one never writes to the control socket."""
        return self.inherited or bool(readable([self.control], 0))

    def last_words(self) -> str:
        with suppress(OSError):
            if said := self.control.recv(4096, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                return f"it failed with {said.decode(errors='replace')}"
        return "it has died" if self.is_lost() else "it is out of open files"

    def ask(self, request: tuple[object, ...], fds: Sequence[int] = ()) -> Line:
        """Sends a request with a new line, which the caller must close or shelve."""
        line, far_end = _socket.socketpair()
        try:
            wire.send(self.control, request, [far_end.fileno(), *fds])
        except BaseException:
            line.close()
            raise
        finally:
            far_end.close()
        return line

    def doom(self, marks: Sequence[int]) -> bool:
        """Has the watcher kill the trees, without waiting for it or needing a descriptor."""
        try:
            for start in range(0, len(marks), 64):
                wire.send(self.control, (wire.DOOM, marks[start : start + 64]), flags=socket.MSG_DONTWAIT)
        except OSError:
            return False
        return True

    def shelve(self, mark: int, line: Line) -> None:
        """Keeps a line for the next wait. Only a few are kept, so a command in the background costs none."""
        if self.idle_lines.setdefault(mark, line) is not line:
            line.close()
        if len(self.idle_lines) > _MOST_IDLE_LINES:
            for oldest in list(self.idle_lines)[:1]:
                self.drop_line(oldest)

    def drop_line(self, mark: int) -> None:
        if line := self.idle_lines.pop(mark, None):
            line.close()

    def take_slot(self) -> int:
        try:
            return self._free_slots.pop()
        except IndexError:
            slot = next(self._new_slots)
        if slot >= wire.SLOTS:
            raise BacklogError(
                "E_STORAGE_FATAL", "start the command", "too many are uncollected", "Harvest or release some."
            )
        return slot

    def forget(self, mark: int, slot: int) -> None:
        self.drop_line(mark)
        self._free_slots.append(slot)

    def disown(self) -> None:
        """In a forked child: lets go of all that would keep the watcher from seeing its host die (R6)."""
        self.inherited = True
        self._close()
        self._far_end.close()
        for mark in list(self.idle_lines):
            self.drop_line(mark)


class Host:
    """This process's watchers: one, unless it has changed its user."""

    def __init__(self) -> None:
        self.token = os.urandom(6).hex()
        """In the name of every scratch directory, so that the watcher need not be told of each."""
        self.roots: set[str] = set()
        self._current: dict[object, Link] = {}
        self._starting = threading.RLock()

    def link(self, now: inherited.InheritedState) -> Link:
        """The watcher for the host as it is now, started if need be."""
        link = self._current.get(now.user)
        if link is None or link.restrictions != now.restrictions or link.is_lost():
            link = self._replace(link, now)
        return link

    def guard(self, root: str) -> None:
        """Makes sure that scratch directories in `root` go when the host does (H7)."""
        link = self._current.get(inherited.user())
        if link is None or link.is_lost():
            link = self.link(inherited.current())
        if root not in link.swept:
            self.roots.add(root)
            self._entrust(link)

    def _replace(self, old: Link | None, now: inherited.InheritedState) -> Link:
        with self._starting:
            link = self._current.get(now.user)
            if link is not None and link is not old:
                return self.link(now)
            try:
                link = Link(now.restrictions)
            except OSError as error:
                raise failure("start", error) from error
            if old := self._current.get(now.user):  # asked again: a signal handler may have started one too
                old.board[wire.RETIRED] = 1
            self._current[now.user] = link
            self._entrust(link)
            return link

    def _entrust(self, link: Link) -> None:
        for root in self.roots - link.swept:
            try:
                wire.send(link.control, (wire.SWEEP, os.fsencode(root), self.token.encode()))
            except OSError as error:
                raise failure("reach", error) from error
            link.swept.add(root)


_links: weakref.WeakSet[Link] = weakref.WeakSet()
_host = Host()


def this_host() -> Host:
    return _host


def _after_fork() -> None:
    global _host
    for link in list(_links):
        link.disown()
    _host = Host()


os.register_at_fork(after_in_child=_after_fork)
