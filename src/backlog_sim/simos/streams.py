"""Reading and writing as simulated programs do it, in as few steps as is true."""

import errno
import os
import stat

from backlog_sim.simos import real
from backlog_sim.simos.calls import Syscall
from backlog_sim.simos.descriptors import RealFile
from backlog_sim.simos.pipes import End
from backlog_sim.simos.process import Process


def put(process: Process, fd: int, data: str | bytes) -> Syscall[int]:
    """Writes all of it. Returns the errno, or 0."""
    sink = process.fds.get(fd)
    if not data:
        return 0
    if sink is None or not sink.writable:
        return errno.EBADF
    rest = b"" if sink.discards else os.fsencode(data)
    try:
        while rest:
            rest = rest[(yield from process.write(fd, rest)) :]
    except OSError as error:
        return error.errno or errno.EIO
    return 0


def get(process: Process, fd: int, size: int) -> Syscall[bytes]:
    source = process.description(fd)
    if source.discards and source.readable:
        return source.read(size)
    return (yield from process.read(fd, size))


def get_to_newline(process: Process, fd: int) -> Syscall[bytes]:
    """What there is of the next line, and nothing past it. Shells read byte by byte; this is one step."""
    source = process.description(fd)
    if isinstance(source, End):
        data = yield from process.read(fd, 1)
        if data in (b"", b"\n"):
            return data
        return data + source.read(source.incoming.data.find(b"\n") + 1 or len(source.incoming.data))
    data = yield from get(process, fd, 4096)
    line, newline, rest = data.partition(b"\n")
    if rest and isinstance(source, RealFile) and source.file_type == stat.S_IFREG:
        real.lseek(source.fd, -len(rest), os.SEEK_CUR)
    return line + newline
