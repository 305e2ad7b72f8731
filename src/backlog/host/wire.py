"""What passes between a host and its watcher. Both import it, so it needs only the standard library.

Nothing here can be left half done by an interruption, and none of it needs a lock:

- The *control* socket carries requests, one way. Each is a single write that the kernel keeps whole.
- A *line* is a socket that one caller owns. It gets the reply to a spawn, then a byte when the root ends.
- The *board* is shared memory with one word for each tree, so a look costs no descriptor and no waiting.
"""

import _socket
import marshal
import mmap
import os
import struct
import sys
from array import array
from collections.abc import Sequence
from io import BufferedRandom

LINUX = sys.platform == "linux"
ACKNOWLEDGED = sys.platform == "darwin"
"""There a descriptor is lost if its sender closes it before it has arrived, so the host awaits a receipt."""

SPAWN, NOTIFY, DOOM, SWEEP, PAGE, INHERIT = range(6)
"""Requests: start a tree; write to a line when it ends; kill trees; clear a directory after the host; map
another page of the board; kill what earlier watchers started, after the host."""

REPLY = struct.Struct("ii")
"""One of the outcomes below, then the pid or the errno."""
STARTED, BAD_COMMAND, BAD_DIRECTORY, BAD_STORAGE, STARTED_UNMARKED = range(5)

PAGE_SLOTS = 512
"""The board grows by pages of 4 KiB, since each is a file and counts against `ulimit -f`."""
RETIRED = 0
"""The slot in which a host says that another watcher has taken over its cleaning up."""

# A word is the low part of the tree's mark, these flags, and the exit code or the signal's number.
# Bits are only ever added. ENDED is said of the root, GONE of the whole tree, and DRAINED of its pipes.
ENDED, SIGNALLED, GONE, OVER_LIMIT, DRAINED, TIMED_OUT = (1 << bit for bit in range(8, 14))
CODE = 0xFF
STATE = 0xFFFF

MARKER = b"\xfebacklog:\xf9\xfc\xf8\xfd\xfa\xfb\xf7" * 256
"""Begins a scratch file that a command could reopen. A whole page, so that writes and copies stay aligned."""

_LENGTH = struct.Struct("I")
_MOST_INLINE = 16384 if LINUX else 1024  # a longer write may be split, and another thread's get between
_FD_SPACE = _socket.CMSG_SPACE(4 * array("i").itemsize)
_NO_SIGPIPE = getattr(_socket, "MSG_NOSIGNAL", 0)


def stamp(mark: int) -> int:
    """The bits that tell this tree's word on the board from that of an earlier tree in the same slot."""
    return (mark & 0xFFFF_FFFF_FFFF) << 16


def open_page(fd: int) -> memoryview:
    return memoryview(mmap.mmap(fd, PAGE_SLOTS * 8)).cast("Q")


def open_fd(path: str, flags: int, mode: int = 0o600) -> int:
    """`os.open`, for a caller whose very next statement is the `try` that closes it.

    Python runs signal handlers when a call to C returns, so Ctrl-C during `os.open` would lose the
    descriptor. It runs none after unpacking, nor on a return from Python.
    """
    [fd] = map(os.open, [path], [flags], [mode])
    return fd


def nameless_file(content: bytes) -> BufferedRandom:
    if hasattr(os, "memfd_create"):
        return _nameless_file(content, None)
    # Not `tempfile`: Ctrl-C makes it leave files, and it takes a lack of descriptors for a bad directory.
    errors = []
    for directory in (os.environ.get("TMPDIR") or "/tmp", "/tmp", "/var/tmp"):
        try:
            return _nameless_file(content, directory)
        except OSError as error:
            errors.append((error.errno, error.strerror, directory))
    raise OSError(*errors[0])


def _nameless_file(content: bytes, directory: str | None) -> BufferedRandom:
    if directory is None:
        file = open(os.memfd_create("backlog"), "w+b")  # noqa: SIM115
    else:
        path = f"{directory}/backlog-{os.urandom(8).hex()}"
        try:
            file = open(path, "x+b", opener=open_fd)  # noqa: SIM115
        finally:
            try:  # noqa: SIM105 - Ctrl-C could strike as `suppress` begins
                os.unlink(path)
            except OSError:
                pass
    try:
        file.write(content)
        file.seek(0)
    except BaseException:
        file.raw.close()  # not `file`, which would try the write again
        raise
    return file


def frame(request: tuple[object, ...]) -> tuple[bytes, BufferedRandom | None]:
    """What to write for a request. A long one goes in a file, to be sent as the last descriptor."""
    body = marshal.dumps((ACKNOWLEDGED, request))  # type: ignore[arg-type]
    if len(body) <= _MOST_INLINE:
        return _LENGTH.pack(len(body)) + body, None
    return _LENGTH.pack(0), nameless_file(body)


def write(control: _socket.socket, data: bytes, fds: Sequence[int]) -> None:
    rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, array("i", fds))] if fds else []
    control.sendmsg([data], rights, _NO_SIGPIPE)


def receive(control: _socket.socket) -> tuple[tuple[object, ...], list[int]]:
    """The next request and its descriptors, the first of them a line. It is empty if they found no room."""
    header, rights, flags, _ = control.recvmsg(_LENGTH.size, _FD_SPACE)
    if not header:
        raise EOFError
    fds = list(array("i", rights[0][2])) if rights else []
    for fd in fds:
        os.set_inheritable(fd, False)
    (length,) = _LENGTH.unpack(header)
    body = control.recv(length, _socket.MSG_WAITALL) if length else b""
    if flags & _socket.MSG_CTRUNC:
        return (), fds
    if not length:
        with open(fds.pop(), "rb") as file:
            body = file.read()
    wants_receipt, request = marshal.loads(body)
    if wants_receipt and fds:
        tell(fds[0], b".")
    return request, fds


def tell(line: int, data: bytes) -> None:
    try:  # noqa: SIM105 - twice for each command, where `suppress` shows in a profile
        os.write(line, data)
    except OSError:
        pass
