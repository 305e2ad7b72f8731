"""The host's end of one watcher: asking it, waiting for it within bounds, and noticing that it has died."""

import _socket
import errno
import itertools
import os
import select
import signal
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from backlog.advice import advise
from backlog.errors import BacklogError
from backlog.host import wire

Line = _socket.socket
"""See `wire`. Not a `socket.socket`: making a pair of those passes through bare descriptors, which Ctrl-C
could lose, and gevent and eventlet replace them with sockets that belong to one thread."""

PATIENCE_MS = 10_000
"""The longest that the watcher may take to accept a request, or to answer it."""
_ROUSE_MS = 100
_MOST_IDLE_LINES = 32


def failure(
    action: str, error: OSError, otherwise: str = "The next command starts a new one."
) -> BacklogError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):  # from `wire.nameless_file`
        otherwise = "That file system is full or read-only. Set TMPDIR to another directory."
    action = f"{action} the process that watches over commands"
    return BacklogError("E_STORAGE_FATAL", action, str(error), advise(error, otherwise))


def ready(line: Line | None, timeout_ms: int, writing: bool = False) -> bool:
    """Waits with poll: select refuses high descriptors, and a Python clock may be frozen."""
    lines = [] if line is None else [line]
    if not hasattr(select, "poll"):  # eventlet removes it, and its select takes any descriptor
        return any(select.select(lines * (not writing), lines * writing, [], timeout_ms / 1000))
    poll = select.poll()
    for one in lines:
        poll.register(one, select.POLLOUT if writing else select.POLLIN)
    return bool(poll.poll(min(timeout_ms, 2**31 - 1)))


class Link:
    """One watcher. It ends when the host does, or when nothing refers to this any more."""

    def __init__(self, marks: Iterator[int], on_loss: Callable[[int], object]) -> None:
        """`on_loss` is given the pid of a watcher that is found dead."""
        self.marks = marks
        self.pid = self.born = 0
        self.inherited = False
        """This process has let go of it, after a fork or a failed start."""
        self.stalled = False
        """It has failed to answer in time, so new commands go to another."""
        self.pages: dict[int, memoryview] = {}
        self.idle_lines: dict[int, Line] = {}
        """Lines that nobody is waiting on, by mark. Whoever pops one owns it, so none is closed in use."""
        self._free_slots: list[int] = []
        self._page_numbers = itertools.count(1)
        self._on_loss = on_loss
        self.control, self.far_end = _socket.socketpair()
        self._close = weakref.finalize(self, self.control.close)
        self._close.atexit = False  # later exit handlers may still run commands
        self.control.setblocking(False)

    # Its state

    def is_lost(self) -> bool:
        """Whether the watcher has died. A live one never writes to the control socket."""
        if self.inherited:
            return True
        try:
            self.control.recv(1, _socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except OSError:  # it died with requests unread
            pass
        self._on_loss(self.pid)
        return True

    def rouse(self) -> bool:
        """Continues the watcher, in case something has stopped it. False if it has died."""
        if self.is_lost():
            return False
        with suppress(OSError):
            os.kill(self.pid, signal.SIGCONT)
        return True

    def last_words(self) -> str:
        with suppress(OSError):
            if said := self.control.recv(4096, _socket.MSG_PEEK):
                return f"it failed with {said.decode(errors='replace')}"
        return "it has died"

    # Requests

    def ask(self, request: tuple[object, ...], fds: Sequence[int] = (), patient: bool = True) -> Line:
        """Sends a request with a new line, which the caller must close or shelve.

        Unless `patient`, it raises at once if the control socket is full.
        """
        line, far_end = _socket.socketpair()
        file = None
        try:
            data, file = wire.frame(request)
            self._write(data, [far_end.fileno(), *fds, *([file.fileno()] if file else ())], patient)
            if wire.ACKNOWLEDGED:
                self.reply(line, 1)
        except BaseException:
            line.close()
            raise
        finally:
            far_end.close()
            if file:
                file.close()
        return line

    def reply(self, line: Line, size: int) -> bytes:
        self._insist(line)
        if said := line.recv(size) if ready(line, 0) else b"":
            return said
        raise (
            OSError(self.last_words()) if self.is_lost() else OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        )

    def await_line(self, line: Line, timeout_ms: int, writing: bool = False) -> bool:
        """Whether the line became ready in time, or the watcher died."""
        for left_ms in range(timeout_ms, 0, -_ROUSE_MS):
            if ready(line, min(left_ms, _ROUSE_MS), writing) or not self.rouse():
                return True
        return False

    def doom(self, marks: Sequence[int]) -> bool:
        """Has the watcher kill the trees, without waiting for it or needing a descriptor."""
        try:
            for start in range(0, len(marks), 64):
                self._write(wire.frame((wire.DOOM, marks[start : start + 64]))[0], (), patient=False)
        except OSError:
            return False
        return self.rouse()

    def _write(self, data: bytes, fds: Sequence[int], patient: bool) -> None:
        while True:
            try:
                return wire.write(self.control, data, fds)
            except BlockingIOError:
                if not patient or self.stalled:
                    raise
            # Not on the control socket itself, which eventlet lets only one green thread wait for.
            copy = _socket.socket(fileno=_socket.dup(self.control.fileno()))
            try:
                self._insist(copy, writing=True)
            finally:
                copy.close()

    def _insist(self, line: Line, writing: bool = False) -> None:
        """As `await_line`, but gives the watcher up if it takes too long."""
        if not self.await_line(line, PATIENCE_MS, writing):
            self.stalled = True
            raise TimeoutError(f"it has not answered for {PATIENCE_MS / 1000:g} s")

    # Lines and slots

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

    def add_page(self, number: int, fd: int) -> None:
        """Its first slot is not given out: see `wire.RETIRED`."""
        self.pages[number] = wire.open_page(fd)
        self._free_slots.extend(range((number + 1) * wire.PAGE_SLOTS - 1, number * wire.PAGE_SLOTS, -1))

    def take_slot(self) -> int:
        while True:
            with suppress(IndexError):
                return self._free_slots.pop()
            number = next(self._page_numbers)
            try:
                with wire.nameless_file(bytes(wire.PAGE_SLOTS * 8)) as file:
                    self.ask((wire.PAGE, number), [file.fileno()]).close()
                    self.add_page(number, file.fileno())
            except OSError as error:
                raise failure("reach", error) from error

    def free_slot(self, slot: int) -> None:
        self._free_slots.append(slot)

    def disown(self) -> None:
        """Lets go of the watcher, as a forked child must, or it would not see its host die (R6)."""
        self.inherited = True
        self._close()
        self.far_end.close()
        for mark in list(self.idle_lines):
            self.drop_line(mark)
