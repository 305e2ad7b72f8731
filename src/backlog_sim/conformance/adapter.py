"""Judges scenarios against one adapter command. Starts its process, and restarts it after an error."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

from backlog_sim.conformance.blackbox.runner import BlackBox
from backlog_sim.conformance.known import KnownFailures
from backlog_sim.conformance.portability import unsupported
from backlog_sim.conformance.process import AdapterProcess, Limits
from backlog_sim.conformance.protocol.messages import Hello
from backlog_sim.conformance.protocol.reader import AdapterError
from backlog_sim.conformance.seams import Progress, probe_seams, run_seams
from backlog_sim.engine.search import Plan
from backlog_sim.run.runner import Implementation, Result, plan_for
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.types import Scenario

_MOST_FAILED_STARTS = 2


class Adapter(AbstractContextManager["Adapter"]):
    def __init__(self, command: str, timeout_s: float | None = None, known: Path | None = None) -> None:
        """Raises `KnownFailuresError` if that file cannot be read."""
        self.command = command
        self.hello: Hello | None = None
        """The adapter's latest `hello`, or None before it has started."""
        self._limits = Limits() if timeout_s is None else Limits(3 * timeout_s, timeout_s)
        self._known = None if known is None else KnownFailures.read(known)
        self._link: AdapterProcess | None = None
        self._failed_starts: list[str] = []
        self._black_box = BlackBox()

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> AdapterProcess:
        """The adapter's process, started if need be. Gives up after `_MOST_FAILED_STARTS` failures."""
        if len(self._failed_starts) >= _MOST_FAILED_STARTS:
            raise AdapterError(f"not run, as the adapter does not start: {self._failed_starts[-1]}")
        if self._link is None or self._link.stopped:
            try:
                self._link = AdapterProcess(self.command, self._limits)
            except AdapterError as error:
                self._failed_starts.append(error.message)
                raise
            self.hello, self._failed_starts = self._link.hello, []
        return self._link

    def run(self, scenario: Scenario, plan: Plan | None = None, progress: Progress = None) -> Result:
        """Whatever the adapter does, this gives a verdict."""
        started, plan = time.perf_counter(), plan or plan_for(scenario, Backend())
        result = self._judge(scenario, partial(self._search, scenario, plan, progress))
        hello = self.hello
        who = None if hello is None else Implementation(hello.name, hello.profile, hello.mode)
        result = replace(result, seconds=time.perf_counter() - started, implementation=who)
        return result if self._known is None or who is None else self._known.judge(result)

    def probe(self, scenario: Scenario, max_executions: int) -> Result:
        """For a fuzzer, in seams mode: the rules alone judge it, and a failure is not shrunk."""
        plan = replace(plan_for(scenario, Backend(), 0, max_executions), shrink_budget=0, deepens=False)
        return self._judge(scenario, lambda _: probe_seams(self.start, scenario, plan))

    def close(self) -> None:
        if self._link is not None:
            self._link.stop()

    def _search(self, scenario: Scenario, plan: Plan, progress: Progress, link: AdapterProcess) -> Result:
        if link.hello.mode == "seams":
            return run_seams(self.start, scenario, plan, progress)
        return self._black_box.run(link, scenario)

    def _judge(self, scenario: Scenario, search: Callable[[AdapterProcess], Result]) -> Result:
        try:
            if reason := unsupported(scenario, (link := self.start()).hello):
                return Result(scenario, "skipped", reason=reason, excuse="unsupported")
            return search(link)
        except AdapterError as error:
            if self._link is not None and not self._link.stopped:
                error = self._link.abort(error.message, *error.details)
            return Result(scenario, "failed", failure=error.failure)
        except BaseException:
            self.close()  # its next line might answer this case
            raise
