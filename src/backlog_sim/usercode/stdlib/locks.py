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
from types import FrameType
from typing import Any

from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.usercode.patching import table
from backlog_sim.usercode.shared import ms_of
from backlog_sim.usercode.sources import is_excused, is_within, used_by_other_thread
from backlog_sim.usercode.stdlib.places import TOOLS, caller_frame
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.state import ExecutionState
from backlog_sim.usercode.stdlib.variables import name_of, variables_of

Lock: Any = _thread.LockType
RLock: Any = _thread.RLock
_locked = Lock.locked
_take_lock, _take_rlock, _rlock_repr = Lock.acquire, RLock.acquire, RLock.__repr__
_BOOKKEEPING = frozenset(["logging", "functools", "tempfile", "unittest.mock", "_strptime", "asyncio.events"])
"""Modules whose locks guard only their own state. Taking a free one there is no scheduling point."""
_CONDITION = frozenset(["wait", "_is_owned"])
_STOP = getattr(getattr(threading.Thread, "_stop", None), "__code__", None)
OUTSIDE_SECONDS = 0.5
"""How long a thread from before the search gets to release a lock."""
OLD_THREAD = (
    "used a thread from before the search",
    "Start the thread or make the pool inside the test, or in a function-scoped fixture.",
)


class _QuietModules(dict[object, bool]):
    def __missing__(self, name: object) -> bool:
        quiet = self[name] = name in _BOOKKEEPING or is_within(str(name), TOOLS)
        return quiet


_quiet_modules = _QuietModules()


def acquire(thread: SimThread, original: Any, lock: Any, /, blocking: Any = True, timeout: Any = -1) -> Any:
    execution = thread.execution
    take = _take_lock if type(lock) is Lock else _take_rlock
    if lock in execution.search.left_alone:
        return take(lock, blocking, timeout)
    timeout_ms = None if timeout == -1 and blocking is True else _timeout_ms(blocking, timeout)
    if take is _take_rlock and lock._is_owned():
        return take(lock)
    caller = caller_frame()
    module = caller.f_globals.get("__name__")
    if module == "threading":
        quiet = caller.f_code.co_name in _CONDITION
    else:
        quiet = _quiet_modules[module] or lock in execution.quiet_locks
    execution.unused_locks.discard(lock)
    try:
        thread.position = None if quiet or timeout_ms is not None else (caller, lock)
        taken = (quiet or (_is_free(lock) and thread.passes())) and take(lock, False)
        if not taken and ((quiet and timeout_ms == 0) or not _wait_and_take(thread, lock, take, timeout_ms)):
            return False
    finally:
        thread.position = None
        execution.unused_locks.discard(lock)
    source = execution.places.source(caller) if execution.verbose and not quiet else ""
    execution.holders[lock] = thread, source, (id(caller), caller.f_lasti)
    if lock in execution.lock_gates:
        execution.lock_gates[lock].changed()
    return True


def _wait_and_take(thread: SimThread, lock: Any, take: Any, timeout_ms: int | None) -> bool:
    execution, is_free = thread.execution, partial(_is_free, lock)
    if lock not in execution.holders and not is_free():
        _outwait_other_threads(thread, lock, take)
    gate = execution.lock_gates.get(lock) or execution.lock_gates.setdefault(lock, Gate(thread.scheduler))
    wait = Wait(is_free, partial(_describe, thread, lock), timeout_ms)
    if thread.wait(gate, wait) and take(lock, True, OUTSIDE_SECONDS):
        return True
    if timeout_ms == 0:
        thread.polled(lock, is_free)
    else:
        thread.note("times out")
    return False


def changed(execution: ExecutionState[SimThread], lock: Any) -> None:
    if lock in execution.lock_gates:
        execution.lock_gates[lock].changed()


def is_a_point(thread: SimThread, lock: Any, caller: FrameType) -> bool:
    """Whether the thread would stop before it took this in a `with`."""
    execution = thread.execution
    if (
        type(lock) not in (Lock, RLock)
        or lock in execution.search.left_alone
        or lock in execution.quiet_locks
    ):
        return False
    holder = execution.holders.get(lock, (None,))[0]
    module = caller.f_globals.get("__name__")
    return (holder is not thread if holder else _is_free(lock)) and not (
        module == "threading" or _quiet_modules[module]
    )


def entered_at(thread: SimThread, frame: FrameType, offset: int) -> object:
    """The lock that the thread took by the instruction at that offset of the frame, if it holds it still."""
    held = thread.execution.holders.items()
    found = [lock for lock, (holder, _, place) in held if holder is thread and place == (id(frame), offset)]
    return found[0] if len(found) == 1 else None


def _timeout_ms(blocking: Any, timeout: Any) -> int | None:
    _take_lock(_thread.allocate_lock(), blocking, timeout)  # raises what the real one would
    return 0 if not blocking else None if timeout == -1 else ms_of(timeout)


def _is_free(lock: Any) -> bool:
    # A re-entrant lock tells only its owner whether it is held, and this is asked on any thread.
    # Its text begins "<locked" or "<unlocked".
    return not _locked(lock) if type(lock) is Lock else _rlock_repr(lock)[1] == "u"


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
    execution.unused_locks.discard(lock)
    awaited = lock not in execution.holders
    if awaited and lock in execution.search.left_alone:
        return original(lock, *args)
    awaited = awaited and used_by_other_thread(lock, execution.real_ids())
    result = original(lock, *args)
    if awaited and not thread.verdict.over and not is_excused(sys._getframe()):
        thread.refuse(*OLD_THREAD)
    if type(lock) is Lock or not lock._is_owned():
        execution.holders.pop(lock, None)
        changed(execution, lock)
    return result


def _restore(thread: SimThread, original: Any, lock: Any, state: tuple[int, int], /) -> None:
    acquire(thread, original, lock)
    for _ in range(index(state[0]) - 1):
        _take_rlock(lock)


def ask(thread: SimThread, original: Any, subject: Any, /) -> Any:
    thread.point()
    thread.execution.unused_locks.discard(subject)
    thread.watched[subject] = partial(original, subject)
    return original(subject)


def _is_locked(thread: SimThread, original: Any, lock: Any, /) -> Any:
    """`join` asserts that the lock of an ended thread is free, which no other thread can change."""
    return ask(thread, original, lock) if caller_frame().f_code is not _STOP else original(lock)


def _describe(thread: SimThread, lock: Any) -> str:
    execution = thread.execution
    if (label := execution.labels.get(lock)) is not None:
        return label
    holder, source, _ = execution.holders.get(lock, (None, "", None))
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
    *[(kind, "locked locked_lock", _is_locked) for kind in (Lock, RLock)],
)
