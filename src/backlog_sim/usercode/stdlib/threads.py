"""Starting threads, their ids, and their ends."""

import _thread
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from types import BuiltinMethodType, SimpleNamespace
from typing import Any

from backlog_sim.engine.tasks import Abort
from backlog_sim.usercode.patching import table
from backlog_sim.usercode.stdlib import locks
from backlog_sim.usercode.stdlib.simthread import SimThread

_acquire, _release = _thread.LockType.acquire, _thread.LockType.release
_locked = _thread.LockType.locked
_threading: Any = threading
_HANDLE = "_os_thread_handle" if sys.version_info >= (3, 14) else "_handle"


class Handle:
    """What Python 3.13 joins a thread by."""

    def __init__(self, ident: int, running: Any) -> None:
        self.ident = ident
        self._running = running

    def join(self, timeout: float | None = None) -> None:
        if self.ident == _thread.get_ident() and _locked(self._running):
            raise RuntimeError("Cannot join current thread")
        if self._running.acquire(True, -1 if timeout is None or timeout < 0 else timeout):
            self._running.release()

    def is_done(self) -> bool:
        return not self._running.locked()


class _Started:
    """Stands for the event of a thread that has started."""

    def is_set(self, *_: object) -> bool:
        return True

    set = wait = _at_fork_reinit = is_set


_STARTED = _Started()


def outlives_search(thread: SimThread) -> None:
    """If it ever ends, `threading` will look for it under its real id."""
    if thread.ident in _threading._active:
        _threading._active[thread.real_id] = _threading._active.pop(thread.ident)


def _start(starter: SimThread, function: Callable[..., object], /, *args: Any, **kwargs: Any) -> Handle:
    if not callable(function):
        raise TypeError("first arg must be callable")
    execution = starter.execution
    owner: Any = getattr(function, "__self__", None)
    owner = owner if isinstance(owner, threading.Thread) else None
    running = _thread.allocate_lock()
    _acquire(running)
    calls = [partial(function, *args, **kwargs)]
    # The closures last as long as the execution, and must not keep the `Thread` or its function alive.
    its_owner = type(None) if owner is None else weakref.ref(owner)

    def end() -> None:
        if execution.labels.pop(running, None) is not None:
            execution.holders.pop(running, None)
            if _locked(running):  # an interrupted `join` releases it itself
                _release(running)
            _threading._limbo.pop(its_owner(), None)  # if it never ran
            _threading._active.pop(thread.ident, None)  # what `current_thread` made up for a bare thread
            execution.pacing.changes += 1
            locks.changed(execution, running)

    def live() -> None:
        try:
            thread.actor.fresh = _runs_their_code_first(starter, its_owner())
            calls[0]()
        except (SystemExit, Abort):
            pass
        except BaseException as error:
            _report(thread, calls[0].func, error)
        calls.clear()  # so that what it alone held is finalized here
        thread.note("ends", "end")
        end()

    thread = execution.add_thread(_name_of(owner, function), live, starter.child)
    thread.daemon = owner is None or owner.daemon
    thread.blocked = starter.blocked
    execution.labels[running] = f"{thread.actor.name} to finish"
    execution.holders[running] = thread, "", None
    execution.scheduler.on_teardown(end)
    handle = Handle(thread.ident, running)
    if owner is not None:
        # `start` waits until the new thread has filled these in. That handshake can be told from no other
        # order, so it is done here, and costs the search nothing.
        owner._ident = owner._native_id = thread.ident
        setattr(owner, *((_HANDLE, handle) if sys.version_info >= (3, 13) else ("_tstate_lock", running)))
        owner._started = _STARTED
    if execution.verbose:
        starter.note(f"starts {thread.actor.name}", "start")
    starter.moved_on()
    return handle


