"""The plugin proper: the run's options, and the hooks that every kind of search needs."""

import os
import tempfile
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, cast

import pytest

from backlog_sim.engine.replay import Deviations, from_token
from backlog_sim.pytest_plugin.ledger import Ledger
from backlog_sim.pytest_plugin.options import flags_of, options_of
from backlog_sim.pytest_plugin.records import RECORDS, SHARD, Record, failed_schedules
from backlog_sim.report.command import shell_line
from backlog_sim.scenario.types import Scenario
from backlog_sim.session import Session

if TYPE_CHECKING:
    from backlog_sim.usercode.report import Examination


class Searches:
    def __init__(self, config: pytest.Config, seed: int, handed: dict[str, Any]) -> None:
        self.config = config
        self.options = options_of(config, seed)
        try:
            self.session = Session(self.options)
        except ValueError as error:
            raise pytest.UsageError(str(error)) from None
        config.add_cleanup(self.session.close)
        self.cases: list[Scenario] = []
        """All that were collected, whether or not they are selected."""
        self._handed = handed
        self._schedules: dict[str, str] = handed["schedules"] if handed else failed_schedules(config)
        self.ledger = Ledger(config, self.options)
        if not handed:
            config.pluginmanager.register(self.ledger, "backlog_sim.ledger")

    def shard_count(self, wanted: int = 1) -> int:
        return 1 if self.options.replay is not None else self.config.option.backlog_shards or wanted

    def failed_before(self, search: str) -> Deviations | None:
        with suppress(KeyError, ValueError):
            return from_token(self._schedules[search])
        return None

    def command(self, item: pytest.Item, search: str, token: str | None, for_scenario: bool = False) -> str:
        """Follows the schedule if there is one, and otherwise repeats the search."""
        name = search.partition("::")[2]
        if token is None and SHARD in item.stash:
            name = name.partition("[")[0]  # pytest selects the shards by this, but not by their parameters
        path = os.path.relpath(item.path, self.config.invocation_params.dir)
        flags = flags_of(self.config, self.options.seed, token, for_scenario)
        return shell_line(["pytest", f"{'./' * path.startswith('-')}{path}::{name}", *flags])

    def attach(self, record: Record, save: Callable[[Path], Path]) -> None:
        """A trace travels with the report, since this worker may be on another machine."""
        with tempfile.TemporaryDirectory() as folder:
            path = save(Path(folder))
            record["artifact"] = [path.name, path.read_bytes().decode()]

    # Collecting

    def collect_file(self, path: Path, parent: pytest.Collector) -> pytest.Collector:
        from backlog_sim.pytest_plugin.scenarios import ScenarioFile

        return ScenarioFile.from_parent(parent, path=path, searches=self)

    def collect_tests(self, made: Iterable[Any]) -> list[Any]:
        from backlog_sim.pytest_plugin import worlds

        if not self.config.pluginmanager.is_registered(worlds):
            self.config.pluginmanager.register(worlds)
        return [test for node in made for test in worlds.tests_of(node, self)]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        if self.options.known_failures is not None and not self.config.getoption("lf", False):
            from backlog_sim.pytest_plugin.scenarios import stale_entries

            items += stale_entries(session, self.options.known_failures, self.cases)
        # xdist deals tests out in runs of neighbours, which would give one worker all of a search.
        if self._handed.get("spread"):
            parts = [
                [item for item in items if (SHARD in item.stash) is sharded] for sharded in (True, False)
            ]
            places = {item: index / len(part) for part in parts for index, item in enumerate(part)}
            items.sort(key=places.__getitem__)

    # Running

    def examine_call(self, item: pytest.Item | None, function: Any, settings: Any) -> "Examination":
        from backlog_sim.pytest_plugin.calls import examine_call

        return examine_call(self, item, function, settings)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.excinfo is not None:
            _drop_lineless(call.excinfo.tb)
        report = yield
        if records := item.stash.get(RECORDS, None):
            del item.stash[RECORDS]
            vars(report)["backlog"] = records
            properties = [
                ("backlog_executions", sum([record["executions"] for record in records])),
                ("backlog_exhaustive", _coverage(records)),
                ("backlog_seed", self.options.seed),
                *[("backlog_replay", record["schedule"]) for record in records if record["schedule"]],
            ]
            item.user_properties += properties
            report.user_properties += properties
        return report


def _coverage(records: list[Record]) -> str:
    """A shard cannot know whether the others were run."""
    if not all(record["exhaustive"] for record in records):
        return "false"
    return "shard" if any(record.get("shard", (1, 1))[1] > 1 for record in records) else "true"


def _drop_lineless(entry: TracebackType) -> None:
    """A timeout can hit one of the search's loops at an instruction with no line, and that crashes pytest."""
    while (following := entry.tb_next) is not None:
        if cast(int | None, following.tb_lineno) is None:
            entry.tb_next = following.tb_next
        else:
            entry = following
