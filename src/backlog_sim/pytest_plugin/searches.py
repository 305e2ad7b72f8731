"""What the searches of one pytest run share: the options, the seed and the schedules that failed before."""

import os
import platform
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from backlog_sim.engine.replay import Deviations, from_token
from backlog_sim.engine.shards import MOST_SHARDS
from backlog_sim.pytest_plugin.records import RECORDS, SHARD, SearchRecord, failed_schedules
from backlog_sim.report.command import ShapingOptions, path_argument, shell_line
from backlog_sim.scenario.types import Scenario
from backlog_sim.session import Options, Session
from backlog_sim.usercode.support import stdlib_refusal

if TYPE_CHECKING:
    from backlog_sim.usercode.report import Examination
    from backlog_sim.usercode.settings import Settings

_CALLS = pytest.StashKey[int]()
REPLAYED_CALL = pytest.StashKey[tuple[int, str]]()
"""Which call of `explore` a trace is of, and its schedule."""
REFUSE_CALL = pytest.StashKey[Callable[[], object]]()
"""Of a test that is being searched with `stdlib`, and so cannot call `explore`."""


class Searches:
    def __init__(
        self, config: pytest.Config, seed: int, from_controller: dict[str, Any], started: float
    ) -> None:
        self.config = config
        self.started = started
        """When the run began, by `time.monotonic`."""
        self.options = options_of(config, seed)
        try:
            self.session = Session(self.options)
        except ValueError as error:
            raise pytest.UsageError(str(error)) from None
        config.add_cleanup(self.session.close)
        self.cases: list[Scenario] = []
        """Every case that was collected, whether or not it is selected."""
        self.from_controller = from_controller
        self._latest: tuple[dict[str, Any], Settings] | None = None
        self._schedules: dict[str, str] = (
            from_controller["schedules"] if from_controller else failed_schedules(config)
        )

    def settings_of(self, arguments: dict[str, Any]) -> "Settings":
        """Most tests have the same as the one before, and checking them takes as long as a small test."""
        if self._latest is None or self._latest[0] != arguments:
            from backlog_sim.usercode.settings import Settings

            self._latest = arguments, Settings(**arguments)
        return self._latest[1]

    def shard_count(self, wanted: int = 1) -> int:
        return 1 if self.options.replay is not None else self.config.option.backlog_shards or wanted

    def has_failed_before(self, search: str) -> bool:
        return search in self._schedules

    def failed_before(self, search: str) -> Deviations | None:
        with suppress(KeyError, ValueError):
            return from_token(self._schedules[search])
        return None

    def command(self, item: pytest.Item, search: str, token: str | None, for_scenario: bool = False) -> str:
        """The pytest command that replays the schedule or, with no `token`, repeats the search."""
        name = search.partition("::")[2]
        if token is None and SHARD in item.stash:
            name = name.partition("[")[0]  # pytest selects the shards by this, but not by their parameters
        path = os.path.relpath(item.path, self.config.invocation_params.dir)
        flags = flags_of(self.config, self.options.seed, token, for_scenario)
        return shell_line(["pytest", f"{path_argument(path)}::{name}", *flags])

    def attach(self, record: SearchRecord, save: Callable[[Path], Path]) -> None:
        """A trace travels with the report, since this worker may be on another machine."""
        with tempfile.TemporaryDirectory() as folder:
            path = save(Path(folder))
            record["artifact"] = [path.name, path.read_bytes().decode()]

    def examine_call(self, item: pytest.Item | None, function: Any, settings: "Settings") -> "Examination":
        """For a call of `explore`. One that is made outside any test only gets the seed."""
        from backlog_sim.usercode.explore import examine

        if item is not None and (refuse := item.stash.get(REFUSE_CALL, None)) is not None:
            refuse()
        if settings.seed is None:
            settings = replace(settings, seed=self.options.seed)
        if item is None:
            return examine(function, settings)
        number = item.stash[_CALLS] = item.stash.get(_CALLS, 0) + 1
        if (replayed := self.config.stash.get(REPLAYED_CALL, None)) and replayed[0] == number:
            settings = replace(settings, replay=replayed[1], shard=None)
        report = self.examine_for(item, f"{item.nodeid}#{number}", function, settings, replays=False)
        if report.failure is not None:
            from backlog_sim.pytest_plugin.fixtures import hide_library_frames

            hide_library_frames(item)
        return report

    def examine_for(
        self,
        item: pytest.Item,
        name: str,
        function: Any,
        settings: "Settings",
        replays: bool,
    ) -> "Examination":
        """`replays` says that the command line can pick this search's schedule."""
        from backlog_sim.usercode.explore import examine

        __tracebackhide__ = True
        plan = settings.plan()
        if self.has_failed_before(name):
            plan = replace(plan, try_first=self.failed_before(name))
        report = examine(function, settings, plan)
        bounded = settings.stdlib and not (report.failure or report.exhaustive)
        record = SearchRecord(
            search=name,
            executions=report.executions,
            exhaustive=report.exhaustive,
            failed=report.failure is not None,
            schedule=report.replay,
            notes=[*[f"covered {report.covered}"] * bounded, *report.notes],
        )
        if plan.shard is not None:
            record["shard"] = list(plan.shard)
        if settings.replay is not None:
            record["replayed"] = True
        item.stash.setdefault(RECORDS, []).append(record)
        if report.counterexample is not None and self.options.trace_dir is not None:
            self.attach(record, self._saver(item, name, report, replays))
        return report

    def _saver(
        self, item: pytest.Item, name: str, report: "Examination", replays: bool
    ) -> Callable[[Path], Path]:
        from backlog_sim.report import trace

        found, given = report.counterexample, self.config.option
        assert found is not None
        command = self.command(item, name, report.replay) if replays else ""
        if report.failure is not None and report.failure.kind == "diverged":
            return partial(trace.save_test, found, name, replay_command=command)
        path = os.path.relpath(item.path, self.config.invocation_params.dir)
        modes = {key: getattr(given, key, None) for key in ("asyncio_mode", "anyio_mode")}
        header = trace.TestHeader(
            name=name,
            file=os.path.relpath(item.path, self.config.rootpath) if path.startswith("../") else path,
            test=(name if replays else item.nodeid).partition("::")[2],
            call=None if replays else item.stash[_CALLS],
            python=platform.python_version(),
            seed=self.options.seed,
            **shaping_options(self.config)._asdict(),
            **{key: mode for key, mode in modes.items() if mode in ("auto", "strict")},
        )
        return partial(trace.save_replayable, found, header, command=command)


