"""Locks. They stay the real objects, and only the waiting is simulated.

So one that was made before the search works, and its state is true for threads outside it. Taking a lock is
a scheduling point. Releasing one is not, as a point follows before anything else can be noticed.
"""

import _thread
import sys
import threading
from contextlib import ExitStack
from functools import partial
from operator import index
from typing import Any

from backlog_sim.engine.waiting import Wait
from backlog_sim.usercode.patching import Handler, table
from backlog_sim.usercode.shared import ms_of
from backlog_sim.usercode.sources import is_excused, used_by_other_thread
from backlog_sim.usercode.stdlib.places import TOOLS, caller_frame
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.variables import name_of, variables_of

Lock: Any = _thread.LockType
RLock: Any = _thread.RLock
_locked = Lock.locked
_acquire = {Lock: Lock.acquire, RLock: RLock.acquire}
_BOOKKEEPING = frozenset(["logging", "functools", "tempfile", "unittest.mock", "_strptime", "asyncio.events"])
"""Modules whose locks guard only their own state. Taking a free one there is no scheduling point."""
_CONDITION = frozenset(["wait", "_is_owned"])
OUTSIDE_SECONDS = 0.5
"""How long a thread from before the search gets to release a lock."""
OLD_THREAD = (
    "used a thread from before the search",
    "Start the thread or make the pool inside the test, or in a function-scoped fixture.",
)


def acquire(thread: SimThread, original: Any, lock: Any, /, blocking: Any = True, timeout: Any = -1) -> Any:
    execution = thread.execution
    timeout_ms = None if timeout == -1 and blocking is True else _timeout_ms(blocking, timeout)
    holder = execution.holders.get(lock)
    reentrant = type(lock) is not Lock
    if reentrant and lock._is_owned():
        return _acquire[RLock](lock)
    caller = caller_frame()
    module = caller.f_globals.get("__name__")
    quiet = module in _BOOKKEEPING or str(module).startswith(TOOLS) or lock in execution.quiet_locks
    quiet = quiet or (module == "threading" and caller.f_code.co_name in _CONDITION)
    take = _acquire[RLock if reentrant else Lock]
    if quiet and take(lock, False):
        pass
    elif quiet and timeout_ms == 0:
        return False
    else:
        if holder is None and not _is_free(lock):
            _outwait_other_threads(thread, lock, take)
        is_free = partial(_is_free, lock)
        thread.wait(execution.gate, Wait(is_free, partial(_describe, thread, lock), timeout_ms))
        if not take(lock, is_free(), OUTSIDE_SECONDS if is_free() else -1):
            if timeout_ms == 0:
                thread.polled(lock, is_free)
            else:
                thread.note("times out")
            return False
    execution.holders[lock] = (
        thread,
        execution.places.source(caller) if execution.verbose and not quiet else "",
    )
    execution.gate.changed()
    return True


def unless_left_alone(handler: Handler) -> Handler:
    def call(thread: SimThread, original: Any, lock: Any, /, *args: Any, **kwargs: Any) -> Any:
        if lock not in thread.execution.search.left_alone:
            return handler(thread, original, lock, *args, **kwargs)
        return original(lock, *args, **kwargs)

    return call


def _timeout_ms(blocking: Any, timeout: Any) -> int | None:
    _acquire[Lock](_thread.allocate_lock(), blocking, timeout)  # raises what the real one would
    return 0 if not blocking else None if timeout == -1 else ms_of(timeout)


def _is_free(lock: Any) -> bool:
    # A re-entrant lock tells only its owner whether it is held, and this is asked on any thread.
    return not _locked(lock) if type(lock) is Lock else RLock.__repr__(lock).startswith("<unlocked")


def _outwait_other_threads(thread: SimThread, lock: Any, take: Any) -> None:
    """No actor took it. A thread outside may be logging, or it was locked before the search as a signal."""
    known = thread.execution.search.locked_before
    if lock not in known and used_by_other_thread(lock, thread.execution.real_ids()):
        if not is_excused(sys._getframe()) and lock not in thread.execution.quiet_locks:
            thread.refuse(*OLD_THREAD)
        if take(lock, True, OUTSIDE_SECONDS):
            _release[type(lock) is Lock](lock)
            return
    known.add(lock)


_release = {True: Lock.release, False: RLock.release}


def release(thread: SimThread, original: Any, lock: Any, /, *args: Any) -> Any:
    execution = thread.execution
    awaited = lock not in execution.holders and used_by_other_thread(lock, execution.real_ids())
    result = original(lock, *args)
    if awaited and not thread.verdict.over and not is_excused(sys._getframe()):
        thread.refuse(*OLD_THREAD)
    if type(lock) is Lock or not lock._is_owned():
        execution.holders.pop(lock, None)
        execution.gate.changed()
    return result


def _restore(thread: SimThread, original: Any, lock: Any, state: tuple[int, int], /) -> None:
    acquire(thread, original, lock)
    for _ in range(index(state[0]) - 1):
        _acquire[RLock](lock)


def ask(thread: SimThread, original: Any, subject: Any, /) -> Any:
    thread.point()
    thread.watched[subject] = partial(original, subject)
    return original(subject)


def _describe(thread: SimThread, lock: Any) -> str:
    execution = thread.execution
    if (label := execution.labels.get(lock)) is not None:
        return label
    holder, source = execution.holders.get(lock, (None, ""))
    entry = execution.places.entry(thread.frame)
    call = "" if entry is None else entry.f_code.co_qualname
    frame = next(execution.places.frames(thread.frame), None)
    name = frame and name_of(lock if entry is None else variables_of(entry).get("self", lock), frame)
    if holder is thread and call:  # a condition's waiter locks its own lock, for a notifier to release
        return f"{call} to return" + (f", on `{name}`" if name else "")
    what = f"the lock `{name}`" if name else f"a lock in {call}" if call else "a lock"
    if holder is None:
        return f"{what}, which was taken before the search"
    who = "it holds itself" if holder is thread else f"{holder.actor.name} holds"
    return f"{what}, which {who}{' although it has ended' * holder.actor.done}{source and f' since {source}'}"


def free_all(holders: dict[Any, Any]) -> None:
    """What an unwound thread held must not be held in the next execution."""
    for lock in holders:
        lock._at_fork_reinit()


class _Unpatched(_thread.RLock):  # type: ignore[misc]
    __enter__, __exit__ = RLock.__enter__, RLock.__exit__


def spare_threadings_own(stack: ExitStack) -> None:
    """Its own locks are never held across a switch, and it takes them ten times for each thread."""
    for name in [name for name in ("_active_limbo_lock", "_shutdown_locks_lock") if hasattr(threading, name)]:
        stack.callback(setattr, threading, name, getattr(threading, name))
        setattr(threading, name, _Unpatched())


HANDLERS = table(
    *[(kind, "acquire acquire_lock __enter__", acquire) for kind in (Lock, RLock)],
    *[(kind, "release release_lock __exit__ _release_save", release) for kind in (Lock, RLock)],
    (RLock, "_acquire_restore", _restore),
    (Lock, "locked locked_lock", ask),
)
TAKING_AND_RELEASING = [key for key, handler in HANDLERS.items() if handler in (acquire, release)]
