"""Without `stdlib`: notices where an actor uses real processes, threads, locks or time.

What would run outside the scheduler fails the execution. What only hides orders from the search becomes a
note, and a search with a note is not exhaustive.
"""

import _queue
import _thread
import os
import subprocess  # noqa: F401 (it loads `_posixsubprocess` where there is one)
import sys
import time
from typing import Any

from backlog_sim.engine.tasks import Actor
from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.patching import Handler, Target, table
from backlog_sim.usercode.sources import direct_source, is_excused, source_of, used_by_other_thread

_OR_STDLIB = "or have the standard library simulated with `stdlib=True`"
_OLD_THREAD = (
    f"used a thread from before the search, which it cannot schedule: use `world.start`, {_OR_STDLIB}"
)


class Escapes:
    """The context of the handlers, for one execution."""

    def __init__(self, execution: UserExecution, notes: dict[str, None]) -> None:
        self._execution = execution
        self._scheduler = execution.scheduler
        self._notes = notes
        self._holders: dict[object, list[Actor]] = {}
        self._gate = Gate(execution.scheduler)

    def acquire(self, original: Any, lock: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not self._execution.is_running or self._scheduler.verdict.over:
            return original(lock, *args, **kwargs)
        actor, holders = self._scheduler.actor, self._holders.setdefault(lock, [])
        if self._scheduler.ready != actor.bit:
            self._note("takes a real lock where others could have run, and no switch was tried there", "lock")
        blocking, timeout = _lock_options(*args, **kwargs)
        if holders and holders[0] is not actor:  # actors share a thread, so it would block them all
            limit_ms = 0 if not blocking else None if timeout < 0 else round(timeout * 1000)
            what = f"a real lock, which {holders[0].name} holds"
            if not self._gate.wait(Wait(lambda: not holders, what, limit_ms)):
                return False
            self._execution.resume()
        taken = original(lock, *args, **kwargs)
        if taken and holders and type(lock) is _thread.LockType:  # no actor can have released it meanwhile
            self.forbid(_OLD_THREAD)
        holders += [actor] * taken
        return taken

    def release(self, original: Any, lock: Any, /, *args: Any) -> None:
        if holders := self._holders.get(lock):
            holders.pop()
            self._gate.changed()
        awaited = holders is None and used_by_other_thread(lock)
        original(lock, *args)  # even so, or that thread would wait for good
        if awaited:
            self.forbid(_OLD_THREAD)

    def put(self, original: Any, queue: object, /, *args: Any, **kwargs: Any) -> None:
        if used_by_other_thread(queue):
            self.forbid(_OLD_THREAD)
        original(queue, *args, **kwargs)

    def sleep(self, original: Any, seconds: float, /) -> None:
        if any(not (a.done or a.background or a is self._scheduler.actor) for a in self._scheduler.actors):
            self._note("really sleeps, and nothing else ran meanwhile", "sleep")
        original(seconds)

    def read_local(self, original: Any, local: object, name: str, /) -> Any:
        if len(self._scheduler.actors) > 1:
            self._note("reads a `threading.local`, whose values all actors share, unlike threads", "")
        return original(local, name)

    def forbid(self, what: str) -> None:
        if self._execution.is_running and not is_excused(frame := sys._getframe()):
            place = f"{source}: " if (source := source_of(frame)) else ""
            self._execution.forbid(f"{place}{self._scheduler.actor.name} {what}", frame)

    def _note(self, what: str, ours: str) -> None:
        if self._execution.is_running and (source := direct_source(sys._getframe())):
            advice = f"Use `world.{ours}`, {_OR_STDLIB}" if ours else "Use `stdlib=True`"
            self._notes[f"{source}: an actor {what}. {advice}."] = None


def _lock_options(blocking: bool = True, timeout: float = -1) -> tuple[bool, float]:
    return blocking, timeout


def _refusing(did: str, instead: str) -> Handler:
    def refuse(escapes: Escapes, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        escapes.forbid(f"{did}, which the search cannot schedule: use {instead}, {_OR_STDLIB}")
        return original(*args, **kwargs)

    return refuse


_process = _refusing("started a real process", "`world.backlog()`")
_HANDLERS = table(
    (_thread, "start_new_thread start_joinable_thread", _refusing("started a real thread", "`world.start`")),
    (sys.modules.get("_posixsubprocess"), "fork_exec", _process),
    (os, "system posix_spawn posix_spawnp fork forkpty execv execve", _process),
    # The one call that every event loop makes as it starts.
    (sys, "set_asyncgen_hooks", _refusing("ran an event loop", "actors")),
    *[(kind, "acquire __enter__", Escapes.acquire) for kind in (_thread.LockType, _thread.RLock)],
    *[(kind, "release __exit__", Escapes.release) for kind in (_thread.LockType, _thread.RLock)],
    (_queue.SimpleQueue, "put put_nowait", Escapes.put),
    (_thread._local, "__getattribute__", Escapes.read_local),
    (time, "sleep", Escapes.sleep),
)


def handlers() -> dict[Target, Handler]:
    # The library's real spawner asks a process that may be running already, so no system call shows it.
    host = sys.modules.get("backlog.host")
    return _HANDLERS | (table((host.FileSpawner, "spawn", _process)) if host else {})
