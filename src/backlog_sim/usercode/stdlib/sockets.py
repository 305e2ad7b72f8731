"""Socket pairs, with which an event loop wakes itself. Any other socket is refused once it is used."""

import _socket
import errno
import os
import select
import socket
import sys
from typing import Any
from weakref import WeakKeyDictionary

from backlog_sim.simos.calls import os_error
from backlog_sim.usercode.patching import table, thread_context
from backlog_sim.usercode.sources import is_excused
from backlog_sim.usercode.stdlib.descriptors import is_simulated
from backlog_sim.usercode.stdlib.simthread import SimThread

_states: "WeakKeyDictionary[PairedSocket, list[Any]]" = WeakKeyDictionary()
"""The descriptor and the timeout of each. A socket has no room for attributes."""
_FLAGS = socket.MSG_DONTWAIT | getattr(socket, "MSG_NOSIGNAL", 0)
_OPTIONS = {socket.SO_ERROR: 0, socket.SO_TYPE: int(socket.SOCK_STREAM)}


class PairedSocket(socket.socket):
    """What a `socket.socket` becomes when it is made around a simulated descriptor."""

    __slots__ = ()
    family: Any = socket.AF_UNIX
    type: Any = socket.SOCK_STREAM

    def fileno(self) -> int:
        fd: int = _states[self][0] if self in _states else -1
        return fd

    def detach(self) -> int:
        fd, self._closed = self.fileno(), True
        _states.pop(self, None)
        return fd

    def _real_close(self, *_: object) -> None:
        if (fd := self.detach()) >= 0:
            os.close(fd)

    def __del__(self) -> None:
        self._real_close()

    def settimeout(self, timeout: float | None, /) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError("Timeout value out of range")
        os.set_blocking(self.fileno(), timeout is None)
        _states[self][1] = None if timeout is None else float(timeout)

    def gettimeout(self) -> float | None:
        timeout: float | None = _states[self][1] if self in _states else None
        return timeout

    timeout: Any = property(gettimeout)

    def setblocking(self, blocking: bool, /) -> None:
        self.settimeout(None if blocking else 0.0)

    def getblocking(self) -> bool:
        return self.gettimeout() != 0

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if size < 0:
            raise ValueError("negative buffersize in recv")
        if size:
            self._await([self.fileno()], [], flags)
        return os.read(self.fileno(), size)

    def recvfrom(self, size: int, flags: int = 0, /) -> tuple[bytes, Any]:
        return self.recv(size, flags), None

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        if not 0 <= nbytes <= memoryview(buffer).nbytes:
            raise ValueError("buffer too small for requested bytes")
        self._await([self.fileno()], [], flags)
        return os.readv(self.fileno(), [memoryview(buffer).cast("B")[: nbytes or None]])

    def send(self, data: Any, flags: int = 0, /) -> int:
        self._await([], [self.fileno()], flags)
        return os.write(self.fileno(), data)

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        left = memoryview(data).cast("B")
        while left := left[self.send(left, flags) :]:
            pass

    def sendmsg(self, buffers: Any, ancillary: Any = (), flags: int = 0, /) -> int:  # type: ignore[override]
        return self.send(b"".join(buffers), -1 if ancillary else flags)

    def shutdown(self, how: int, /) -> None:
        thread = _running()
        thread.point()
        thread.process.shutdown(self.fileno(), how)

    def getsockname(self) -> str:
        return ""

    getpeername = getsockname

    def getsockopt(self, level: int, option: int, *size: int) -> Any:
        if level != socket.SOL_SOCKET or option not in _OPTIONS or size:
            _running().refuse(f"asked a socket pair for option {option}", "Put a fake in its place.")
        return _OPTIONS[option]

    def setsockopt(self, *_: object) -> None:
        """No option changes what a pair does here."""

    def _await(self, readers: list[int], writers: list[int], flags: int) -> None:
        if self.fileno() < 0:
            raise os_error(errno.EBADF)
        if flags & ~_FLAGS:
            _running().refuse("gave flags or descriptors to a socket pair", "Use plain `send` and `recv`.")
        if (timeout := self.gettimeout()) and not any(select.select(readers, writers, [], timeout)):
            raise TimeoutError("timed out")
        if flags & socket.MSG_DONTWAIT and not any(select.select(readers, writers, [], 0)):
            raise os_error(errno.EAGAIN)


def _running() -> SimThread:
    thread: SimThread = thread_context()
    return thread


def _init(thread: SimThread, original: Any, self: Any, /, *args: Any, **kwargs: Any) -> None:
    fd = args[3] if len(args) > 3 else kwargs.get("fileno")
    if not is_simulated(thread, fd):
        original(self, *args, **kwargs)
        return
    self.__class__, self._io_refs, self._closed = PairedSocket, 0, False
    _states[self] = [fd, None]
    if (timeout := socket.getdefaulttimeout()) is not None:
        self.settimeout(timeout)
    thread.execution.made(self)


def _pair(thread: SimThread, original: Any, family: int = socket.AF_UNIX, kind: int = 1, *_: int) -> Any:
    if family != socket.AF_UNIX or kind != socket.SOCK_STREAM:
        thread.refuse("made a socket pair that is no Unix stream", "Use `socket.socketpair()`.")
    return tuple([socket.socket(fileno=fd) for fd in thread.process.socketpair()])


def _network(thread: SimThread, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not is_excused(sys._getframe()):
        advice = "Put a fake in its place, or a `socket.socketpair()` that is made inside the test."
        thread.refuse("used a network socket", advice)
    return original(*args, **kwargs)


HANDLERS = table(
    (_socket, "socketpair", _pair),
    (_socket, "dup", lambda thread, real, fd: os.dup(fd) if is_simulated(thread, fd) else real(fd)),
    (socket.socket, "__init__", _init),
    (socket.socket, "bind connect connect_ex _accept send sendall sendto sendmsg", _network),
    (socket.socket, "recv recv_into recvfrom recvmsg", _network),
    (_socket, "getaddrinfo gethostbyname gethostbyname_ex gethostbyaddr", _network),
)
