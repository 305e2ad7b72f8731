"""Tests that cannot be explored with `stdlib`, for a reason that lies in pytest or in its plugins."""

import inspect
import sys
from typing import Any, NamedTuple

import pytest

from backlog_sim.pytest_plugin.fixtures import function_fixtures, scope_of


class Obstacle(NamedTuple):
    cause: str
    advice: str


OPT_OUT = "Mark it `@pytest.mark.backlog(stdlib=False)` to run it as it is."
CALLS_EXPLORE = Obstacle("called `explore` itself", OPT_OUT)
_WIDER_LOOP = Obstacle(
    "has an event loop of wider scope", "Give the test and its fixtures a loop of their own."
)


def obstacle_in(item: pytest.Item) -> Obstacle | None:
    """Before anything is set up."""
    if not isinstance(item, pytest.Function):
        return Obstacle("is a doctest" if isinstance(item, pytest.DoctestItem) else "is no test function", "")
    if getattr(item.obj, "is_hypothesis_test", False):
        return Obstacle("is a Hypothesis test", "Call `explore` in the test, and leave out `stdlib` here.")
    if "subtests" in item.fixturenames:
        return Obstacle("takes `subtests`", "Use `parametrize`.")
    if _has_real_table(item):
        return Obstacle("takes the real `backlog` table", OPT_OUT)
    if "anyio_backend" in item.fixturenames:
        backend = getattr(item, "callspec", None) and item.callspec.params.get("anyio_backend")
        if (backend[0] if isinstance(backend, tuple) and backend else backend) == "trio":
            return Obstacle("ran the event loop of trio", "Only anyio's asyncio backend is explored.")
    return _WIDER_LOOP if "pytest_asyncio" in sys.modules and _has_wider_asyncio_loop(item) else None


def obstacle_after_setup(item: pytest.Function) -> Obstacle | None:
    """anyio keeps one loop for as long as any async fixture lives."""
    runner = getattr(sys.modules.get("anyio.pytest_plugin"), "_current_runner", None)
    return _WIDER_LOOP if runner is not None and "anyio_backend" in item.fixturenames else None


def obstacle_behind(error: BaseException | None, item: pytest.Item) -> Obstacle | None:
    """A common recipe leaves the report on the item, for a fixture to read. In an execution there is none."""
    by_name = isinstance(error, AttributeError) and error.obj is item and "rep" in str(error.name)
    return Obstacle("has a fixture that reads the test's report", "List it in `once`.") if by_name else None


def _has_real_table(item: pytest.Function) -> bool:
    return "backlog" in item.fixturenames and any(
        (getattr(each, "__module__", ""), getattr(each, "__name__", "")) == (__package__, "backlog")
        for each in function_fixtures(item)
    )


def _has_wider_asyncio_loop(item: pytest.Function) -> bool:
    scopes = [scope_of(item, "event_loop")]  # before pytest-asyncio 1.0
    mark = item.get_closest_marker("asyncio")
    if mark is not None and inspect.iscoroutinefunction(item.obj):
        given = mark.kwargs.get("loop_scope") or mark.kwargs.get("scope")
        scopes.append(given or _ini(item, "asyncio_default_test_loop_scope"))
    auto = (item.config.getoption("asyncio_mode", None) or _ini(item, "asyncio_mode")) == "auto"
    for function in function_fixtures(item):
        is_async = auto and (inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function))
        if is_async or getattr(function, "_force_asyncio_fixture", False):
            given = getattr(function, "_loop_scope", None)
            scopes.append(given or _ini(item, "asyncio_default_fixture_loop_scope"))
    return any(scope in ("class", "module", "package", "session") for scope in scopes)


def _ini(item: pytest.Item, name: str) -> Any:
    try:
        return item.config.getini(name)
    except ValueError:  # this version of the plugin has no such setting
        return None
