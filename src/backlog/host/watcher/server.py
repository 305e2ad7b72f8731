"""The watcher's loop.

On Linux the watcher is a subreaper: when a process dies, its children become the watcher's. So a tree
lives exactly as long as the watcher has a child of it, and killing such children as they appear takes
the whole tree, with no search and no pid that could have been reused.
"""

import errno
import os
import selectors
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from backlog.host import procfs, wire
from backlog.host.watcher.launch import Launcher
from backlog.host.watcher.tree import Tree, kill_child, ring, tell

_TICK_S = 0.05
"""How often sizes are checked while any tree lives."""
_SPARE_FDS = 96
"""Kept back from new commands, so that the watcher can always look after those that it has."""
_LAST_WAIT_S = 1.0
"""How long a dead host's trees get to die before its files are removed anyway."""


class Server:
    def __init__(self, control: socket.socket, host: int | None, signals: int, board: memoryview) -> None:
        self._control = control
        self._signals = signals
        self._board = board
        self._launcher = Launcher()
        self._trees: dict[int, Tree] = {}
        """Every tree that has a process, by mark."""
        self._roots: dict[int, Tree] = {}
        self._rootless: set[Tree] = set()
        self._orphans: dict[int, Tree] = {}
        self._sweeps: set[tuple[bytes, bytes]] = set()
        self._pinned: list[int] = []
        self._host_lives = True
        self._requests: dict[object, Callable[..., None]] = {
            wire.SPAWN: self._spawn,
            wire.NOTIFY: self._notify,
            wire.DOOM: self._doom_marks,
            wire.SWEEP: lambda _, *sweep: self._sweeps.add(sweep),
        }
        self._selector = selectors.DefaultSelector()
        self._selector.register(control, selectors.EVENT_READ, self._take_request)
        self._selector.register(signals, selectors.EVENT_READ, self._take_signals)
        if host is not None:
            # Requests that were sent are still read, since one may name a directory to sweep. Then EOF.
            self._selector.register(host, selectors.EVENT_READ, lambda: control.shutdown(socket.SHUT_RD))

    def serve(self) -> None:
        """Returns when the host is dead, or has let go."""
        next_tick = 0.0
        while self._host_lives:
            for key, _ in self._selector.select(_TICK_S if self._trees or self._pinned else None):
                key.data()
            if (now := time.monotonic()) >= next_tick:
                next_tick = now + _TICK_S
                self._tick()

    def shut_down(self) -> None:
        self._control.close()
        deadline = time.monotonic() + _LAST_WAIT_S
        for tree in list(self._trees.values()):
            self._doom(tree)
        while self._reap() and time.monotonic() < deadline:
            for pid in procfs.own_children() if wire.LINUX else ():
                if not procfs.is_watcher(pid):
                    kill_child(pid)
            time.sleep(0.002)
        if not self._board[wire.RETIRED]:
            for root, token in self._sweeps:
                _sweep(root, token)

    # Requests

    def _take_request(self) -> None:
        try:
            request, fds = wire.receive(self._control)
        except (EOFError, ConnectionError):
            self._host_lives = False
            return
        try:
            if request:
                self._requests[request[0]](fds, *request[1:])
        finally:
            for fd in fds:
                os.close(fd)

    def _spawn(
        self,
        fds: list[int],
        mark: int,
        slot: int,
        directory: bytes,
        disk_limit: int,
        piped: bool,
        command: tuple[list[bytes], bytes | None, dict[bytes, bytes], int],
    ) -> None:
        tree = Tree(mark, slot, directory, disk_limit)
        line, host_cwd = fds[0], fds[1] if fds[1:] else None
        ends: list[int] = []
        try:
            outputs = tree.open(piped, ends)
            if self._is_last(max(outputs)):
                raise OSError(errno.EMFILE, "no room")
        except OSError as error:
            outcome, number = wire.BAD_STORAGE, error.errno or 0
        else:
            outcome, number = self._launcher.launch(mark, outputs, host_cwd, *command)
        fds += ends
        self._board[slot] = wire.stamp(mark)
        tell(line, wire.REPLY.pack(outcome, number))
        if outcome not in (wire.STARTED, wire.STARTED_UNMARKED):
            tree.close()
            return
        tree.pid = number
        tree.lines.append(fds.pop(0))
        self._trees[mark] = self._roots[tree.pid] = tree
        for source in tree.pipes:
            self._drain_always(tree, source)

    def _notify(self, fds: list[int], mark: int) -> None:
        tree = self._trees.get(mark)
        if tree is None or tree.state & wire.ENDED:
            ring(fds.pop())
        elif not self._is_last(fds[0]):
            tree.add_line(fds.pop())

    def _is_last(self, fd: int) -> bool:
        """Whether descriptors are running out. The lowest free one is always taken, so its number tells."""
        return 0 < self._launcher.most_files <= fd + _SPARE_FDS

    def _doom_marks(self, _: list[int], marks: list[int]) -> None:
        for mark in marks:
            if mark in self._trees:
                self._doom(self._trees[mark])

    # Output

    def _drain_always(self, tree: Tree, source: int) -> None:
        self._selector.register(source, selectors.EVENT_READ, lambda: self._drain(tree, source))

    def _drain(self, tree: Tree, source: int) -> None:
        if source not in tree.pipes:  # it ended earlier in this round of events
            return
        try:
            if tree.pump(source):
                return
        except OSError:  # the disk is full, and the command cannot notice that through a pipe
            self._stop_writer(tree)
        self._selector.unregister(source)
        del tree.pipes[source]
        os.close(source)

    def _pin(self, directory: bytes) -> None:
        """Holds a directory until the next tick, so that the host's `rmdir` need not wait for the disk."""
        if len(self._pinned) < _SPARE_FDS // 2:
            with suppress(OSError):
                self._pinned.append(os.open(directory, os.O_RDONLY | os.O_DIRECTORY))

    def _tick(self) -> None:
        while self._pinned:
            os.close(self._pinned.pop())
        if self._rootless and not wire.LINUX:
            self._take_stock()
        for tree in self._trees.values():
            if not tree.doomed and tree.is_over_limit():
                self._stop_writer(tree)

    def _stop_writer(self, tree: Tree) -> None:
        tree.state |= wire.OVER_LIMIT
        self._publish(tree)
        self._doom(tree)

    # Lives and deaths

    def _doom(self, tree: Tree) -> None:
        """From now on, every process of the tree that comes within reach is killed."""
        tree.doomed = True
        if self._roots.get(tree.pid) is tree:
            kill_child(tree.pid)
        elif not wire.LINUX:
            with suppress(OSError):
                os.killpg(tree.pid, signal.SIGKILL)
        for pid, is_watcher in tree.orphans.items():
            if not is_watcher:  # a nested host's watcher is left to clean up after that host
                kill_child(pid)

    def _take_signals(self) -> None:
        os.read(self._signals, 4096)
        self._take_stock()

    def _take_stock(self) -> None:
        if self._reap() and wire.LINUX:
            self._adopt()
        for tree in list(self._rootless):
            gone = not (tree.orphans if wire.LINUX else _group_lives(tree.pid))
            if gone or not tree.state & wire.ENDED:
                for source in list(tree.pipes):
                    self._drain(tree, source)
                if gone:  # first, so that the space is free as soon as the host removes the files
                    self._forget(tree)
                self._pin(tree.directory)
                tree.state |= wire.ENDED | (wire.GONE if gone else 0)
                self._publish(tree)
                while tree.lines:
                    ring(tree.lines.pop())

    def _reap(self) -> bool:
        """Returns whether any child is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if tree := self._roots.pop(pid, None):
                tree.state |= wire.SIGNALLED if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
                self._rootless.add(tree)
            elif tree := self._orphans.pop(pid, None):
                del tree.orphans[pid]

    def _adopt(self) -> None:
        """Gives each new child to its tree. A dead one counts until it is reaped: it may have left others."""
        for pid in set(procfs.own_children()).difference(self._roots, self._orphans):
            tree = self._trees.get(procfs.mark_of(pid) or 0) or self._by_session(os.getsid(pid))
            if tree is not None:
                self._orphans[pid] = tree
                tree.orphans[pid] = is_watcher = procfs.is_watcher(pid)
                if tree.doomed and not is_watcher:
                    kill_child(pid)

    def _by_session(self, session: int) -> Tree | None:
        return self._roots.get(session) or next((t for t in self._rootless if t.pid == session), None)

    def _publish(self, tree: Tree) -> None:
        stamp = wire.stamp(tree.mark)
        if self._board[tree.slot] & ~wire.STATE == stamp:  # else it was disposed, and the slot reused
            self._board[tree.slot] = stamp | tree.state

    def _forget(self, tree: Tree) -> None:
        for source in tree.pipes:
            self._selector.unregister(source)
        tree.close()
        self._rootless.remove(tree)
        del self._trees[tree.mark]


def _group_lives(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


def _sweep(root: bytes, token: bytes) -> None:
    """Removes this user's directories that carry the host's token."""
    with suppress(OSError), os.scandir(root) as entries:
        for entry in entries:
            with suppress(OSError):
                if token in entry.name and entry.stat(follow_symlinks=False).st_uid == os.geteuid():
                    import shutil  # only a host that left something pays for it

                    shutil.rmtree(entry.path, ignore_errors=True)
