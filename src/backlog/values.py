"""The frozen values that go into the table's calls and come out of them."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from types import MappingProxyType
from typing import ClassVar, Literal, Self

from backlog.errors import invalid
from backlog.names import MemberId

Stream = Literal["out", "err"]
STREAMS: tuple[Stream, Stream] = ("out", "err")
Kind = Literal["command", "run"]
Lost = Literal["unreadable", "rewritten", "disk_limit", "still_writing"]
Word = str | os.PathLike[str]


def _word(value: object, role: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or "\0" in text:
        raise invalid(f"use the {role}", value, "Give text with no NUL character.")
    return text


def _input(value: object) -> bytes | None:
    if value is None or isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise invalid("use the input", type(value), "Give text or bytes.")
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise invalid("use the input", value[error.start], "Give text that UTF-8 can hold.") from None


@dataclass(frozen=True, slots=True, init=False)
class Command:
    """A program and its arguments. `env`, when given, is the child's whole environment.

    `input` is all of its stdin; text is written as UTF-8. After `timeout_ms` its tree is killed.
    """

    argv: tuple[str, ...]
    cwd: str | None
    env: Mapping[str, str] | None = field(hash=False, repr=False)  # often holds secrets
    input: bytes | None = field(repr=False)
    timeout_ms: int | None = field(repr=False)

    def __init__(
        self,
        argv: Sequence[Word],
        cwd: Word | None = None,
        env: Mapping[str, str] | None = None,
        *,
        input: str | bytes | None = None,
        timeout_ms: int | None = None,
    ) -> None:
        if timeout_ms is not None:
            check_count(timeout_ms, "timeout_ms", 1)
        if isinstance(argv, str | bytes) or not isinstance(argv, Sequence) or not argv:
            raise invalid("use the argv", argv, "Give a list such as ['ls', '-l'], or use Command.shell.")
        if env is not None:
            if not isinstance(env, Mapping):
                raise invalid("use the environment", type(env), "Give a mapping of names to values.")
            for name, value in env.items():
                if not _word(name, "variable name") or "=" in name:
                    raise invalid(
                        "use the variable name", name, "Give a name that is not empty, with no '='."
                    )
                if not isinstance(value, str) or "\0" in value:
                    raise invalid("use the value of the variable", name, "Give text with no NUL character.")
            env = MappingProxyType(dict(env))
        object.__setattr__(self, "argv", tuple(_word(word, "argument") for word in argv))
        object.__setattr__(self, "cwd", None if cwd is None else _word(cwd, "working directory"))
        object.__setattr__(self, "env", env)
        object.__setattr__(self, "input", _input(input))
        object.__setattr__(self, "timeout_ms", timeout_ms)

    @classmethod
    def shell(
        cls,
        line: str,
        cwd: Word | None = None,
        env: Mapping[str, str] | None = None,
        *,
        shell: Word = "/bin/sh",
        input: str | bytes | None = None,
        timeout_ms: int | None = None,
    ) -> Self:
        """A line for `shell -c`, passed on unchanged."""
        return cls((shell, "-c", line), cwd, env, input=input, timeout_ms=timeout_ms)

    def __reduce__(self) -> tuple[object, ...]:
        make = partial(type(self), input=self.input, timeout_ms=self.timeout_ms)
        return make, (self.argv, self.cwd, None if self.env is None else dict(self.env))

    def __str__(self) -> str:
        return self.argv[2] if self.argv[:-1] == ("/bin/sh", "-c") else " ".join(self.argv)


def check_count(value: object, name: str, least: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise invalid(f"use {name}", value, f"Give a whole number, {least} or more.")


def check_callback(value: object, name: str, takes: str) -> None:
    if not callable(value):
        raise invalid(f"use {name}", value, f"Give a callable that takes {takes}.")
    if inspect.iscoroutinefunction(value):
        raise invalid(f"use {name}", value, "Give a plain function: an async one is never awaited here.")


@dataclass(frozen=True, slots=True)
class PollBudget:
    """A wait that is counted and never timed (W2): `polls` times, wait `interval_ms` and look."""

    polls: int = 500
    interval_ms: int = 20

    DEFAULT: ClassVar["PollBudget"]

    def __post_init__(self) -> None:
        check_count(self.polls, "polls", 0)
        check_count(self.interval_ms, "interval_ms", 1)


PollBudget.DEFAULT = PollBudget()


@dataclass(frozen=True, slots=True)
class Ended:
    """The command exited by itself."""

    code: int


@dataclass(frozen=True, slots=True)
class Signalled:
    """A signal ended the command, so it has no exit code (W5)."""

    number: int | None = field(default=None, compare=False, repr=False)
    """The signal, if the spawner knows it. All `Signalled` are equal."""

    detail: ClassVar[str] = "The command was stopped by a signal, so it has no exit code."


@dataclass(frozen=True, slots=True)
class Unknown:
    """The table cannot say how the command ended (W5)."""

    why: Literal["left_the_table", "wait_refused"]

    @property
    def detail(self) -> str:
        if self.why == "left_the_table":
            return "The command left the table while this call waited, so its ending is not known here."
        return "The system refused to say whether the command had ended, so it was given up and killed."


Ending = Ended | Signalled | Unknown


@dataclass(frozen=True, slots=True, kw_only=True)
class _Caveats:
    """How a result's text differs from what the command wrote (S5, S6)."""

    lost: Lost | None = None
    stdout_path: str | None = None
    stderr_path: str | None = None
    timed_out: bool = field(default=False, repr=False)
    """The command was killed at its `timeout_ms`."""


@dataclass(frozen=True, slots=True)
class Settled(_Caveats):
    """The command ended inside the window."""

    exit: Ending
    stdout: str
    stderr: str


@dataclass(frozen=True, slots=True)
class Backgrounded:
    """The command outlasted the window and runs on. A later harvest has its result."""

    id: MemberId
    what: str


Verdict = Settled | Backgrounded


@dataclass(frozen=True, slots=True)
class Finished(_Caveats):
    """The result of a backgrounded command."""

    id: MemberId
    what: str
    exit: Ending
    stdout: str
    stderr: str


def as_finished(id: MemberId, what: str, got: Settled) -> Finished:
    caveats = {each.name: getattr(got, each.name) for each in fields(_Caveats)}
    return Finished(id, what, got.exit, got.stdout, got.stderr, **caveats)


@dataclass(frozen=True, slots=True)
class Output:
    """What a command has written so far (C4)."""

    stdout: str
    stderr: str
    lost: Lost | None = None
    end: tuple[int, int] = field(default=(0, 0), compare=False, repr=False)
    """How many bytes of each stream have now been seen: the `start` of a peek at only what is new."""


@dataclass(frozen=True, slots=True)
class Standing:
    """A member that is still in the table."""

    id: MemberId
    scope: str
    what: str
    kind: Kind


@dataclass(frozen=True, slots=True)
class Chunk:
    """A piece of live output. `run` is the owner. It may end in the middle of a character."""

    run: str
    member: MemberId
    stream: Stream
    data: bytes
