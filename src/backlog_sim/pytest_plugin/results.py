"""Reads the reports of every search, in the one process that gets them all: under xdist, the controller."""

import copy
from collections import defaultdict
from typing import Any

import pytest

from backlog_sim.pytest_plugin.records import CACHE_KEY, SearchRecord, failed_schedules
from backlog_sim.pytest_plugin.tally import Tally
from backlog_sim.report.look import bound_text, count
from backlog_sim.scenario.errors import printable
from backlog_sim.session import Options

MOST_LISTED = 10


class ResultCollector:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self._config, self._options = config, options
        self._searches: dict[str, dict[int, SearchRecord]] = defaultdict(dict)
        """Each search's records, by shard number."""
        self._shard_reports: dict[str, list[pytest.TestReport]] = defaultdict(list)
        self._schedules: dict[str, str] = {}
        self._saved: list[str] = []
        self._ran_nothing = False
        self._tally = Tally(config, options.seed)

    def enter(self, report: pytest.TestReport) -> None:
        """Comes before any other plugin sees the report, which it may turn into a failure."""
        record: SearchRecord
        for record in vars(report)["backlog"]:
            search = record["search"]
            number, total = record.get("shard", (1, 1))
            self._searches[search][number] = record
            if total > 1:
                self._shard_reports[search].append(report)
                if len(self._searches[search]) == total:
                    self._judge(search, record, report)
            if report.failed and record["schedule"]:
                self._schedules[search] = record["schedule"]
            if report.failed and "artifact" in record:
                self._save(*record.pop("artifact"))
        self._tally.enter(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        return self._tally.status(report)

    def _judge(self, search: str, last: SearchRecord, report: pytest.TestReport) -> None:
        """Checks what only a whole search can show, and fails the shard that ends last if need be."""
        records = self._searches[search].values()
        if "whole" not in last or any(record["failed"] for record in records):
            return
        if "source" in last["whole"]:
            from backlog_sim.pytest_plugin.scenarios import judge_whole
        else:
            from backlog_sim.pytest_plugin.worlds import judge_whole
        marks = {tuple(mark) for record in records for mark in record["marks"]}
        text = judge_whole(last["whole"], marks, all(record["exhaustive"] for record in records))
        if text is None:
            return
        last["failed"] = True
        if hasattr(report, "wasxfail"):
            report.outcome = "skipped"
            return
        report.outcome = "failed"
        report.longrepr = f"{text}\n\nThis is the verdict on all {len(records)} shards together."
        if (last_failed := self._config.pluginmanager.get_plugin("lfplugin")) is not None:
            for other in map(copy.copy, self._shard_reports[search]):  # or --lf would run one, and pass
                other.outcome = "failed"
                last_failed.pytest_runtest_logreport(other)

    def _save(self, name: str, text: str) -> None:
        assert self._options.trace_dir is not None
        path = self._options.trace_dir / name.rpartition("/")[2]
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            self._saved.append(f"saved: {path}")
        except OSError as error:
            self._saved.append(f"cannot save {path}: {error.strerror}")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        options, records = self._options, [r for shards in self._searches.values() for r in shards.values()]
        if (
            (options.adapter or options.defect or options.backend == "real")
            and session.exitstatus == pytest.ExitCode.OK
            and not self._config.option.collectonly
            and not any("scenario" in record for record in records)
        ):
            self._ran_nothing = True
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
        self._tally.finish(session)
        before = failed_schedules(self._config)
        # A schedule is forgotten only once a whole search has passed.
        passed = {s for s, records in self._searches.items() if _state(records) in ("exhaustive", "sampled")}
        now = {search: token for search, token in before.items() if search not in passed} | self._schedules
        if now != before and (cache := getattr(self._config, "cache", None)) is not None:
            cache.set(CACHE_KEY, now)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._ran_nothing:
            terminalreporter.line(
                "backlog-sim: no scenario ran, so the implementation was not checked", red=True
            )
        kinds = list(self._tally.lines())
        if self._searches or kinds:
            terminalreporter.section("backlog-sim")
        if self._searches:
            self._list_searches(terminalreporter)
            self._list_file_notes(terminalreporter)
        for line in kinds:
            terminalreporter.line(printable(line))

    def _list_searches(self, terminalreporter: Any) -> None:
        states = {search: _state(records) for search, records in sorted(self._searches.items())}
        sizes = {s: sum([r["executions"] for r in records.values()]) for s, records in self._searches.items()}
        others = [search for search, state in states.items() if state != "exhaustive"]
        others.sort(key=lambda search: states[search] in ("sampled", "failed"))
        terminalreporter.line(
            f"{count(sum(sizes.values()), 'execution')}; {len(states) - len(others):,} of {len(states):,} "
            f"searches exhaustive; --backlog-seed={self._options.seed}"
        )
        others += [
            search for search, state in states.items() if state == "exhaustive" and self._notes(search)
        ]
        shown = others if self._config.option.verbose > 0 else others[:MOST_LISTED]
        for search in shown:
            line = f"not exhaustive: {search} ({states[search]}, {count(sizes[search], 'execution')})"
            line = f"exhaustive, with notes: {search}" if states[search] == "exhaustive" else line
            terminalreporter.line(printable(line), yellow=True)
            for note in self._notes(search):
                terminalreporter.line(printable(f"  {note}"), yellow=True)
        if len(shown) < len(others):
            terminalreporter.line(f"and {len(others) - len(shown):,} more: -v lists them all", yellow=True)
        for line in self._saved:
            terminalreporter.line(printable(line))

    def _list_file_notes(self, terminalreporter: Any) -> None:
        records = [record for _, shards in sorted(self._searches.items()) for record in shards.values()]
        for note in dict.fromkeys([note for record in records for note in record.get("file_notes", ())]):
            for line in note.split("\n"):
                terminalreporter.line(printable(line), yellow=True)

    def _notes(self, search: str) -> list[str]:
        return list(dict.fromkeys(n for r in self._searches[search].values() for n in r.get("notes", ())))


def _state(shards: dict[int, SearchRecord]) -> str:
    records = list(shards.values())
    total = records[0].get("shard", (1, 1))[1]
    if any(record["failed"] for record in records):
        return "failed"
    if "replayed" in records[0]:
        return "replayed"
    if len(records) < total:
        return f"only {len(records)} of {total} shards ran, so the whole was not judged"
    if all("preemptions" in record for record in records):
        return bound_text(records[0]["preemptions"])
    return "exhaustive" if all(record["exhaustive"] for record in records) else "sampled"
