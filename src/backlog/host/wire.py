"""What passes between a host and its watcher. Both import it, so it needs only the standard library.

Nothing here can be left half done by an interruption, and none of it needs a lock:

- The *control* socket carries requests, one way. Each is a single write that the kernel keeps whole.
- A *line* is a socket that one caller owns. It gets the reply to a spawn, then a byte when the root ends.
- The *board* is shared memory with one word for each tree, so a look costs no descriptor and no waiting.
"""

import marshal
import mmap
import os
import socket
import struct
import sys
from array import array
from collections.abc import Sequence

LINUX = sys.platform == "linux"

SPAWN, NOTIFY, DOOM, SWEEP = range(4)
"""Requests: start a tree; write to a line when it ends; kill trees; clear a directory after the host."""

REPLY = struct.Struct("ii")
"""One of the outcomes below, then the pid or the errno."""
STARTED, BAD_COMMAND, BAD_DIRECTORY, BAD_STORAGE, STARTED_UNMARKED = range(5)

SLOTS = 1 << 18
RETIRED = 0
"""The slot in which a host says that another watcher has taken over its scratch directories."""

# A word is the low part of the tree's mark, these flags, and the exit code. Bits are only ever added.
ENDED, SIGNALLED, GONE, OVER_LIMIT = (1 << bit for bit in range(8, 12))
CODE = 0xFF
STATE = 0xFFFF

MARKER = b"\xfebacklog:\xf9\xfc\xf8\xfd\xfa\xfb\xf7" * 256
"""Begins each scratch file. A whole page, so that a command's writes and a kept copy stay aligned."""

_LENGTH = struct.Struct("I")
_MOST_INLINE = 16384 if LINUX else 1024  # a longer write may be split, and another thread's get between
_FD_SPACE = socket.CMSG_SPACE(4 * array("i").itemsize)
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)


def stamp(mark: int) -> int:
    """The bits that tell this tree's word on the board from that of an earlier tree in the same slot."""
    return (mark & 0xFFFF_FFFF_FFFF) << 16


def open_board(fd: int) -> memoryview:
    return memoryview(mmap.mmap(fd, SLOTS * 8)).cast("Q")


def open_fd(path: str, flags: int, mode: int = 0o600) -> int:
    """`os.open`, for a caller whose very next statement is the `try` that closes it.

    Python runs signal handlers when a call to C returns, so Ctrl-C during `os.open` would lose the
    descriptor. It runs none after unpacking, nor on a return from Python.
    """
    [fd] = map(os.open, [path], [flags], [mode])
    return fd


def nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("backlog")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def send(
    control: socket.socket, request: tuple[object, ...], fds: Sequence[int] = (), flags: int = 0
) -> None:
    body = marshal.dumps(request)  # type: ignore[arg-type]
    if len(body) <= _MOST_INLINE:
        _write(control, _LENGTH.pack(len(body)) + body, fds, flags)
        return
    with open(nameless_file(), "w+b") as file:
        file.write(body)
        file.seek(0)
        _write(control, _LENGTH.pack(0), [*fds, file.fileno()], flags)


def _write(control: socket.socket, frame: bytes, fds: Sequence[int], flags: int) -> None:
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", fds))] if fds else []
    control.sendmsg([frame], rights, flags | _NO_SIGPIPE)


def receive(control: socket.socket) -> tuple[tuple[object, ...], list[int]]:
    """The next request and its descriptors. It is empty if there was no room for them."""
    header, rights, flags, _ = control.recvmsg(_LENGTH.size, _FD_SPACE)
    if not header:
        raise EOFError
    fds = list(array("i", rights[0][2])) if rights else []
    for fd in fds:
        os.set_inheritable(fd, False)
    (length,) = _LENGTH.unpack(header)
    body = control.recv(length, socket.MSG_WAITALL) if length else b""
    if flags & int(socket.MSG_CTRUNC):
        return (), fds
    if not length:
        with open(fds.pop(), "rb") as file:
            body = file.read()
    return marshal.loads(body), fds