def _report(thread: SimThread, function: object, error: BaseException) -> None:
    """What escapes from a bare `_thread` fails the test, unless the test has set a hook to hear of it."""
    if str(getattr(sys.unraisablehook, "__module__", "")).startswith("backlog_sim"):
        thread.execution.crashed(thread, error)
        return
    text = "Exception ignored in thread started by"
    text, subject = (f"{text} {function!r}", None) if sys.version_info >= (3, 13) else (text, function)
    arguments: Any = SimpleNamespace(
        exc_type=type(error), exc_value=error, exc_traceback=error.__traceback__, err_msg=text, object=subject
    )
    sys.unraisablehook(arguments)


def _count(thread: SimThread, _: Any) -> int:
    """Real threads end a little later than simulated ones, which would not repeat."""
    threads = thread.execution.threads.values()
    thread.point()
    thread.polled()
    return sum([each.process is thread.process and not each.actor.done for each in threads]) - 1


def _runs_their_code_first(thread: SimThread, owner: Any) -> bool:
    """Then its first line need not repeat the choice that has just started it."""
    if owner is None:
        return False
    first = owner._target if type(owner).run is threading.Thread.run else type(owner).run
    return hasattr(first, "__globals__") and thread.execution.places.has_lines(first.__globals__)


def _name_of(owner: threading.Thread | None, function: object) -> str:
    """`Thread-1 (worker)` is `worker` in the timeline."""
    if owner is None:
        return getattr(function, "__name__", "thread")
    if not (name := owner.name).startswith("Thread-"):
        return name.replace("ThreadPoolExecutor", "pool")
    return name.partition("(")[2].removesuffix(")") or type(owner).__name__


def _start_new(thread: SimThread, _: Any, function: Any, args: tuple[Any, ...], kwargs: Any = None) -> int:
    if not isinstance(args, tuple):
        raise TypeError("2nd arg must be a tuple")
    return _start(thread, function, *args, **kwargs or {}).ident


def _handles(_: object) -> dict[object, Handle]:
    """Ours, for each real handle that a caller of `_thread` brought along."""
    return {}


def _start_joinable(thread: SimThread, _: Any, function: Any, handle: Any = None, daemon: Any = True) -> Any:
    handles = thread.execution.part(_handles)
    if handle in handles:
        raise RuntimeError("thread already started")
    ours = _start(thread, function)
    if handle is not None:
        handles[handle] = ours
    return ours


def _on_handle(thread: SimThread, original: Any, handle: object, /, *args: Any) -> Any:
    ours = thread.execution.part(_handles).get(handle)
    return original(handle, *args) if ours is None else getattr(ours, original.__name__)(*args)


def _call_back(thread: SimThread, original: Any, future: Any) -> None:
    """Its waiters are awake by now, and a callback such as `results.append` has no line to stop at."""
    if any(isinstance(callback, BuiltinMethodType) for callback in future._done_callbacks):
        thread.point()
    original(future)


def _current_frames(thread: SimThread, original: Any) -> Any:
    idents = {each.real_id: each.ident for each in thread.execution.threads.values()}
    idle = set(thread.execution.real_ids())
    idle -= {each.real_id for each in thread.execution.threads.values() if not each.actor.done}
    return {idents.get(id, id): frame for id, frame in original().items() if id not in idle}


def _cpu_clock(thread: SimThread, original: Any, ident: int) -> Any:
    """The real call would take a simulated id for an address."""
    return original(next((t.real_id for t in thread.execution.threads.values() if t.ident == ident), ident))


HANDLERS = table(
    (_thread, "start_new_thread start_new", _start_new),
    (_thread, "start_joinable_thread", _start_joinable),
    (getattr(_thread, "_ThreadHandle", None), "join is_done", _on_handle),
    (_thread, "_count", _count),
    (_thread, "get_ident", lambda thread, _: thread.ident),
    (
        _thread,
        "get_native_id",
        lambda thread, real: real() if thread is thread.execution.main else thread.ident,
    ),
    (threading.Thread, "_set_tstate_lock", lambda thread, _, owner: None),
    # It asks after the real threads that exit waits for, and none of ours is among them.
    (threading, "_maintain_shutdown_locks", lambda thread, _: None),
    (Future, "_invoke_callbacks", _call_back),
    (sys, "_current_frames", _current_frames),
    (time, "pthread_getcpuclockid", _cpu_clock),
)
