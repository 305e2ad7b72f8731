"""Tests that take `backlog_world`, and what every searched test shares.

The module is a plugin, registered when the first such test is collected.
"""

import inspect
import unittest
import warnings
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn

import pytest

from backlog_sim import World
from backlog_sim.engine.replay import to_token
from backlog_sim.engine.shrink import Counterexample
from backlog_sim.engine.tasks import Abort
from backlog_sim.pytest_plugin.fixtures import (
    PerExecutionFixtures,
    cut_short,
    forget_output,
    hide_library_frames,
    shard_of,
)
from backlog_sim.pytest_plugin.marker import Marker, marker_of, uses_stdlib
from backlog_sim.pytest_plugin.records import RECORDS, SHARD, shards_of
from backlog_sim.pytest_plugin.searches import Searches
from backlog_sim.usercode.explore import examine
from backlog_sim.usercode.report import Examination, error_of, unreached
from backlog_sim.usercode.settings import Settings

ORIGIN = pytest.StashKey[tuple[Searches, str]]()
"""The run's `Searches`, and the test's id without its shard."""
TEST = pytest.StashKey["WorldTest"]()


def tests_of(node: Any, searches: Searches) -> list[Any]:
    """The test, or one for each of its shards."""
    if not isinstance(node, pytest.Function):
        return [node]
    tests = [node]
    searched = "backlog_world" in node.fixturenames or uses_stdlib(node)
    try:
        count = searches.shard_count(marker_of(node).shards) if searched else 1
    except (TypeError, ValueError):
        count = 1  # its setup says what is wrong, and the other tests still run
    for shard in filter(None, shards_of(count)):
        tests.append(shard_of(node, shard))
        tests[-1].stash[SHARD] = shard
    for test in tests:
        test.stash[ORIGIN] = searches, node.nodeid
    return tests[1:] or tests


