"""An exception that Python would print as "ignored", such as one from a finalizer, fails its execution."""

import sys
from functools import partial

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Abort


def fail_on_ignored(scheduler: Scheduler) -> None:
    before = sys.unraisablehook

    def hook(ignored: "sys.UnraisableHookArgs") -> None:
        error = ignored.exc_value
        if isinstance(error, Abort):  # the execution is being unwound
            return
        if scheduler.verdict.over or not isinstance(error, Exception):
            before(ignored)
            return
        where = getattr(ignored.object, "__qualname__", "a finalizer")
        message = f"{where} raised {type(error).__name__}: {error}, which Python ignores there"
        place = scheduler.actor.place if scheduler.actor else None
        scheduler.verdict.fail(Failure("crash", message, place=place, exception=error))

    sys.unraisablehook = hook
    scheduler.on_teardown(partial(setattr, sys, "unraisablehook", before))
