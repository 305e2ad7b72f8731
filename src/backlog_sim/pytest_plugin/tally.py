"""Counts what became of the tests with `stdlib`, for the closing summary and for `--backlog-json`."""

import json
import platform
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pytest

from backlog_sim.pytest_plugin.records import Kind, TestRecord
from backlog_sim.report.look import clip, count

VERSION = 1
MOST_LISTED = 10
WORDS: dict[Kind, str] = {
    "exhaustive": "explored exhaustively",
    "bounded": "explored within a bound",
    "plain": "given only the plain schedule",
    "sequential": "with no concurrency",
    "failed": "failed",
    "unrepeatable": "cannot be run twice",
    "unexplored": "not explored",
    "xfailed": "failed as expected",
    "skipped": "skipped",
}
_ONLY_IF_ANY = ("plain", "xfailed", "skipped")
_GRAVEST_FIRST = (
    "failed",
    "xfailed",
    "unexplored",
    "unrepeatable",
    "skipped",
    "plain",
    "bounded",
    "exhaustive",
)
_LETTERS = {"unexplored": "U", "unrepeatable": "N"}


class Tally:
    def __init__(self, config: pytest.Config, seed: int) -> None:
        self._config, self._seed = config, seed
        self._shards: dict[str, dict[str, TestRecord]] = defaultdict(dict)
        self._unwritten = ""

    def enter(self, report: pytest.TestReport) -> None:
        record: TestRecord | None = vars(report).get("backlog_test")
        if record is None:
            return
        if report.failed:
            record["kind"] = "failed"
        elif report.skipped and record["kind"] not in _LETTERS:
            record["kind"] = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        self._shards[record["test"]][report.nodeid] = record

    def status(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        """To the rest of pytest these are skips, which fail nothing and claim nothing."""
        record = vars(report).get("backlog_test")
        if record is None or not report.skipped or (kind := record["kind"]) not in _LETTERS:
            return None
        return kind, _LETTERS[kind], (WORDS[kind].upper(), {"yellow": True})

    @cached_property
    def _tests(self) -> list[TestRecord]:
        return [_whole(list(shards.values())) for _, shards in sorted(self._shards.items())]

    def _of(self, kind: Kind) -> list[TestRecord]:
        return [test for test in self._tests if test["kind"] == kind]

    def _causes(self) -> list[tuple[str, int]]:
        return Counter([test["cause"] for test in self._of("unexplored")]).most_common()

    def finish(self, session: pytest.Session) -> None:
        if self._config.option.backlog_json is None:
            return
        document = {
            "version": VERSION,
            "python": platform.python_version(),
            "seed": self._seed,
            "counts": {kind: len(self._of(kind)) for kind in WORDS},
            "causes": [{"cause": cause, "tests": number} for cause, number in self._causes()],
            "tests": self._tests,
        }
        path = self._config.invocation_params.dir / self._config.option.backlog_json
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(document, indent=2) + "\n", "utf-8")
        except OSError as error:
            self._unwritten = f"cannot write {path}: {error.strerror}"
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def lines(self) -> Iterator[str]:
        if self._unwritten:
            yield self._unwritten
        if not self._tests:
            return
        yield f"{count(len(self._tests), 'test')} with the standard library simulated:"
        for kind, words in WORDS.items():
            if (number := len(self._of(kind))) or kind not in _ONLY_IF_ANY:
                yield f"{number:7,} {words}"
        if late := self._of("plain"):
            seconds = self._config.option.backlog_total_seconds
            spent = f"the run's {seconds:g} s were spent"
            yield f"{spent}, so {count(len(late), 'test')} got only the plain schedule"
        verbose = self._config.option.verbose > 0
        yield from _listed([f"cannot be run twice: {_brief(t)}" for t in self._of("unrepeatable")], verbose)
        if causes := self._causes():
            yield "not explored, by cause:"
        for cause, number in causes if verbose else causes[:MOST_LISTED]:
            yield f"{number:7,} {cause}"
            tests = [test for test in self._of("unexplored") if test["cause"] == cause]
            yield from [f"          {_brief(test)}" for test in (tests if verbose else tests[:1])]
        if not verbose and (len(causes) > MOST_LISTED or any(number > 1 for _, number in causes)):
            yield "-v lists every cause and test"


def _brief(test: TestRecord) -> str:
    return f"{test['test']} ({clip(test['detail'], 200)})" if test["detail"] else test["test"]


def _listed(lines: list[str], verbose: bool) -> list[str]:
    if verbose or len(lines) <= MOST_LISTED:
        return lines
    return [*lines[:MOST_LISTED], f"and {len(lines) - MOST_LISTED:,} more: -v lists them all"]


def _whole(shards: list[TestRecord]) -> TestRecord:
    """One record for a test, however it was split."""
    gravest = next((s for kind in _GRAVEST_FIRST for s in shards if s["kind"] == kind), shards[0])
    whole = gravest.copy()
    whole["executions"] = sum([shard["executions"] for shard in shards])
    whole["seconds"] = round(sum([shard["seconds"] for shard in shards]), 4)
    if len(shards) < whole.pop("shards", 1) and whole["kind"] in ("exhaustive", "sequential"):
        whole["kind"], whole["detail"] = "bounded", "only some of its shards ran"
    return whole
