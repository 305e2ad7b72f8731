"""Scratch directories, and reading the files in them.

A file that the command writes to itself begins with a marker. A command that reopens the file wipes the
marker, which is the only sign that output was lost (S6). No caller sees it. Behind pipes there is no need for
one, and the watcher makes the files while the command is starting.
"""

import errno
import itertools
import os
import shutil
import tempfile
from contextlib import suppress

from backlog.host.watchers import this_host
from backlog.host.wire import MARKER, open_fd
from backlog.seams import PIPED, Identity, Piece
from backlog.values import STREAMS, Stream

_LEAST_REMNANT = 4
"""The fewest bytes that count as the marker's end. A shorter match could be the command's own output."""
_WHOLE = ".whole"
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # a command could have put a link or a FIFO there
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_COPY_BYTES = 1 << 18
_tables = itertools.count(1)


class TempScratch:
    """A private directory for each command, straight in `root`: by default the temporary directory."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self._root = None if root is None else os.path.abspath(root)

    def identify(self) -> Identity:
        return Identity(os.getpid(), next(_tables), os.urandom(4).hex())

    def create(self, name: str) -> str:
        root = self._root or os.path.abspath(os.environ.get("TMPDIR") or _temporary_directory())
        host = this_host()
        host.guard(root)
        directory = f"{root.rstrip('/')}/backlog-{name.removesuffix(PIPED)}-{host.token}{os.urandom(6).hex()}"
        if piped := name.endswith(PIPED) and _has_room(root):
            directory += PIPED
        try:
            try:
                os.mkdir(directory, 0o700)
            except FileNotFoundError:  # a cleaner took the root
                os.makedirs(root, 0o700, exist_ok=True)
                os.mkdir(directory, 0o700)
            for stream in () if piped else STREAMS:
                fd = open_fd(f"{directory}/{stream}", _CREATE)
                try:
                    if os.write(fd, MARKER) < len(MARKER):
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                finally:
                    os.close(fd)
            return directory
        except BaseException as error:
            if not isinstance(error, FileExistsError):
                shutil.rmtree(directory, ignore_errors=True)
            if isinstance(error, OSError):
                error.filename = root
            raise

    def keep(self, directory: str, stream: Stream) -> str:
        path = f"{directory}/{stream}"
        whole = path + _WHOLE
        if directory.endswith(PIPED):
            os.lstat(path)
            return path
        if os.path.exists(whole):
            return whole
        with open(open_fd(path, _READ), "rb", buffering=0) as source:
            size = os.fstat(source.fileno()).st_size  # what a command left behind may go on writing
            start, end = _marker_in(source.fileno())
            if start == end:
                return path
            try:
                with open(open_fd(whole, _CREATE), "wb") as copy:
                    copy.write(source.read(start))
                    copy.flush()
                    _copy_around_holes(source.fileno(), copy.fileno(), end, size)
            except BaseException:
                with suppress(OSError):
                    os.unlink(whole)
                raise
        return whole

    def remove(self, directory: str) -> None:
        try:
            for stream in STREAMS:
                with suppress(FileNotFoundError):
                    os.unlink(f"{directory}/{stream}")
            os.rmdir(directory)
        except OSError:  # it holds more, or has gone
            with suppress(FileNotFoundError):
                shutil.rmtree(directory)
        except BaseException:  # after Ctrl-C nobody would try again
            shutil.rmtree(directory, ignore_errors=True)
            raise


class FileReader:
    """Reads the files that `TempScratch` made."""

    def read(self, directory: str, stream: Stream, offset: int, limit: int) -> Piece:
        fd = open_fd(f"{directory}/{stream}", _READ)
        try:
            if directory.endswith(PIPED):
                size = os.lseek(fd, 0, os.SEEK_END)
                return Piece(os.pread(fd, min(limit, size - offset), offset) if offset < size else b"", size)
            while True:
                start, end = marker = _marker_in(fd)
                size = max(os.lseek(fd, 0, os.SEEK_END) - (end - start), 0)
                stop = min(offset + limit, size)
                data = os.pread(fd, min(stop, start) - offset, offset) if offset < min(stop, start) else b""
                if (after := max(offset, start)) < stop:
                    data += os.pread(fd, stop - after, after + end - start)
                if start == end or _marker_in(fd) == marker:  # else it was truncated under this read
                    return Piece(data, size, marker != (0, len(MARKER)))
        finally:
            os.close(fd)


def _temporary_directory() -> str:
    """As `tempfile.gettempdir`, except that it never falls back on the working directory."""
    usual = [*filter(None, map(os.environ.get, ("TEMP", "TMP"))), "/tmp", "/var/tmp"]
    chosen = tempfile.tempdir
    if chosen and (chosen in usual or not _is_working_directory(chosen)):
        return os.fsdecode(chosen)
    return next((path for path in usual if os.access(path, os.W_OK)), usual[0])


def _is_working_directory(path: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(path, os.curdir)
    return False


def _has_room(root: str) -> bool:
    """If it may not have, writing the markers finds out before the command has started."""
    try:
        disk = os.statvfs(root)
    except OSError:
        return False
    return disk.f_bavail * disk.f_frsize >= 2 * len(MARKER) and (disk.f_favail >= 3 or not disk.f_files)


def _marker_in(fd: int) -> tuple[int, int]:
    """Where the marker is, or what is left of it after a write over its start or a cut through it."""
    head = os.pread(fd, len(MARKER), 0)
    if head == MARKER:
        return 0, len(head)
    remnant = len(os.path.commonprefix([head[::-1], MARKER[: len(head)][::-1]]))  # noqa: RUF071
    return (len(head) - remnant, len(head)) if remnant >= _LEAST_REMNANT else (0, 0)


def _copy_around_holes(source: int, target: int, start: int, end: int) -> None:
    """Appends a range of one file to another. A command can make a hole of any size at once, for nothing."""
    shift = os.lseek(target, 0, os.SEEK_CUR) - start
    while start < end:
        try:
            start = os.lseek(source, start, os.SEEK_DATA)
            stop = min(os.lseek(source, start, os.SEEK_HOLE), end)
        except OSError as error:
            if error.errno != errno.ENXIO or os.fstat(source).st_size < end:
                raise
            break  # the rest is a hole
        _copy(source, target, start, stop, os.lseek(target, start + shift, os.SEEK_SET))
        start = stop
    os.ftruncate(target, end + shift)


def _copy(source: int, target: int, start: int, end: int, position: int) -> None:
    """Writes a range of one file to another, which is at `position`."""
    with suppress(OSError, AttributeError):  # in the kernel where it can be, which takes half the time
        os.posix_fallocate(target, position, end - start)
        while start < end and (copied := os.copy_file_range(source, target, end - start, start)):
            start += copied
    while start < end:
        block = os.pread(source, min(end - start, _COPY_BYTES), start)
        if not block:
            raise OSError(errno.EIO, "the file was truncated while it was copied")
        start += os.write(target, block)
