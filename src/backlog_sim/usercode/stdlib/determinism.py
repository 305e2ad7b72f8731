"""Makes random numbers, the names of threads and tasks, and the order of sets of them repeat."""

import asyncio
import concurrent.futures.thread
import os
import random
import subprocess
import threading
import uuid
import zlib
from contextlib import ExitStack
from itertools import count
from typing import Any

from backlog_sim.usercode.patching import assigned, table
from backlog_sim.usercode.stdlib.loops import Tasks
from backlog_sim.usercode.stdlib.simthread import SimThread

_NUMBERED = (threading.Thread, concurrent.futures.Future, subprocess.Popen, asyncio.Future, asyncio.Task)
_NUMBER = "_backlog_sim_number"
_THREAD_COUNTERS: tuple[tuple[Any, int], ...] = ((threading, 1), (concurrent.futures.ThreadPoolExecutor, 0))


def install(stack: ExitStack) -> None:
    """For one search or more. An object's hash must be the same on every thread, so this is no handler."""
    for kind in _NUMBERED:
        stack.enter_context(assigned(kind, "__hash__", _hash))


def preserve(stack: ExitStack) -> None:
    """For each search: what `reset` changes is put back."""
    for owner, _ in _THREAD_COUNTERS:
        stack.callback(setattr, owner, "_counter", owner._counter)
    stack.callback(random.setstate, random.getstate())


def reset() -> None:
    """Before each execution."""
    for owner, first in _THREAD_COUNTERS:
        owner._counter = count(first).__next__
    random.seed(0)


def reseed(thread: SimThread, name: str) -> None:
    """Gives an execution a test's own stream, so that the "unique" names of two tests differ."""
    seed = thread.execution.random_seed = zlib.crc32(name.encode(errors="replace"))
    random.seed(seed + 2**32)


def _hash(self: object) -> int:
    return getattr(self, _NUMBER, 0) or object.__hash__(self)


def _numbers(_: object) -> "count[int]":
    """For hashes. `part` keeps one value for each function, so the names of tasks have another."""
    return count(1)


def _task_numbers(_: object) -> "count[int]":
    return count(1)


def _numbered(thread: SimThread, original: Any, self: object, /, *args: Any, **kwargs: Any) -> None:
    execution = thread.execution
    object.__setattr__(self, _NUMBER, next(execution.part(_numbers)))
    if isinstance(self, asyncio.Task):
        execution.part(Tasks).add(self, args[0] if args else kwargs.get("coro"))
        if kwargs.get("name") is None:
            kwargs["name"] = f"Task-{next(execution.part(_task_numbers))}"
    execution.made(self)
    original(self, *args, **kwargs)


def _numbered_thread(thread: SimThread, original: Any, self: object, /, *args: Any, **kwargs: Any) -> None:
    """Unlike the others, a thread needs nothing done to it when the execution ends."""
    object.__setattr__(self, _NUMBER, next(thread.execution.part(_numbers)))
    original(self, *args, **kwargs)


def _urandom(thread: SimThread, _: Any, size: int, flags: int = 0) -> bytes:
    if size < 0:
        raise ValueError("negative argument not allowed")
    return thread.execution.random.randbytes(size)


def _seed(thread: SimThread, original: Any, self: object, a: object = None, version: int = 2) -> None:
    if a is None:
        a = int.from_bytes(os.urandom(16))
    original(self, a, version)


def _uuid1(thread: SimThread, _: Any) -> tuple[bytes, None]:
    return uuid.UUID(bytes=os.urandom(16), version=1).bytes, None


HANDLERS = table(
    *[(kind, "__init__", _numbered) for kind in _NUMBERED if kind is not threading.Thread],
    (threading.Thread, "__init__", _numbered_thread),
    (os, "urandom getrandom", _urandom),
    (random.Random, "seed", _seed),
    (getattr(uuid, "_uuid", None), "generate_time_safe", _uuid1),
)
