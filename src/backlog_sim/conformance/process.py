"""An adapter's process: lines in and out, within limits, and nothing left of it afterwards."""

import os
import select
import shlex
import subprocess
import tempfile
import time
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import psutil

from backlog_sim.conformance.cleanup import MARK, clean_up, start_guard
from backlog_sim.conformance.protocol.messages import Hello, Message, Reply
from backlog_sim.conformance.protocol.reader import AdapterError, excerpt, read_line, read_result
from backlog_sim.conformance.protocol.wire import VERSION, line_of

_BLOCK = 1 << 16
_TAIL_BYTES = 4096
_TAIL_LINES = 15
_BOM = b"\xef\xbb\xbf"


class Limits(NamedTuple):
    hello_s: float = 30
    reply_s: float = 10
    exit_s: float = 2
    line_bytes: int = 32 << 20
    stderr_bytes: int = 16 << 20


class AdapterProcess:
    """Starts the command and takes its hello. After an `AdapterError` it is stopped: make a new one."""

    def __init__(self, command: str, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._last_id = 0
        self._unsent = bytearray()
        self._partial = bytearray()
        self._lines: deque[bytes] = deque()
        self._sent: deque[bytes] = deque()
        """The requests for which no line has come back yet."""
        self._recent: deque[tuple[str, bytes]] = deque(maxlen=6)
        self._stderr = b""
        self._stderr_bytes = 0
        self._ended = False
        self.directory = tempfile.mkdtemp(prefix="adapter-")
        """The adapter's TMPDIR, which is removed when it stops."""
        self._child = _start(command, self.directory)
        guard = start_guard(self._child.pid, self.directory)
        self._stop = weakref.finalize(self, _destroy, self._child, guard, self.directory)
        assert self._child.stdin and self._child.stdout and self._child.stderr  # noqa: PT018
        self._in, self._out, self._err = pipes = [
            pipe.fileno() for pipe in (self._child.stdin, self._child.stdout, self._child.stderr)
        ]
        self.stdin_inode = os.fstat(self._in).st_ino
        self._poll = select.poll()
        for pipe in pipes:
            os.set_blocking(pipe, False)
        for pipe in pipes[1:]:
            self._poll.register(pipe, select.POLLIN)
        try:
            self.hello: Hello = self.ask("hello", self.limits.hello_s, protocol=VERSION)
        except BaseException:
            self._stop()
            raise

    @property
    def stopped(self) -> bool:
        return not self._stop.alive

    def send(self, op: str, **fields: object) -> int:
        """Never blocks. Returns the request's id."""
        id = self._last_id = self._last_id + 1
        self.send_lines([line_of({"id": id, "op": op, **fields})], resets=op == "reset")
        return id

    def send_lines(self, lines: Sequence[bytes], resets: bool = False) -> None:
        if resets:
            self._stderr_bytes = 0
        self._sent += lines
        self._unsent += b"".join(lines)
        self._flush()

    def receive(self, timeout_s: float) -> Message | None:
        """The next message, or None if none comes in time."""
        line = self._receive_line(timeout_s)
        return None if line is None else self.read(line)

    def line_for(self, what: str, timeout_s: float | None = None) -> bytes:
        """The next line, which is due. `what` names the request, for the reader."""
        timeout_s = timeout_s or self.limits.reply_s
        line = self._receive_line(timeout_s)
        if line is None:
            advice = "Does it flush stdout after each line?"
            self.fail(
                f"the adapter hangs: it has not answered {what} in {timeout_s:g} s",
                "It has printed part of a line, with no newline." if self._partial else advice,
            )
        return line

    def read(self, line: bytes, id: int | None = None) -> Message:
        """With `id`, the line must answer that request."""
        try:
            message = read_line(line.removeprefix(_BOM))
        except AdapterError as error:
            self.fail(error.message, *error.details)
        if id is not None and getattr(message, "id", None) != id:
            self.fail(f"the adapter was to answer the request with id {id}, and sent this: {excerpt(line)}")
        return message

    def ask(self, op: str, timeout_s: float | None = None, /, **fields: object) -> Any:
        """The result of one request, made while no other is in flight."""
        id = self.send(op, **fields)
        message = self.read(self.line_for(f"`{op}`", timeout_s), id)
        if not isinstance(message, Reply):
            self.fail(f"the adapter made a seam request in `{op}`, which must only reply")
        return self.result(op, message)

    def result(self, op: str, reply: Reply) -> Any:
        try:
            return read_result(op, reply)
        except AdapterError as error:
            self.fail(error.message, *error.details)

    def fail(self, message: str, *details: str) -> NoReturn:
        raise self.abort(message, *details)

    def abort(self, message: str, *details: str) -> AdapterError:
        """Kills the adapter, and gives an error that ends with its last lines and its stderr."""
        if not self.stopped:
            self._read_stderr()
        self._stop()
        exchange = [f"  {way} {excerpt(line)}" for way, line in self._recent]
        tail = [f"  {excerpt(line)}" for line in self._stderr.splitlines()[-_TAIL_LINES:]]
        stderr = ["The end of its stderr:", *tail] if tail else ["Its stderr is empty."]
        return AdapterError(message, *details, "The last lines to and from it:", *exchange, *stderr)

    def stop(self) -> None:
        """Ends its input and gives it a moment to go, then kills whatever is left. Safe to repeat."""
        try:
            if not self.stopped and self._child.stdin is not None:
                self._child.stdin.close()
                self._await_exit()
        finally:
            self._stop()

    def _receive_line(self, timeout_s: float) -> bytes | None:
        if self._sent:
            self._recent.append((">", self._sent.popleft()))
        deadline = time.monotonic() + timeout_s
        while not self._lines:
            left_s = deadline - time.monotonic()
            if self.stopped:
                raise AdapterError("the adapter has been stopped")
            if self._ended:
                self._died()
            # In slices, as a child of a dead adapter may keep its pipes open.
            if not self._pump(min(max(left_s, 0), 0.001 if self._unsent else 0.1)):
                self._ended = self._has_exited() and not self._pump(0)
            if left_s <= 0 and not self._lines:
                return None
        self._recent.append(("<", self._lines[0]))
        return self._lines.popleft()

    def _flush(self) -> None:
        if self._child.stdin is None or self._child.stdin.closed:
            return
        try:
            del self._unsent[: os.write(self._in, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # `receive` finds out why
            self._unsent.clear()

    def _pump(self, timeout_s: float) -> bool:
        """Moves what the pipes will take and give. Returns whether stdout had anything."""
        if self._unsent:
            self._flush()
        ready = dict(self._poll.poll(timeout_s * 1000))
        if self._err in ready:
            self._read_stderr()
            if self._stderr_bytes > self.limits.stderr_bytes:
                self.fail(
                    f"the adapter floods stderr: over {self.limits.stderr_bytes:,} bytes in one execution"
                )
        if self._out not in ready:
            return False
        block = os.read(self._out, _BLOCK)
        self._ended = not block
        self._partial += block
        if b"\n" in block or self._ended:
            *lines, rest = bytes(self._partial + b"\n" * self._ended).split(b"\n")
            self._lines += [line for line in lines if line.strip()]
            self._partial = bytearray(rest)
        if len(self._partial) > self.limits.line_bytes:
            self.fail(
                f"the adapter floods stdout: a line of over {self.limits.line_bytes:,} bytes",
                excerpt(bytes(self._partial[:_TAIL_BYTES])),
            )
        return True

    def _read_stderr(self) -> None:
        with suppress(BlockingIOError, KeyError):
            block = os.read(self._err, 16 * _BLOCK)
            self._stderr = (self._stderr + block[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            self._stderr_bytes += len(block)
            if not block:
                self._poll.unregister(self._err)

    def _has_exited(self) -> bool:
        """Looks without reaping, so that the pid still names the adapter's process group."""
        try:
            return bool(psutil.Process(self._child.pid).status() == psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return True

    def _await_exit(self) -> bool:
        deadline = time.monotonic() + self.limits.exit_s
        while not (exited := self._has_exited()) and time.monotonic() < deadline:
            self._read_stderr()
            time.sleep(0.005)
        return exited

    def _died(self) -> NoReturn:
        if not self._await_exit():
            self.fail("the adapter closed its stdout")
        self._read_stderr()
        self._stop()
        code = self._child.returncode
        how = f"exited with status {code}" if code >= 0 else f"was killed by signal {-code}"
        self.fail(f"the adapter {how} while the harness waited for it")


def _start(command: str, directory: str) -> "subprocess.Popen[bytes]":
    try:
        if not (argv := shlex.split(command)):
            raise ValueError("the command is empty")
        return subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, "TMPDIR": directory, MARK: directory},
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        os.rmdir(directory)
        raise AdapterError(f"cannot start the adapter `{excerpt(command)}`: {error}") from None


def _destroy(child: "subprocess.Popen[bytes]", guard: "subprocess.Popen[bytes]", directory: str) -> None:
    clean_up(child.pid, directory)
    guard.kill()
    with child, guard:  # closes their pipes, and reaps them
        pass
