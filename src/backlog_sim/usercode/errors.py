"""Sorts what users' code raises: a verdict on this schedule, or an end to the whole test."""

import inspect
import traceback

from backlog_sim.engine.tasks import Abort, Interrupted
from backlog_sim.usercode.sources import package_of

# By name, so that neither pytest nor unittest has to be imported.
_FAILS = {("builtins", "AssertionError"), ("builtins", "Failed"), ("_pytest", "Failed")}
_ENDS = {
    *[(package, name) for package in ("builtins", "_pytest") for name in ("Skipped", "XFailed", "Exit")],
    ("unittest", "SkipTest"),
    ("bdb", "BdbQuit"),
}


def _kinds(error: BaseException) -> set[tuple[str, str]]:
    return {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(error).__mro__}


def ends_the_test(error: BaseException) -> bool:
    """A skip, a real Ctrl-C or the test's timeout, which say nothing about the schedule."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(ends_the_test, error.exceptions))
    if isinstance(error, KeyboardInterrupt | Abort):
        return not isinstance(error, Interrupted)
    frames = traceback.walk_tb(error.__traceback__)
    return bool(_kinds(error) & _ENDS) or any(package_of(frame) == "pytest_timeout" for frame, _ in frames)


def is_failed_check(error: BaseException) -> bool:
    return bool(_kinds(error) & _FAILS)


def refuse_lazy(value: object) -> None:
    """Calling an `async def` or a generator function runs none of it, so it would pass unseen."""
    if value is None:
        return
    if inspect.iscoroutine(value):
        value.close()
    for kind, tests in _LAZY.items():
        if any(test(value) for test in tests):
            raise TypeError(
                f"{getattr(value, '__name__', value)} is {kind}, so calling it runs none of its code. "
                "Actors stand for threads: give a plain function."
            )


_LAZY = {
    "an `async def`": (
        *(inspect.iscoroutinefunction, inspect.iscoroutine),
        *(inspect.isasyncgenfunction, inspect.isasyncgen),
    ),
    "a generator": (inspect.isgeneratorfunction, inspect.isgenerator),
}