def options_of(config: pytest.Config, seed: int) -> Options:
    given, here = config.option, config.invocation_params.dir
    if given.backlog_max_executions is not None and given.backlog_max_executions < 1:
        raise pytest.UsageError("--backlog-max-executions must be 1 or more")
    if given.backlog_preemptions is not None and given.backlog_preemptions < 0:
        raise pytest.UsageError("--backlog-preemptions must be 0 or more")
    if given.backlog_shards is not None and not 1 <= given.backlog_shards <= MOST_SHARDS:
        raise pytest.UsageError(f"--backlog-shards must be from 1 to {MOST_SHARDS}")
    for name in ("adapter-timeout", "max-seconds", "total-seconds"):
        if (seconds := config.getoption(f"--backlog-{name}")) is not None and not 0 < seconds < float("inf"):
            raise pytest.UsageError(f"--backlog-{name} must be a number of seconds above 0")
    if given.backlog_max_lag_ms is not None and given.backlog_max_lag_ms < 0:
        raise pytest.UsageError("--backlog-max-lag-ms must be 0 or more")
    named = {each.name: getattr(given, f"backlog_{each.name}", None) for each in fields(Options)}
    chosen: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
    chosen |= {name: here / chosen[name] for name in ("known_failures", "trace_dir") if name in chosen}
    try:
        replay = from_token(chosen["replay"]) if "replay" in chosen else None
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None
    options = replace(Options(**chosen), seed=seed, replay=replay)
    shard = (1, 2) if (given.backlog_shards or 1) > 1 and replay is None else None
    if (conflict := replace(options, shard=shard).conflict()) is not None:
        raise pytest.UsageError(conflict.replace("--shard", "--shards").replace("--", "--backlog-"))
    if given.backlog_stdlib and (refusal := stdlib_refusal()) is not None:
        raise pytest.UsageError(refusal.replace("`stdlib=True`", "--backlog-stdlib"))
    if options.defect is not None:
        from backlog_sim.defects import DEFECTS

        if options.defect not in DEFECTS:
            raise pytest.UsageError(f"--backlog-defect must be one of: {', '.join(DEFECTS)}")
    return options


def flags_of(config: pytest.Config, seed: int, token: str | None, for_scenario: bool) -> list[str]:
    """The flags that reproduce a failure: by its schedule, or else by the same search."""
    names = ["backend", "adapter", "adapter-timeout", "defect"] if for_scenario else []
    names += ["strategy", "max-executions", "shards", "replay"] if token is None else []
    names += ["preemptions"] if token is None and for_scenario else []
    flags = {name: config.getoption(f"--backlog-{name}") for name in names}
    flags |= {"seed": seed} if token is None else {"replay": token}
    words = [f"--backlog-{name}={value}" for name, value in flags.items() if value is not None]
    return words if for_scenario else [*shaping_options(config).flags(), *words]


def shaping_options(config: pytest.Config) -> ShapingOptions:
    given = config.option
    return ShapingOptions(
        stdlib=given.backlog_stdlib,
        max_lag_ms=given.backlog_max_lag_ms,
        record=given.backlog_record,
    )
