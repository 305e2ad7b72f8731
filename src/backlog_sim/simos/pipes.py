"""Pipes and socket pairs.

As in Linux, a pipe holds 16 pages rather than 65,536 bytes: a page is free only once all of it has been
read, and a write of up to one page is never split.
"""

import errno
import stat
from collections import deque
from typing import Any

from backlog_sim.simos.calls import os_error
from backlog_sim.simos.descriptors import POLLERR, POLLHUP, POLLIN, POLLOUT, Description
from backlog_sim.simos.table import ProcessTable

PIPE_BUF = 4096
PIPE_PAGES = 16
SOCKET_PAGES = 52
"""Linux's default send buffer of 208 KiB."""
SHUT_RD, SHUT_WR, SHUT_RDWR = 0, 1, 2


class Buffer:
    """The bytes on their way in one direction."""

    __slots__ = ("_capacity", "_last_page_end", "_pages", "data", "name", "read_open", "write_open")

    def __init__(self, capacity: int) -> None:
        self.data = bytearray()
        self.read_open = self.write_open = True
        self.name = ""
        """Such as "sh's stdout", once a process has been given one end."""
        self._capacity = capacity
        self._pages: deque[int] = deque()
        """The unread bytes of each."""
        self._last_page_end = 0

    @property
    def size(self) -> int:
        return self._capacity * PIPE_BUF

    def resize(self, size: int) -> None:
        """Up to a power of two of pages."""
        pages = 1 << (max(size - 1, 0) // PIPE_BUF).bit_length()
        if size < 0 or pages < len(self._pages):
            raise os_error(errno.EINVAL if size < 0 else errno.EBUSY)
        self._capacity = pages

    def has_free_page(self) -> bool:
        return len(self._pages) < self._capacity

    def fits_last_page(self, size: int) -> bool:
        """Whether the odd bytes of a write can join the last page."""
        return bool(self._pages) and 0 < size % PIPE_BUF <= PIPE_BUF - self._last_page_end

    def put(self, data: bytes | memoryview) -> int:
        size, taken = len(data), 0
        if self.fits_last_page(size):
            taken = size % PIPE_BUF
            self._pages[-1] += taken
            self._last_page_end += taken
        while taken < size and self.has_free_page():
            self._last_page_end = min(PIPE_BUF, size - taken)
            self._pages.append(self._last_page_end)
            taken += self._last_page_end
        self.data += data[:taken]
        return taken

    def take(self, size: int) -> bytes:
        data = bytes(self.data[:size])
        del self.data[:size]
        left, pages = len(data), self._pages
        while pages and pages[0] <= left:
            left -= pages.popleft()
        if left:
            pages[0] -= left
        return data


class End(Description):
    """One end of a pipe. Both ends share one buffer."""

    file_type = stat.S_IFIFO
    discards = False
    noun = "pipe"
    peer: "End"

    def __init__(self, system: ProcessTable[Any], incoming: Buffer, outgoing: Buffer) -> None:
        self.incoming = incoming
        self.outgoing = outgoing
        self._system = system

    def close(self) -> None:
        if self.readable:
            self.incoming.read_open = False
        if self.writable:
            self.outgoing.write_open = False
        self._system.gate.changed()

    def events(self) -> int:
        buffer = self.incoming
        if self.readable:
            return (POLLIN if buffer.data else 0) | (0 if buffer.write_open else POLLHUP)
        return (POLLOUT if buffer.has_free_page() else 0) | (0 if buffer.read_open else POLLERR)

    def available(self) -> int:
        return len(self.incoming.data)

    def can_read(self) -> bool:
        return bool(self.incoming.data) or not self.incoming.write_open

    def can_write(self, size: int) -> bool:
        buffer = self.outgoing
        return buffer.has_free_page() or not buffer.read_open or buffer.fits_last_page(size)

    def read(self, size: int) -> bytes:
        data = self.incoming.take(size)
        self._system.gate.changed()
        return data

    def write(self, data: bytes | memoryview) -> int:
        if not self.outgoing.read_open:
            raise os_error(errno.EPIPE)
        taken = self.outgoing.put(data)
        self._system.gate.changed()
        return taken

    def awaited_data(self) -> str:
        holders = self._system.holders(self.peer)
        verb = "holds" if len(holders) < 2 else "hold"
        who = " and ".join(holders) or "a call in progress"
        return f"data in {self._phrase(self.incoming, '')}, which {who} still {verb} open"

    def awaited_room(self) -> str:
        return f"room in {self._phrase(self.outgoing, 'full ')}, which nobody reads"

    def _phrase(self, buffer: Buffer, adjective: str) -> str:
        return f"the {adjective}{self.noun} of {buffer.name}" if buffer.name else f"a {adjective}{self.noun}"


class Socket(End):
    """One end of a Unix stream socket pair."""

    file_type = stat.S_IFSOCK
    noun = "socket pair"
    reset = False
    """The peer closed with data unread, which one read reports."""

    def shutdown(self, how: int) -> None:
        if how not in (SHUT_RD, SHUT_WR, SHUT_RDWR):
            raise os_error(errno.EINVAL)
        if how != SHUT_WR:
            self.incoming.read_open = self.incoming.write_open = False
        if how != SHUT_RD:
            self.outgoing.read_open = self.outgoing.write_open = False
        self._system.gate.changed()

    def close(self) -> None:
        assert isinstance(self.peer, Socket)
        self.peer.reset = bool(self.incoming.take(len(self.incoming.data)))
        self.shutdown(SHUT_RDWR)

    def events(self) -> int:
        return (
            (POLLIN if self.can_read() else 0)
            | (POLLOUT if self.outgoing.has_free_page() else 0)
            | (0 if self.incoming.write_open or self.outgoing.write_open else POLLHUP)
            | (POLLERR if self.reset else 0)
        )

    def read(self, size: int) -> bytes:
        if self.reset and not self.incoming.data:
            self.reset = False
            raise os_error(errno.ECONNRESET)
        return super().read(size)


def new_pipe(system: ProcessTable[Any]) -> tuple[End, End]:
    buffer = Buffer(PIPE_PAGES)
    reader, writer = End(system, buffer, buffer), End(system, buffer, buffer)
    reader.writable = writer.readable = False
    reader.peer, writer.peer = writer, reader
    return reader, writer


def new_socket_pair(system: ProcessTable[Any]) -> tuple[End, End]:
    there, back = Buffer(SOCKET_PAGES), Buffer(SOCKET_PAGES)
    first, second = Socket(system, back, there), Socket(system, there, back)
    first.peer, second.peer = second, first
    return first, second
