"""Starting threads, their ids, and their ends."""

import _thread
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from backlog_sim.engine.tasks import Abort
from backlog_sim.usercode.patching import table
from backlog_sim.usercode.stdlib.simthread import SimThread

_acquire, _release = _thread.LockType.acquire, _thread.LockType.release
_locked = _thread.LockType.locked
_threading: Any = threading


class Handle:
    """What Python 3.13 joins a thread by."""

    def __init__(self, ident: int, running: Any) -> None:
        self.ident = ident
        self._running = running

    def join(self, timeout: float | None = None) -> None:
        if self._running.acquire(True, -1 if timeout is None else timeout):
            self._running.release()

    def is_done(self) -> bool:
        return not self._running.locked()


def _start(starter: SimThread, function: Callable[..., object], *args: Any, **kwargs: Any) -> Handle:
    if not callable(function):
        raise TypeError("first arg must be callable")
    execution = starter.execution
    owner: Any = getattr(function, "__self__", None)
    owner = owner if isinstance(owner, threading.Thread) else None
    running = _thread.allocate_lock()
    _acquire(running)
    calls: list[Callable[[], object]] = [partial(function, *args, **kwargs)]

    def end() -> None:
        if execution.labels.pop(running, None) is not None:
            execution.holders.pop(running, None)
            if _locked(running):  # an interrupted `join` releases it itself
                _release(running)
            _threading._limbo.pop(owner, None)  # if it never ran
            execution.pacing.changes += 1
            execution.gate.changed()

    def live() -> None:
        try:
            thread.actor.fresh = owner is not None and _runs_their_code_first(starter, owner)
            calls.pop()()  # so that what it alone held is finalized here
        except (SystemExit, Abort):
            pass
        except BaseException as error:
            execution.crashed(thread, error)
        thread.note("ends", "end")
        end()

    thread = execution.add_thread(_name_of(owner, function), live, starter.process)
    thread.daemon = owner is None or owner.daemon
    execution.labels[running] = f"{thread.actor.name} to finish"
    execution.holders[running] = thread, ""
    execution.scheduler.on_teardown(end)
    handle = Handle(thread.ident, running)
    if owner is not None:
        # `start` waits until the new thread has filled these in. That handshake can be told from no other
        # order, so it is done here, and costs the search nothing.
        owner._ident = owner._native_id = thread.ident
        setattr(owner, *(("_handle", handle) if sys.version_info >= (3, 13) else ("_tstate_lock", running)))
        owner._started._flag = True
        execution.quiet_locks.add(owner._started._cond._lock)
    starter.note(f"starts {thread.actor.name}", "start")
    starter.moved_on()
    return handle


def _runs_their_code_first(thread: SimThread, owner: Any) -> bool:
    """Then its first line need not repeat the choice that has just started it."""
    first = owner._target if type(owner).run is threading.Thread.run else type(owner).run
    return hasattr(first, "__globals__") and thread.execution.places.has_lines(first.__globals__)


def _name_of(owner: threading.Thread | None, function: object) -> str:
    """`Thread-1 (worker)` is `worker` in the timeline."""
    if owner is None:
        return getattr(function, "__name__", "thread")
    if not owner.name.startswith("Thread-"):
        return owner.name.replace("ThreadPoolExecutor", "pool")
    return owner.name.partition("(")[2].removesuffix(")") or type(owner).__name__


def _start_new(thread: SimThread, _: Any, function: Any, args: tuple[Any, ...], kwargs: Any = None) -> int:
    return _start(thread, function, *args, **kwargs or {}).ident


def _current_frames(thread: SimThread, original: Any) -> Any:
    idents = {each.real_id: each.ident for each in thread.execution.threads.values()}
    return {idents.get(real_id, real_id): frame for real_id, frame in original().items()}


def _cpu_clock(thread: SimThread, original: Any, ident: int) -> Any:
    """The real call would take a simulated id for an address."""
    return original(next((t.real_id for t in thread.execution.threads.values() if t.ident == ident), ident))


HANDLERS = table(
    (_thread, "start_new_thread start_new", _start_new),
    (_thread, "start_joinable_thread", lambda thread, _, function, **options: _start(thread, function)),
    (_thread, "get_ident", lambda thread, _: thread.ident),
    (
        _thread,
        "get_native_id",
        lambda thread, real: real() if thread is thread.execution.main else thread.ident,
    ),
    (threading.Thread, "_set_tstate_lock", lambda thread, _, owner: None),
    (sys, "_current_frames", _current_frames),
    (time, "pthread_getcpuclockid", _cpu_clock),
)
