"""Judges scenarios against one adapter command. Starts its process, and restarts it after an error."""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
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
        started = time.perf_counter()
        try:
            result = self._judge(self.start(), scenario, plan or plan_for(scenario, Backend()), progress)
        except AdapterError as error:
            result = Result(scenario, "failed", failure=self._end(error).failure)
        except BaseException:
            self.close()  # its next line might answer this case
            raise
        hello = self.hello
        who = None if hello is None else Implementation(hello.name, hello.profile, hello.mode)
        result = replace(result, seconds=time.perf_counter() - started, implementation=who)
        return result if self._known is None or who is None else self._known.judge(result)

    def probe(self, scenario: Scenario, max_executions: int) -> Result:
        """For a fuzzer, in seams mode: the rules alone judge it, and a failure is not shrunk."""
        plan = replace(plan_for(scenario, Backend(), 0, max_executions), shrink_budget=0)
        try:
            if reason := unsupported(scenario, self.start().hello):
                return Result(scenario, "skipped", reason=reason, excuse="unsupported")
            return probe_seams(self.start, scenario, plan)
        except AdapterError as error:
            return Result(scenario, "failed", failure=self._end(error).failure)

    def close(self) -> None:
        if self._link is not None:
            self._link.stop()

    def _judge(self, link: AdapterProcess, scenario: Scenario, plan: Plan, progress: Progress) -> Result:
        if reason := unsupported(scenario, link.hello):
            return Result(scenario, "skipped", reason=reason, excuse="unsupported")
        if link.hello.mode == "seams":
            return run_seams(self.start, scenario, plan, progress)
        return self._black_box.run(link, scenario)

    def _end(self, error: AdapterError) -> AdapterError:
        """Stops the process if it still runs, and adds the end of its output to the error."""
        try:
            if self._link is not None and not self._link.stopped:
                self._link.fail(error.message, *error.details)
        except AdapterError as fuller:
            return fuller
        return error
