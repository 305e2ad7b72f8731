"""The harness's end of its puppets."""

import marshal
import os
import select
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

PATIENCE_S = 30.0
"""How long anything that must happen may take. Only a failure ever waits it out."""
_SCRIPT = str(Path(__file__).with_name("child.py"))
_LONGEST_ADDRESS = 100


class Gone(Exception):
    """The puppet died before it confirmed a step."""


def _readable(line: socket.socket, timeout_s: float) -> bool:
    poll = select.poll()  # no Python clock, which a test may have frozen
    poll.register(line, select.POLLIN)
    return bool(poll.poll(timeout_s * 1000))


def eventually(condition: Callable[[], object], timeout_s: float = PATIENCE_S) -> bool:
    """For what the system has no way to announce. It counts its pauses, and reads no clock."""
    pause_s, waited_s = 0.0001, 0.0
    while not condition():
        if waited_s >= timeout_s:
            return False
        select.select([], [], [], pause_s)
        waited_s += pause_s
        pause_s = min(pause_s * 1.5, 0.02)
    return True


class Puppet:
    """One process. A step returns once it is done; it raises `OSError` if it failed, and `Gone` on death."""

    def __init__(self, line: socket.socket, troupe: "Puppets") -> None:
        self._line = line
        self._troupe = troupe
        line.settimeout(PATIENCE_S)
        hello: tuple[str, int] = self._hear()
        self.name, self.pid = hello
        try:
            self._process = psutil.Process(self.pid)
        except psutil.NoSuchProcess:
            raise Gone(self.name) from None

    def write(self, stream: str, data: bytes) -> None:
        """`stream` is `out` or `err`. It blocks while a pipe is full, for at most `PATIENCE_S`."""
        self._ask(stream, data)

    def reopen(self, stream: str) -> None:
        """As `: >/dev/stdout` does."""
        self._ask("reopen", stream)

    def child(self, name: str) -> "Puppet":
        """Forks. The child shares the output, and SIGTERM kills it."""
        self._ask("child", name)
        return self._troupe.expect(name)

    def on_term(self, action: str | int | None) -> None:
        """`ignore`, an exit code, or None to die of it."""
        self._ask("on_term", action)

    def stdin_inode(self) -> object:
        return self._ask("stdin")

    def daemonize(self) -> None:
        """A child leaves its parent's session and process group."""
        self._ask("daemonize")

    def hold_term(self) -> None:
        """From now on a SIGTERM stays pending until `take_term`, in its later children too."""
        self._ask("hold_term")

    def has_term(self) -> bool:
        return bool(self._ask("has_term"))

    def take_term(self) -> None:
        """Lets a pending SIGTERM land. If that ends the puppet, it is dead on return."""
        try:
            self._ask("take_term")
        except Gone:
            self.wait_dead()

    def exit(self, code: int) -> None:
        """It is dead on return, though its parent may not know yet."""
        self._say("exit", code)
        if not self.wait_dead():
            raise TimeoutError(f"{self.name} did not exit")

    def alive(self) -> bool:
        """Whether it still answers. One that has been sent SIGKILL never does."""
        try:
            self._ask("ping")
        except Gone:
            return False
        return True

    def wait_dead(self, timeout_s: float = PATIENCE_S) -> bool:
        """Whether it died in that time. Its socket closes a moment before the system calls it dead."""
        return _readable(self._line, timeout_s) and eventually(self._is_dead)

    def fileno(self) -> int:
        """Between steps, readable only once the puppet is dying."""
        return self._line.fileno()

    def _is_dead(self) -> bool:
        try:
            return not self._process.is_running() or self._process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def _ask(self, step: str, value: bytes | str | int | None = None) -> object:
        self._say(step, value)
        number, answer = self._hear()
        if number:
            raise OSError(number, os.strerror(number))
        return answer

    def _say(self, step: str, value: bytes | str | int | None) -> None:
        body = marshal.dumps((step, value))
        try:
            self._line.sendall(len(body).to_bytes(4) + body, getattr(socket, "MSG_NOSIGNAL", 0))
        except ConnectionError:
            raise Gone(self.name) from None

    def _hear(self) -> Any:
        return marshal.loads(self._take(int.from_bytes(self._take(4))))

    def _take(self, count: int) -> bytes:
        data = b""
        with suppress(ConnectionError):
            while len(data) < count and (more := self._line.recv(count - len(data))):
                data += more
        if len(data) < count:
            raise Gone(getattr(self, "name", "a puppet"))
        return data


class Puppets:
    """A socket in a private directory, and the puppets that have called it. They die when it closes."""

    def __init__(self, inside: str | None = None) -> None:
        """The directory is made `inside` another, by default the temporary one."""
        inside = inside or tempfile.gettempdir()
        fits = len(os.fsencode(inside)) + len("/puppets-12345678/s") <= _LONGEST_ADDRESS
        self._directory = tempfile.mkdtemp(prefix="puppets-", dir=inside if fits else "/tmp")
        self._address = f"{self._directory}/s"
        self._lines: list[socket.socket] = []
        self._arrived: list[Puppet] = []
        self._unclaimed: list[Puppet] = []
        self._door = socket.socket(socket.AF_UNIX)
        try:
            self._door.bind(self._address)
            self._door.listen(128)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def argv(self, name: str) -> list[str]:
        """Starts a puppet of that name. It needs no environment, directory or input."""
        return [sys.executable, "-I", "-S", _SCRIPT, self._address, name]

    def fileno(self) -> int:
        """Readable when a puppet is calling."""
        return self._door.fileno()

    def arrival(self, timeout_s: float = PATIENCE_S) -> Puppet | None:
        """The next puppet to call, or None if none does in that time."""
        return self._unclaimed.pop(0) if self._unclaimed else self._admit(timeout_s)

    def expect(self, name: str, timeout_s: float = PATIENCE_S) -> Puppet:
        """The next puppet of that name. Others that call meanwhile are kept for later."""
        while not (found := [puppet for puppet in self._unclaimed if puppet.name == name]):
            if (puppet := self._admit(timeout_s)) is None:
                raise TimeoutError(f"{name} did not start")
            self._unclaimed.append(puppet)
        self._unclaimed.remove(found[0])
        return found[0]

    def dismiss(self) -> None:
        """Ends every puppet that has called, and waits for their deaths. Others can be started afterwards."""
        arrived, self._arrived, self._unclaimed = self._arrived, [], []
        try:
            for puppet in arrived:
                with suppress(psutil.Error):
                    puppet._process.kill()  # psutil checks that the pid is still that process's
            for puppet in arrived:
                puppet.wait_dead()
        finally:
            while self._lines:
                self._lines.pop().close()

    def close(self) -> None:
        try:
            self._door.close()
            self.dismiss()
        finally:
            shutil.rmtree(self._directory, ignore_errors=True)

    def _admit(self, timeout_s: float) -> Puppet | None:
        while _readable(self._door, timeout_s):
            self._lines.append(self._door.accept()[0])
            with suppress(Gone):  # it was killed as it called
                self._arrived.append(Puppet(self._lines[-1], self))
                return self._arrived[-1]
        return None
