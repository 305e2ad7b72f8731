"""Tests with `stdlib`, by their marker or by `--backlog-stdlib`.

An execution calls the item's own `runtest`, so that whichever plugin would run the test still does.
"""

import asyncio
import gc
import inspect
import sys
import time
import unittest
from collections.abc import Callable, Generator
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import pytest

from backlog_sim import World
from backlog_sim.engine.tasks import Abort
from backlog_sim.pytest_plugin import obstacles
from backlog_sim.pytest_plugin.fixtures import (
    PerExecutionFixtures,
    cut_short,
    end_setup_logs,
    forget_output,
    warnings_restorer,
)
from backlog_sim.pytest_plugin.marker import Marker, marked_stdlib
from backlog_sim.pytest_plugin.records import RECORDS, SHARD, Kind, TestRecord
from backlog_sim.pytest_plugin.searches import REFUSE_CALL, Searches
from backlog_sim.pytest_plugin.testcases import CaseResult
from backlog_sim.pytest_plugin.worlds import ORIGIN, TEST, WorldTest, add_schedule, checked_marker, refuse
from backlog_sim.usercode.patching import intercept, real, thread_context
from backlog_sim.usercode.report import Examination
from backlog_sim.usercode.settings import Settings
from backlog_sim.usercode.stdlib.determinism import reseed
from backlog_sim.usercode.stdlib.loops import Tasks
from backlog_sim.usercode.stdlib.program import kept_installed
from backlog_sim.usercode.stdlib.search import MOST_SECONDS
from backlog_sim.usercode.stdlib.simthread import SimThread

TIMEOUT_SHARE = 1 / 3
"""Of pytest-timeout's limit, for the search. Shrinking a failure comes on top."""
_PLUGINS = dict.fromkeys(["anyio.pytest_plugin", "pytest_mock", "pytest_timeout"], False)
"""They run inside executions, and a switch between their lines would test nothing."""
_RECORD = pytest.StashKey[TestRecord]()
_BYPASSED = "another plugin called this test, so it was never searched"
_UNMARKED = Marker({"stdlib": True}, 1, ())
_monotonic = real(time.monotonic)