@dataclass
class WorldTest:
    item: pytest.Function
    marker: Marker
    fixtures: PerExecutionFixtures
    world: World | None = None
    searched: bool = False
    schedule_report: str = ""
    takes_world: ClassVar[bool] = True

    def __call__(self, world: World) -> object:
        """One execution."""
        __tracebackhide__ = True
        self.world = world
        # After a failure the teardown comes once the world has stopped, where it cannot wait or add steps.
        world._scheduler.on_teardown(self.fixtures.abandon)
        forget_output(self.item.config)
        arguments = self.fixtures.set_up()
        returned = self.item.obj(**arguments)
        self.fixtures.tear_down()
        return returned

    def search(self) -> None:
        __tracebackhide__ = True
        searches, name = self.item.stash[ORIGIN]
        settings = self.settings(searches)
        self.fixtures.begin()
        self.searched = True
        self.conclude(searches.examine_for(self.item, name, self, settings, replays=True), settings)

    def conclude(self, report: Examination, settings: Settings) -> None:
        """Raises the failure, if there is one."""
        __tracebackhide__ = True
        item, (searches, name) = self.item, self.item.stash[ORIGIN]
        if SHARD in item.stash:
            faults = [dict(fault) for fault in settings.faults]
            record = item.stash[RECORDS][-1]
            record["marks"] = list(report.marks)
            record["whole"] = {"faults": faults}
        if report.failure is None:
            if report.outcomes - {None}:
                warnings.warn(
                    pytest.PytestWarning(f"{name} returned a value: did you mean `assert`?"), stacklevel=1
                )
            return
        if report.counterexample is None:
            refuse(f"{error_of(report)}\n\nTo run it again:\n  {searches.command(item, name, None)}")
        if (
            report.failure.kind not in ("livelock", "diverged")
            and settings.replay is None
            and report.concurrent
        ):
            # Once more, so that the captured output and `tmp_path` are those of the schedule that is shown.
            examine(self, replace(settings, replay=report.replay, shard=None))
        from backlog_sim.report.terminal import counterexample_text  # a test that passes needs none of this

        token = None if report.failure.kind == "diverged" else report.replay
        command = searches.command(item, name, token)
        schedule_report = "\n\n".join(
            [counterexample_text(_brief(report.counterexample), command), *report.notes]
        )
        if (exception := report.failure.exception) is None:
            refuse(schedule_report)
        if self.shows_schedule(report):
            self.schedule_report = schedule_report
            hide_library_frames(item)
        if isinstance(exception, Exception | pytest.fail.Exception):
            raise exception
        raise AssertionError(report.failure.message) from exception  # an injected Ctrl-C would end the run

    def shows_schedule(self, report: Examination) -> bool:
        return True

    def settings(self, searches: Searches, **more: Any) -> Settings:
        """`more` is as the command line's options, which replace the marker's unless they are None."""
        options, shard = searches.options, self.item.stash.get(SHARD, None)
        forced: dict[str, Any] = {
            "strategy": options.strategy,
            "max_executions": options.max_executions,
            "replay": None if options.replay is None else to_token(options.replay),
            "shard": shard and tuple(shard),
            **more,
        }
        forced = {name: value for name, value in forced.items() if value is not None}
        settings = searches.settings_of({"seed": options.seed, **self.marker.settings, **forced})
        if shard is not None and settings.strategy != "exhaustive":  # the shards draw one sample between them
            return replace(settings, max_executions=-(-settings.plan().max_executions // shard.total))
        return settings


def world_of(item: pytest.Item) -> World:
    test = item.stash.get(TEST, None)
    if test is None or test.world is None:
        refuse(
            "`backlog_world` was asked for outside a search. Name it among the arguments of the test or of "
            "one of its fixtures: not through `getfixturevalue`, and not in a fixture that the marker lists "
            "in `once`."
        )
    return test.world


def judge_whole(whole: dict[str, Any], marks: set[Any], exhaustive: bool) -> str | None:
    failure = unreached(marks, whole["faults"] if exhaustive else ())
    return None if failure is None else "\n".join([failure.message, *failure.details])


def _brief(counterexample: Counterexample) -> Counterexample:
    """Without the further lines of the exception, which pytest prints just above."""
    failure = counterexample.execution.failure
    if failure is None or failure.exception is None:
        return counterexample
    shown = str(failure.exception).splitlines()
    failure = replace(failure, details=tuple(line for line in failure.details if line not in shown))
    return counterexample._replace(execution=counterexample.execution._replace(failure=failure))


def refuse(message: str) -> NoReturn:
    raise pytest.fail.Exception(message, pytrace=False) from None


def _obstacle(item: pytest.Function) -> str | None:
    if inspect.iscoroutinefunction(item.obj) or inspect.isasyncgenfunction(item.obj):
        return "an `async def` test: actors stand for threads"
    if isinstance(item.instance, unittest.TestCase):
        return "a `unittest.TestCase`: call `explore` in the test"
    if getattr(item.obj, "is_hypothesis_test", False):
        return "`@given`, whose examples would share one world: call `explore` in the test"
    if "subtests" in item.fixturenames:
        return "`subtests`, which would hide each failure from the search: call `explore` in each subtest"
    return None


def checked_marker(item: pytest.Function) -> Marker:
    try:
        return marker_of(item)
    except (TypeError, ValueError) as error:
        refuse(f"@pytest.mark.backlog: {error}")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if not isinstance(item, pytest.Function) or ORIGIN not in item.stash or uses_stdlib(item):
        return
    if "backlog_world" not in item.fixturenames:
        marks = [mark for mark in item.own_markers if mark.name == "backlog" and "stdlib" not in mark.kwargs]
        if any(mark.args or mark.kwargs for mark in marks):
            refuse("@pytest.mark.backlog: it does nothing, since the test does not take `backlog_world`")
        return
    if (obstacle := _obstacle(item)) is not None:
        refuse(f"`backlog_world` cannot be used with {obstacle}")
    marker = checked_marker(item)
    item.stash[TEST] = WorldTest(item, marker, PerExecutionFixtures(item, marker.once))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    __tracebackhide__ = True
    test = pyfuncitem.stash.get(TEST, None)
    if test is None or test.marker.settings.get("stdlib"):
        return None
    try:
        test.search()
    finally:
        test.fixtures.abandon()  # a timeout may have struck the last execution's own call of it
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    yield
    if TEST in item.stash and not item.stash[TEST].searched:
        refuse("another plugin called this test, so its `backlog_world` was never searched")


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef: pytest.FixtureDef[object]) -> Generator[None, object, object]:
    __tracebackhide__ = True
    try:
        return (yield)
    except Abort as abort:
        cut_short(fixturedef, abort)
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    add_schedule(item, report)
    return report


def add_schedule(item: pytest.Item, report: pytest.TestReport) -> None:
    if (test := item.stash.get(TEST, None)) is not None:
        if report.when == "teardown":
            del item.stash[TEST]
        elif test.schedule_report and report.failed:
            if hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("the schedule", test.schedule_report)  # type: ignore[union-attr]
            else:
                report.sections.append(("the schedule", test.schedule_report))
            test.schedule_report = ""
