"""What is not simulated, and what runs for real by design."""

import _signal  # type: ignore[import-not-found]
import importlib._bootstrap
import logging
import os
import sys
from typing import Any

from backlog_sim.usercode.patching import Handler, Target, intercept, table
from backlog_sim.usercode.stdlib.simthread import SimThread


def _refusing(did: str, advice: str) -> Handler:
    return lambda thread, *args, **kwargs: thread.refuse(did, advice)


def _import(thread: SimThread, original: Any, /, *args: Any) -> Any:
    """A module is loaded in one execution only, so it is loaded as if before the search."""
    thread.muted += 1
    resume = intercept({}, None)
    try:
        return original(*args)
    finally:
        resume()
        thread.muted -= 1


def _log(thread: SimThread, original: Any, /, *args: Any) -> None:
    """What catches our unwinding, as a pool's worker does, would log it in every execution."""
    if not thread.verdict.over:
        original(*args)


_USE_SUBPROCESS = "Use threads, or `subprocess` with a `world.program`."
_HANDLERS = table(
    (importlib._bootstrap, "_find_and_load", _import),
    (logging.Logger, "handle", _log),
    (
        os,
        "sched_getaffinity",
        lambda thread, real, pid: thread.execution.search.affinity.allowed or real(pid),
    ),
    (os, "fork", _refusing("forked, as multiprocessing does", _USE_SUBPROCESS)),
    (os, "execv execve", _refusing("replaced its own process with another program", _USE_SUBPROCESS)),
    (os, "_exit abort", _refusing("ended the whole process", "Raise `SystemExit`, or mock the call.")),
    (os, "openpty forkpty posix_openpt", _refusing("opened a pseudo-terminal", "Have the code use pipes.")),
    (os, "eventfd timerfd_create mkfifo", _refusing("made a special descriptor", "Use `os.pipe`.")),
    (_signal, "sigwait sigwaitinfo sigtimedwait", _refusing("waited for a signal", "Use `signal.signal`.")),
)


def handlers() -> dict[Target, Handler]:
    # The library's real spawner asks a process that may be running already, so no system call shows it.
    host = sys.modules.get("backlog.host")
    refuse = _refusing(
        "used `backlog`'s real spawner", "Use `world.backlog()`, or give the table a `spawner`."
    )
    return _HANDLERS | (table((host.FileSpawner, "spawn", refuse)) if host else {})