class StdlibTest(WorldTest):
    def __init__(self, item: pytest.Function, marker: Marker, demanded: bool) -> None:
        """`demanded` says that its marker asks for `stdlib`, so it fails if it cannot be explored."""
        super().__init__(item, marker, PerExecutionFixtures(item, marker.once))
        self.fixtures.defer("_function_scoped_runner")  # pytest-asyncio's loop
        self.demanded = demanded
        self._runtest: Callable[[], None] = item.runtest
        self._case: CaseResult | None = None
        self._restore_warnings: Callable[[], None] | None = None
        self._plain_only = False
        self._tasks = Tasks(None)

    # One execution

    def __call__(self, world: World) -> None:
        __tracebackhide__ = True
        self.world = world
        if (thread := _running_thread()) is not None:
            reseed(thread, self.item.stash[ORIGIN][1])
            self._tasks = thread.execution.part(Tasks)
        if self._restore_warnings is None:
            self._restore_warnings = warnings_restorer()
        else:
            self._reset(self._restore_warnings)
        context = copy_context()
        if "anyio_backend" in self.item.fixturenames:
            world._scheduler.on_teardown(_forget_anyio_runner)
        world._scheduler.on_teardown(partial(context.run, self.fixtures.abandon))
        context.run(self._execute)

    def _reset(self, restore_warnings: Callable[[], None]) -> None:
        resume = intercept({}, None)  # the first execution does none of this, and must go the same way
        try:
            forget_output(self.item.config)
            restore_warnings()
            self.fixtures.reset()
            if self._case is not None:
                self._case.renew()
        finally:
            resume()

    def _execute(self) -> None:
        __tracebackhide__ = True
        self.fixtures.fill()
        end_setup_logs(self.item)
        if self._case is None:
            self._runtest()
        else:
            self._case.run()
        if self.world is not None and not self.world._scheduler.verdict.over:
            self.fixtures.tear_down()

    # The search

    def run(self) -> None:
        """In place of the item's `runtest`."""
        __tracebackhide__ = True
        item = self.item
        self.searched = True
        if (obstacle := obstacles.obstacle_after_setup(item)) is not None:
            set_aside(item, "unexplored", *obstacle)
        if isinstance(item.instance, unittest.TestCase):
            self._case = CaseResult(item, _fail_execution)
        item.stash[REFUSE_CALL] = _refuse_explore
        # A collection while the search is alive would move all of it to the old generations.
        collecting = gc.isenabled()
        try:
            gc.disable()
            self.search()
        finally:
            self.world = None
            if collecting:
                gc.enable()
            del item.stash[REFUSE_CALL]
            self.fixtures.abandon()  # a timeout may have struck the last execution's own call of it

    def settings(self, searches: Searches, **more: Any) -> Settings:
        given, own = self.item.config.option, self.marker.settings
        seconds = given.backlog_max_seconds or own.get("max_seconds")
        limits = [] if self.demanded else [TIMEOUT_SHARE * limit for limit in _timeout_of(self.item)]
        if given.backlog_total_seconds is not None and searches.options.replay is None:
            left = searches.started + given.backlog_total_seconds - _monotonic()
            self._plain_only = left <= 0
            limits += [left] * (left > 0)
        if limits:
            counted = searches.options.max_executions or own.get("max_executions")
            seconds = min([*limits, seconds or (max(limits) if counted else MOST_SECONDS)])
        if self._plain_only:
            more |= {"strategy": "exhaustive", "max_executions": 1, "sample": True}
        return super().settings(
            searches,
            max_seconds=seconds and max(round(seconds, 3), 0.001),
            max_lag_ms=given.backlog_max_lag_ms,
            record=given.backlog_record or None,
            lines={**_PLUGINS, **(own.get("lines") or {})},
            **more,
        )

    def conclude(self, report: Examination, settings: Settings) -> None:
        __tracebackhide__ = True
        item, record = self.item, self.item.stash[_RECORD]
        record["executions"], record["seconds"] = report.executions, report.seconds
        concurrent = record["concurrent"] = report.concurrent or self._tasks.overlapped
        record["notes"] = list(report.notes)
        if self._plain_only and report.concurrent and report.counterexample is None:
            report = replace(report, failure=None)  # one schedule cannot show what is never reached
            item.stash[RECORDS][-1]["failed"] = False
        if (failure := report.failure) is None:
            bounded: Kind = "plain" if self._plain_only else "bounded"
            kind: Kind = "exhaustive" if report.exhaustive else bounded
            record["kind"], record["detail"] = kind if concurrent else "sequential", report.covered
            if not (report.concurrent or report.notes or self.demanded or self._must_report(settings)):
                del item.stash[RECORDS]  # it was no search
        else:
            record["cause"], record["detail"] = failure.cause or failure.kind, failure.message
            if not self.demanded:
                self._set_aside_if_no_verdict(report, settings)
        if self._case is not None and self._case.expects_failure and not self._case.errored:
            if failure is None:
                refuse("Unexpected success")
            if failure.kind in ("crash", "deadlock"):
                pytest.xfail(failure.message)
        super().conclude(report, settings)

    def shows_schedule(self, report: Examination) -> bool:
        """An unmarked test with no concurrency fails as it would without the flag."""
        return report.concurrent or self.demanded

    def _must_report(self, settings: Settings) -> bool:
        searches, name = self.item.stash[ORIGIN]
        return bool(settings.replay or settings.shard or searches.has_failed_before(name))

    def _set_aside_if_no_verdict(self, report: Examination, settings: Settings) -> None:
        failure = report.failure
        assert failure is not None
        if failure.kind == "unsupported" or (failure.kind == "livelock" and failure.cause):
            set_aside(self.item, "unexplored", failure.cause or failure.message, failure.message)
        if failure.kind == "diverged" and settings.replay is None:
            set_aside(self.item, "unrepeatable", "", failure.message.removeprefix("it cannot be run twice: "))
        if (obstacle := obstacles.obstacle_behind(failure.exception, self.item)) is not None:
            set_aside(self.item, "unexplored", *obstacle)


def set_aside(item: pytest.Item, kind: Kind, cause: str, detail: str) -> NoReturn:
    """The test is not run for real instead: that would look like a pass."""
    record = item.stash[_RECORD]
    record["cause"], record["detail"] = cause, detail
    if marked_stdlib(item):
        refuse(f"It cannot be explored with `stdlib=True`: it {cause}. {detail}".strip())
    record["kind"] = kind
    item.stash[RECORDS] = []
    reason = f"not explored: {cause}" if kind == "unexplored" else f"cannot be run twice: {detail}"
    raise pytest.skip.Exception(reason, _use_item_location=True) from None


def _running_thread() -> SimThread | None:
    thread = thread_context()
    return thread if isinstance(thread, SimThread) else None


def _fail_execution(error: BaseException) -> None:
    if (thread := _running_thread()) is not None:
        thread.execution.crashed(thread, error)


