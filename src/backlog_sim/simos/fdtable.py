"""A process's table of descriptors, and the system calls on it."""

import errno
import os
import re
from collections.abc import Callable, Collection
from functools import partial
from signal import SIGPIPE
from typing import Any

from backlog_sim.engine.waiting import Wait
from backlog_sim.simos import real
from backlog_sim.simos.calls import TURN, Syscall, os_error
from backlog_sim.simos.descriptors import POLLNVAL, Description, RealFile, open_path
from backlog_sim.simos.pipes import End, Socket, new_pipe, new_socket_pair
from backlog_sim.simos.table import ProcessTable

FIRST_FD = 2**21
"""The host's first simulated descriptor. By default Linux allows no real one from 2**20 up."""
STREAMS = ("stdin", "stdout", "stderr")
_OWN_FD = re.compile(r"/(?:dev|proc/self)/fd/(\d+)|/dev/(stdin|stdout|stderr)")


class DescriptorTable:
    """The part of a process that has descriptors."""

    cwd: str

    def __init__(self, system: ProcessTable[Any], is_host: bool) -> None:
        self.system = system
        self.is_host = is_host
        self.fds: dict[int, Description] = {}
        self.close_on_exec: set[int] = set()
        self.streams: list[Description | None] = []
        """Its stdin, stdout and stderr as it was started."""
        self.sealed = False
        """Its program is Python that opens files here too, so no number that it uses is a real descriptor."""
        self.transfers = 0
        """How many reads and writes have moved data."""

    def note(self, text: str) -> None:
        raise NotImplementedError

    def receive(self, number: int) -> None:
        raise NotImplementedError

    # Opening and closing

    def pipe(self) -> tuple[int, int]:
        """Like every new descriptor in Python, the two are not inheritable."""
        reader, writer = new_pipe(self.system)
        return self.install(reader), self.install(writer)

    def socketpair(self) -> tuple[int, int]:
        first, second = new_socket_pair(self.system)
        return self.install(first), self.install(second)

    def open(self, path: str, flags: int, mode: int = 0o666) -> int:
        if own := _OWN_FD.fullmatch(path):
            fd = int(own[1]) if own[1] else STREAMS.index(own[2])
            if fd not in self.fds:
                raise os_error(errno.ENOENT, path)
            return self.dup(fd)
        if not path:
            raise os_error(errno.ENOENT, path)
        return self.install(open_path(self.system.real_files, os.path.join(self.cwd, path), flags, mode))

    def install(self, description: Description, lowest: int = 0) -> int:
        """Gives it the lowest free number."""
        fd = max(lowest, FIRST_FD) if self.is_host else lowest
        while fd in self.fds:
            fd += 1
        description.references += 1
        self.fds[fd] = description
        self.close_on_exec.add(fd)
        return fd

    def dup(self, fd: int, lowest: int = 0) -> int:
        return self.install(self.shared(fd), lowest)

    def dup2(self, fd: int, target: int, inheritable: bool = True) -> int:
        if target < 0:
            raise os_error(errno.EBADF)
        description, replaced = self.shared(fd), self.fds.get(target)
        description.references += 1
        self.fds[target] = description
        if fd != target:
            self.set_inheritable(target, inheritable)
        if replaced is not None:
            replaced.release()
        return target

    def close(self, fd: int) -> None:
        description = self.description(fd)
        del self.fds[fd]
        self.close_on_exec.discard(fd)
        description.release()

    def close_for_exit(self) -> bool:
        """Closes all that it writes to and, unless another process can tell, then all that it reads from.
        Returns whether it stopped because one can tell."""
        for inputs_too in (False, True):
            closing = {fd: each for fd, each in self.fds.items() if each.writable or inputs_too}
            for fd in closing:
                self.close(fd)
            ends = [end for end in closing.values() if isinstance(end, End)]
            if any(end.peer.references and not end.references for end in ends):
                return True
        return False

    def shutdown(self, fd: int, how: int) -> None:
        description = self.description(fd)
        if not isinstance(description, Socket):
            raise os_error(errno.ENOTSOCK)
        description.shutdown(how)

    # Flags and state

    def description(self, fd: int) -> Description:
        description = self.fds.get(fd)
        if description is None:
            raise os_error(errno.EBADF)
        return description

    def shared(self, fd: int) -> Description:
        """What a copy of `fd` refers to. The host may also name one of its real descriptors."""
        if self.is_host and fd < FIRST_FD and fd not in self.fds:
            return RealFile(self.system.real_files, real.dup(fd))
        return self.description(fd)

    def gives_up_pipe_end(self, closing: Collection[int]) -> bool:
        """Whether closing these would leave it without some end, which may show at the other end."""
        kept = [description for fd, description in self.fds.items() if fd not in closing]
        return any(isinstance(end := self.fds.get(fd), End) and end not in kept for fd in closing)

    def get_inheritable(self, fd: int) -> bool:
        self.description(fd)
        return fd not in self.close_on_exec

    def set_inheritable(self, fd: int, inheritable: bool) -> None:
        self.description(fd)
        (self.close_on_exec.discard if inheritable else self.close_on_exec.add)(fd)

    def inheritable_fds(self) -> dict[int, int]:
        """What an exec keeps, in the form that `spawn` takes."""
        return {fd: fd for fd in self.fds if fd not in self.close_on_exec}

    def get_blocking(self, fd: int) -> bool:
        return self.description(fd).blocking

    def set_blocking(self, fd: int, blocking: bool) -> None:
        self.description(fd).blocking = blocking

    def file_type(self, fd: int) -> int:
        """The `S_IFMT` bits of `st_mode`."""
        return self.description(fd).file_type

    def available(self, fd: int) -> int:
        """FIONREAD."""
        return self.description(fd).available()

    def poll_events(self, fd: int) -> int:
        description = self.fds.get(fd)
        return POLLNVAL if description is None else description.events()

    # Reading and writing

    def read(self, fd: int, size: int) -> Syscall[bytes]:
        source = self.fds.get(fd)
        if source is None or not (size > 0 and source.readable and source.blocking) or source.can_read():
            yield TURN
            source = self.description(fd)
        if size < 0:
            raise os_error(errno.EINVAL)
        if not source.readable:
            raise os_error(errno.EBADF)
        if not size:
            return b""
        if not source.can_read():
            if not source.blocking:
                raise os_error(errno.EAGAIN)
            yield from self._block(source, source.can_read, source.awaited_data)
        data = source.read(size)
        self.transfers += bool(data)
        if not self.is_host:
            self.note(f"reads {_amount(len(data)) if data else 'end of file'} from {self._name(fd, source)}")
        return data

    def write(self, fd: int, data: bytes) -> Syscall[int]:
        """Unless the descriptor is non-blocking or the reader goes away, it writes all."""
        sink, size, done = self.fds.get(fd), len(data), 0
        if sink is None or not (size and sink.writable and sink.blocking) or sink.can_write(size):
            yield TURN
            sink = self.description(fd)
        if not sink.writable:
            raise os_error(errno.EBADF)
        while done < size:
            if not sink.can_write(size - done):
                if not sink.blocking:
                    if done:
                        break
                    raise os_error(errno.EAGAIN)
                yield from self._block(sink, partial(sink.can_write, size - done), sink.awaited_room)
            try:
                taken = sink.write(memoryview(data)[done:] if done else data)
            except BrokenPipeError:
                self.receive(SIGPIPE)
                if done:
                    break
                raise
            done += taken
            self.transfers += 1
            if not self.is_host:
                self.note(f"writes {_amount(taken)} to {self._name(fd, sink)}")
        return done

    def _block(self, on: Description, holds: Callable[[], bool], what: Callable[[], str]) -> Syscall[None]:
        """As in Linux, the call keeps the file open even if another thread closes the descriptor."""
        if not self.is_host:  # a kill must free the file at once
            yield Wait(holds, what)
            return
        on.references += 1
        try:
            yield Wait(holds, what)
        finally:
            on.release()

    def _name(self, fd: int, description: Description) -> str:
        """A copy of a standard stream goes by that stream's name."""
        if description in self.streams and description not in self.streams[fd : fd + 1]:
            fd = self.streams.index(description)
        return f"its {STREAMS[fd]}" if fd < len(STREAMS) else f"descriptor {fd}"


def _amount(size: int) -> str:
    return "1 byte" if size == 1 else f"{size:,} bytes"
