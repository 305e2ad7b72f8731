"""Scenario files as tests: one for each case, or for each shard of it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from backlog_sim.pytest_plugin.records import RECORDS, SHARD, SearchRecord, Shard, name_with, shards_of
from backlog_sim.pytest_plugin.searches import Searches
from backlog_sim.report.command import replay_token
from backlog_sim.report.summary import untested
from backlog_sim.report.terminal import failure_text, title_of
from backlog_sim.run.runner import Result, unreached
from backlog_sim.scenario.errors import ScenarioError
from backlog_sim.scenario.load import find_files, load_file, load_text
from backlog_sim.scenario.notes import notes_on
from backlog_sim.scenario.types import Scenario


class ScenarioFile(pytest.File):
    def __init__(self, *, searches: Searches, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._searches = searches

    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = load_file(os.path.relpath(self.path))
        except ScenarioError as error:
            raise self.CollectError(str(error)) from None
        self._searches.cases += cases
        notes = [str(note) for note in notes_on(cases)]
        for case in cases:
            name = "scenario" if case.case is None else f"scenario[case{case.case}]"
            for shard in shards_of(self._searches.shard_count()):
                yield ScenarioItem.from_parent(
                    self,
                    name=name_with(name, shard),
                    nodeid=f"{self.nodeid}::{name_with(name, shard)}",
                    search=f"{self.nodeid}::{name}",
                    scenario=case,
                    notes=notes,
                    shard=shard,
                    searches=self._searches,
                )


class ScenarioItem(pytest.Item):
    def __init__(
        self,
        *,
        search: str,
        scenario: Scenario,
        notes: list[str],
        shard: Shard | None,
        searches: Searches,
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        self.scenario = scenario
        self._search, self._notes, self._shard, self._searches = search, notes, shard, searches
        self.extra_keyword_matches.update(scenario.rules)
        if shard is not None:
            self.stash[SHARD] = shard

    def reportinfo(self) -> tuple[os.PathLike[str], int, str]:
        return self.path, 0, title_of(self.scenario)

    def runtest(self) -> None:
        searches, scenario = self._searches, self.scenario
        options = replace(searches.options, shard=self._shard, try_first=searches.failed_before(self._search))
        searches.session.options = options
        result = searches.session.run(scenario)
        if result.verdict == "skipped" and result.excuse != "known failure":
            reason = f"{result.excuse}: {result.reason}" if result.excuse else result.reason
            raise pytest.skip.Exception(reason, _use_item_location=True)
        token = replay_token(result)
        record = SearchRecord(
            search=self._search,
            executions=result.executions,
            exhaustive=result.exhaustive,
            failed=result.verdict != "passed",
            schedule=token or "",
            scenario=True,
        )
        if notes := [*self._notes, *untested(result, options)]:
            record["file_notes"] = notes
        if options.replay is not None:
            record["replayed"] = True
        if result.bound is not None:
            record["preemptions"] = result.bound
        self.stash[RECORDS] = [record]
        if result.verdict == "skipped":
            pytest.xfail(f"known failure: {result.reason}")
        if self._shard is not None:
            record["shard"] = list(self._shard)
            record["marks"] = list(result.marks)
            if options.adapter is None and options.defect is None:
                record["whole"] = {"file": scenario.file, "source": scenario.source, "case": scenario.case}
        if result.verdict == "failed":
            if options.trace_dir is not None:
                from backlog_sim.report.trace import save

                searches.attach(record, partial(save, result, options))
            command = searches.command(self, self._search, token, for_scenario=True)
            pytest.fail(_report(result, command), pytrace=False)


class StaleEntry(pytest.Item):
    """Stands for a line of the known-failures file that names no case, so that the run fails."""

    result: Result

    def reportinfo(self) -> tuple[str, int, str]:
        return self.result.scenario.file, 0, self.name

    def runtest(self) -> None:
        pytest.fail(_report(self.result), pytrace=False)


def stale_entries(session: pytest.Session, path: Path, collected: list[Scenario]) -> Iterator[StaleEntry]:
    from backlog_sim.conformance.known import KnownFailures

    known, cases = KnownFailures.read(path), list(collected)
    if known.stale(cases):  # this run may be of only some of the files
        files: list[Path] = []
        for folder in session.config.getini("backlog_scenarios"):
            with suppress(ScenarioError):
                files += find_files([folder])
        for file in find_files(files):
            with suppress(ScenarioError):
                cases += load_file(file)
    for result in known.stale(cases):
        name = f"known-failures[{result.scenario.name.replace(' ', '')}]"
        item = StaleEntry.from_parent(session, name=name, nodeid=f"{path.name}::{name}")
        item.result = result
        yield item


def _report(result: Result, command: str = "") -> str:
    """The failure's text without its title, which pytest prints. The first line goes in the summary."""
    title, _, rest = failure_text(result, command).partition("\n\n")
    headline, _, rest = rest.partition("\n")
    return "\n".join([headline, *map(str.strip, title.splitlines()[1:]), rest])


def judge_whole(whole: dict[str, Any], marks: set[Any], exhaustive: bool) -> str | None:
    """The report on what no shard reached, if there is any such thing."""
    scenario = load_text(whole["source"], whole["file"])[(whole["case"] or 1) - 1]
    failure = unreached(scenario, marks) if exhaustive else None
    return None if failure is None else _report(Result(scenario, "failed", failure=failure))
