"""All that the table asks of the world. `backlog.host` has the real ones.

Every seam is called with the table unlocked, from any thread, and perhaps from a finalizer or a signal
handler that interrupted another seam call. A seam says that the system refused by raising `OSError`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

from backlog.values import Chunk, Command, Ended, Signalled, Stream, Unknown

__all__ = [
    "Exit",
    "Identity",
    "Lock",
    "Piece",
    "Poller",
    "Process",
    "Reader",
    "ScratchStore",
    "Sink",
    "Spawner",
    "Stream",
]


PIPED = "-piped"
"""Ends the name of a scratch directory whose files the command cannot reopen, so they need no marker."""


class _Exit(NamedTuple):
    ending: Ended | Signalled | Unknown
    survivors: bool = False
    """Whether something that the command started still lives (H6). Once false, it stays false."""
    over_disk_limit: bool = False
    """Whether its output passed the limit, or the disk refused some of it."""


class Exit(_Exit):
    """What a look finds once the command's own process has ended.

    It unpacks and compares as a tuple of three. The keywords are attributes only.
    """

    still_writing = False
    """Whether something could still add to the output, or was killed when it could (S6)."""
    timed_out = False

    def __new__(
        cls,
        ending: Ended | Signalled | Unknown,
        survivors: bool = False,
        over_disk_limit: bool = False,
        *,
        still_writing: bool = False,
        timed_out: bool = False,
    ) -> Self:
        self = tuple.__new__(cls, (ending, survivors, over_disk_limit))
        self.still_writing, self.timed_out = still_writing, timed_out
        return self

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**self._asdict() | vars(self) | changes)


class Process(Protocol):
    """A command's process tree. It stands for the tree until it is disposed, however early the root ends."""

    def look(self) -> Exit | None:
        """None while the root runs. Never blocks, and never frees a pid for reuse while a kill could use it.

        Another thread may have disposed the process: the look then gives the ending that was known, if any.
        """

    def dispose(self) -> None:
        """Gives up the handle. Never blocks or raises, and may be repeated. A dying tree is still reaped."""


class Spawner(Protocol):
    def spawn(self, command: Command, directory: str, disk_limit: int) -> Process:
        """Starts the command, with its `input` and `timeout_ms`. It writes `out` and `err` in `directory`.

        Whatever it raises, it leaves no process. It may raise a `BacklogError` of its own.
        """

    def kill(self, processes: Sequence[Process], *, gently: bool = False) -> Mapping[Process, OSError]:
        """Sends each whole tree SIGKILL, or SIGTERM if `gently`, and returns those that were refused.

        It waits for no death, and does nothing to a tree that is gone or disposed. It takes many at once
        because finding strays costs as much for one tree as for a thousand.
        """

    def pids(self, processes: Sequence[Process]) -> Sequence[Sequence[int]]:
        """The live pids of each tree."""


class Poller(Protocol):
    def wait(self, process: Process | None, interval_ms: int) -> None:
        """Waits one interval, or less if the process ends or has ended (W4). Only an interruption raises."""


class Piece(NamedTuple):
    """Part of a stream. Sizes and offsets count only the bytes that the command wrote."""

    data: bytes
    size: int
    """How long the whole stream is now."""
    rewritten: bool = False
    """Whether the command has ever truncated the file (S6)."""


class Reader(Protocol):
    def read(self, directory: str, stream: Stream, offset: int, limit: int) -> Piece:
        """At most `limit` bytes from `offset` on."""


class Sink(Protocol):
    def __call__(self, chunk: Chunk, /) -> object:
        """Takes live output. It runs inside a poll, so it should not be slow."""


class Identity(NamedTuple):
    """What keeps one table's scratch names apart from all others (S2, S3)."""

    pid: int
    table: int
    """The table's number in its process."""
    nonce: str
    """Differs between processes whose pids are equal."""


class ScratchStore(Protocol):
    def identify(self) -> Identity:
        """Called once by each table."""

    def create(self, name: str) -> str:
        """Makes a new, private directory whose name holds `name`, with both streams empty; returns its path.

        It never takes over a directory that exists, and leaves nothing when it raises.
        """

    def keep(self, directory: str, stream: Stream) -> str:
        """The path of a file in the directory that holds just what the command wrote (S5)."""

    def remove(self, directory: str) -> None:
        """Removes the directory. One that is already gone is no error."""


class Lock(Protocol):
    def __enter__(self) -> object: ...

    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> None: ...

    def held_by_caller(self) -> bool:
        """Whether the calling thread holds it, as when a finalizer interrupts a transition (R4)."""
