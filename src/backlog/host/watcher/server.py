"""The watcher's loop.

On Linux the watcher is a subreaper: when a process dies, its children become the watcher's. So a tree
lives exactly as long as the watcher has a child of it, and killing such children as they appear takes
the whole tree, with no search and no pid that could have been reused.
"""

import _socket
import errno
import os
import selectors
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from backlog.host import procfs, wire
from backlog.host.watcher import cleanup
from backlog.host.watcher.launch import Launch, Launcher
from backlog.host.watcher.output import Output
from backlog.host.watcher.tree import Tree, kill_child, ring

_TICK_S = 0.05
"""How often sizes, timeouts and lingering trees are checked while any tree lives."""
_SPARE_FDS = 96
"""Kept back from new commands, so that the watcher can always look after those that it has."""
_LAST_WAIT_S = 1.0
"""How long a dead host's trees get to die before its files are removed anyway."""


class Server:
    def __init__(self, control: _socket.socket, host: int | None, signals: int, page: memoryview) -> None:
        self._control = control
        self._signals = signals
        self._pages = {0: page}
        self._launcher = Launcher()
        self._trees: dict[int, Tree] = {}
        """Every tree that has a process or an open pipe, by mark."""
        self._roots: dict[int, Tree] = {}
        """Trees whose root has not been reaped, by its pid. The others are `_rootless`."""
        self._rootless: set[Tree] = set()
        self._orphans: dict[int, Tree] = {}
        """The tree of each process that has become this one's child since its parent died, by pid."""
        self._sweeps: set[tuple[bytes, bytes]] = set()
        self._inherited_marks = range(0)
        self._pinned: list[int] = []
        """New directories, held until the next tick so that a quick command's `rmdir` waits for no disk."""
        self._host_lives = True
        self._requests: dict[object, Callable[..., None]] = {
            wire.SPAWN: self._spawn,
            wire.NOTIFY: self._notify,
            wire.DOOM: self._doom_marks,
            wire.SWEEP: lambda _, *sweep: self._sweeps.add(sweep),
            wire.PAGE: lambda fds, number: self._pages.update({number: wire.open_page(fds[1])}),
            wire.INHERIT: self._inherit,
        }
        self._selector = selectors.DefaultSelector()
        self._selector.register(control, selectors.EVENT_READ, self._take_request)
        self._selector.register(signals, selectors.EVENT_READ, self._take_signals)
        if host is not None:
            # Requests that were sent are still read, since one may name a directory to sweep. Then EOF.
            self._selector.register(host, selectors.EVENT_READ, lambda: control.shutdown(_socket.SHUT_RD))

    def serve(self) -> None:
        """Returns when the host is dead, or has let go."""
        next_tick = 0.0
        while self._host_lives:
            timeout = max(next_tick - time.monotonic(), 0) if self._trees or self._pinned else None
            for key, _ in self._selector.select(timeout):
                key.data()
            if (now := time.monotonic()) >= next_tick:
                next_tick = now + _TICK_S
                self._tick(now)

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
        if not self._pages[0][wire.RETIRED]:
            deadline = time.monotonic() + _LAST_WAIT_S
            while self._inherited_marks and cleanup.kill_marked(self._inherited_marks):
                if time.monotonic() > deadline:
                    break
            for root, token in self._sweeps:
                cleanup.sweep(root, token)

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
        piped: bool,
        disk_limit: int,
        timeout_ms: int,
        input: bytes,
        command: Launch,
    ) -> None:
        line, host_cwd = fds[0], fds[1] if fds[1:] else None
        output = Output(directory, piped)
        ends: list[int] = []
        feed = None
        try:
            stdio = dict(enumerate(output.open(ends), 1))
            if input:
                stdio[0], feed = os.pipe()
                fds += stdio[0], feed
            if self._is_last(max(stdio.values())):
                raise OSError(errno.EMFILE, "no room")
        except OSError as error:
            outcome, number = wire.BAD_STORAGE, error.errno or 0
        else:
            outcome, number = self._launcher.launch(mark, stdio, host_cwd, *command)
        fds += ends
        if outcome not in (wire.STARTED, wire.STARTED_UNMARKED):
            wire.tell(line, wire.REPLY.pack(outcome, number))
            output.close()
            return
        output.make_files()
        page, index = self._pages[slot // wire.PAGE_SLOTS], slot % wire.PAGE_SLOTS
        page[index] = wire.stamp(mark)
        wire.tell(line, wire.REPLY.pack(outcome, number))
        tree = self._trees[mark] = self._roots[number] = Tree(mark, page, index, output, disk_limit)
        tree.pid = number
        tree.lines.append(fds.pop(0))
        if feed is not None:
            fds.remove(feed)
            self._feed(feed, memoryview(input))
        if timeout_ms:
            tree.deadline = time.monotonic() + min(timeout_ms, 1 << 60) / 1000
        for source in output.pipes:
            self._drain_always(tree, source)
        if len(self._pinned) < _SPARE_FDS // 2:
            with suppress(OSError):
                self._pinned.append(os.open(directory, os.O_RDONLY | os.O_DIRECTORY))

    def _inherit(self, _: list[int], first: int) -> None:
        self._inherited_marks = range(first, first + procfs.MARKS_PER_HOST * wire.LINUX)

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

    # Input and output

    def _feed(self, pipe: int, rest: memoryview) -> None:
        def write() -> None:
            nonlocal rest
            try:
                rest = rest[os.write(pipe, rest) :]
            except BlockingIOError:
                return
            except OSError:  # nobody is left to read it
                rest = rest[:0]
            if not rest:
                self._selector.unregister(pipe)
                os.close(pipe)

        os.set_blocking(pipe, False)
        self._selector.register(pipe, selectors.EVENT_WRITE, write)

    def _drain_always(self, tree: Tree, source: int) -> None:
        def drain() -> None:
            if source in tree.output.pipes:  # else it ended earlier in this round of events
                self._drain(tree, source)
                if not tree.output.pipes and tree in self._rootless:
                    self._take_stock()

        self._selector.register(source, selectors.EVENT_READ, drain)

    def _drain(self, tree: Tree, source: int) -> int | None:
        try:
            if (moved := tree.output.pump(source)) is not None:
                return moved
        except OSError:  # the disk is full, and the command cannot notice that through a pipe
            self._stop_writer(tree)
        self._close_pipe(tree, source)
        return None

    def _close_pipe(self, tree: Tree, source: int) -> None:
        self._selector.unregister(source)
        del tree.output.pipes[source]
        os.close(source)

    def _stop_writer(self, tree: Tree) -> None:
        tree.publish(wire.OVER_LIMIT)
        self._doom(tree)

    def _tick(self, now: float) -> None:
        while self._pinned:
            os.close(self._pinned.pop())
        for tree in self._trees.values():
            if tree.output.exceeds(tree.disk_limit):
                self._stop_writer(tree)
                for source in list(tree.output.pipes):  # in case the writer is none of the tree's
                    self._close_pipe(tree, source)
            elif now >= tree.deadline and not tree.doomed and tree not in self._rootless:
                tree.state |= wire.TIMED_OUT
                self._doom(tree)
        self._settle(now)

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
        self._settle(None)

    def _settle(self, tick: float | None) -> None:
        """Publishes what has become of the trees whose root has ended. `tick` is the time, in a tick."""
        for tree in list(self._rootless):
            output = tree.output
            gone = not (tree.orphans if wire.LINUX else _group_lives(tree.pid))
            if gone or not tree.state & wire.ENDED:
                for source in list(output.pipes):
                    if self._drain(tree, source):
                        self._drain(tree, source)  # to see its end, if that has come
            if output.pipes and not tree.state & wire.ENDED and (tick is None or tree.lingers(tick)):
                continue
            if gone and not output.pipes:  # first, so that the space is free once the host removes the files
                self._forget(tree)
            tree.publish(wire.ENDED | wire.GONE * gone | wire.DRAINED * (not output.pipes))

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
                if os.WIFSIGNALED(status):
                    tree.state |= wire.SIGNALLED | os.WTERMSIG(status)
                else:  # it ended by itself, if only just ahead of a timeout's kill
                    tree.state = tree.state & ~wire.TIMED_OUT | os.WEXITSTATUS(status)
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

    def _forget(self, tree: Tree) -> None:
        tree.output.close()
        self._rootless.remove(tree)
        del self._trees[tree.mark]


def _group_lives(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True