def _refuse_explore() -> None:
    if (thread := _running_thread()) is not None:
        thread.refuse(*obstacles.CALLS_EXPLORE)


def _forget_anyio_runner() -> None:
    """Its plugin keeps the runner if closing that is cut short, and would hand it to the next execution."""
    if (plugin := sys.modules.get("anyio.pytest_plugin")) is not None:
        vars(plugin).update(_current_runner=None, _runner_stack=None, _runner_leases=0)


def _timeout_of(item: pytest.Item) -> list[float]:
    """pytest-timeout's limit, if there is one. It was set for one run of the test."""
    if not hasattr(item.config, "_env_timeout"):
        return []
    mark = item.get_closest_marker("timeout")
    own = None if mark is None else mark.args[0] if mark.args else mark.kwargs.get("timeout")
    limit = float(own if own is not None else item.config._env_timeout or 0)
    return [limit] * (limit > 0)


class StdlibPlugin:
    def __init__(self, searches: Searches) -> None:
        self._searches = searches
        self._by_flag = bool(searches.config.option.backlog_stdlib)
        self._kept: ExitStack | None = None
        self._marked = False
        """Whether the test that is being set up has any `backlog` marker."""
        searches.config.add_cleanup(self._uninstall)

    def _uninstall(self) -> None:
        kept, self._kept = self._kept, None
        if kept is not None:
            kept.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._uninstall()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        """Comes before the `skip` marks are read, so that a skipped test is counted too."""
        __tracebackhide__ = True
        self._marked = item.get_closest_marker("backlog") is not None
        marked = marked_stdlib(item) if self._marked else None
        is_scenario = type(item).__module__.startswith("backlog_sim.")
        if (self._by_flag if marked is None else marked) and not is_scenario:
            _, name = item.stash.setdefault(ORIGIN, (self._searches, item.nodeid))
            record = item.stash[_RECORD] = TestRecord(
                test=name,
                kind="failed",
                executions=0,
                seconds=0,
                concurrent=False,
                cause="",
                detail="",
                notes=[],
            )
            if SHARD in item.stash:
                record["shards"] = item.stash[SHARD].total
        else:
            self._uninstall()  # it runs as it would without us
        return (yield)

    @pytest.hookimpl(specname="pytest_runtest_setup")
    def pytest_runtest_setup_search(self, item: pytest.Item) -> None:
        """Comes after the `skip` marks, and before the fixtures."""
        __tracebackhide__ = True
        if _RECORD not in item.stash:
            return
        if (obstacle := obstacles.obstacle_in(item)) is not None:
            set_aside(item, "unexplored", *obstacle)
        assert isinstance(item, pytest.Function)
        marker = checked_marker(item) if self._marked else _UNMARKED
        test = item.stash[TEST] = StdlibTest(item, marker, self._marked and bool(marked_stdlib(item)))
        vars(item)["runtest"] = test.run
        if self._by_flag and self._kept is None:
            self._kept = ExitStack()
            self._kept.enter_context(kept_installed())

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """With the marker, an `async def` that no plugin has taken runs on asyncio."""
        __tracebackhide__ = True
        test = pyfuncitem.stash.get(TEST, None)
        if not (
            isinstance(test, StdlibTest) and test.demanded and inspect.iscoroutinefunction(pyfuncitem.obj)
        ):
            return None
        asyncio.run(pyfuncitem.obj(**test.fixtures.arguments()))
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object]) -> Generator[None, object, object]:
        """A wider fixture that is first asked for in an execution outlives it, so it is made for real."""
        __tracebackhide__ = True
        if fixturedef.scope == "function" or (thread := _running_thread()) is None:
            try:
                return (yield)
            except Abort as abort:
                cut_short(fixturedef, abort)
                raise
        thread.muted += 1
        resume = intercept({}, None)
        try:
            return (yield)
        finally:
            resume()
            thread.muted -= 1

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        test = item.stash.get(TEST, None)
        if (
            call.when == "call"
            and call.excinfo is None
            and isinstance(test, StdlibTest)
            and not test.searched
        ):
            call.excinfo = pytest.CallInfo.from_call(partial(refuse, _BYPASSED), "call").excinfo
        report = yield
        add_schedule(item, report)
        if _RECORD in item.stash and report.when == "teardown":
            del item.stash[_RECORD]
            vars(item).pop("runtest", None)
        elif _RECORD in item.stash and (report.when == "call" or not report.passed):
            vars(report).setdefault("backlog", [])
            vars(report)["backlog_test"] = item.stash[_RECORD]
        return report
