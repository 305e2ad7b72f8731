"""Searches of Python functions, as the run sees them: with its seed, its cache and a record of each."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pytest

from backlog_sim import World
from backlog_sim.pytest_plugin.records import RECORDS, Record
from backlog_sim.usercode.explore import examine
from backlog_sim.usercode.report import Examination
from backlog_sim.usercode.settings import Settings

if TYPE_CHECKING:
    from backlog_sim.pytest_plugin.searches import Searches

_CALLS = pytest.StashKey[int]()


def examine_call(
    searches: "Searches", item: pytest.Item | None, function: Callable[[World], object], settings: Settings
) -> Examination:
    """For a call of `explore`. One that is made outside any test only gets the seed."""
    if settings.seed is None:
        settings = replace(settings, seed=searches.options.seed)
    if item is None:
        return examine(function, settings)
    number = item.stash[_CALLS] = item.stash.get(_CALLS, 0) + 1
    return examine_for(searches, item, f"{item.nodeid}#{number}", function, settings, replays=False)


def examine_for(
    searches: "Searches",
    item: pytest.Item,
    name: str,
    function: Callable[[World], object],
    settings: Settings,
    replays: bool,
) -> Examination:
    """`replays` says that the command line can pick this search's schedule."""
    __tracebackhide__ = True
    plan = replace(settings.plan(), try_first=searches.failed_before(name))
    report = examine(function, settings, plan)
    record = Record(
        search=name,
        executions=report.executions,
        exhaustive=report.exhaustive,
        failed=report.failure is not None,
        schedule=report.replay,
        notes=list(report.notes),
    )
    if plan.shard is not None:
        record["shard"] = list(plan.shard)
    if settings.replay is not None:
        record["replayed"] = True
    item.stash.setdefault(RECORDS, []).append(record)
    if report.counterexample is not None and searches.options.trace_dir is not None:
        from backlog_sim.report.trace import save_test

        command = searches.command(item, name, report.replay) if replays else ""
        searches.attach(record, partial(save_test, report.counterexample, name, replay_command=command))
    return report
