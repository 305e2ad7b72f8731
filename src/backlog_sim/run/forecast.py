"""Refuses, before the search, a scenario whose windows together pass the limit on steps.

To poll that far would take a minute and gigabytes. So one execution is run in which each window is a single
wait of the same length. A command's end cuts a wait short, so all else happens when it would have, and the
time spent in each window gives its polls. `harness/polling.py` covers the other schedules, and graces.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

from backlog import PollBudget
from backlog_sim.engine.events import Event, Finding, Observer
from backlog_sim.engine.executor import Executor
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.scheduler import MAX_STEPS, Scheduler
from backlog_sim.harness.polling import too_many_polls
from backlog_sim.run.compiled import CompiledScenario
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.types import Scenario, Step
from backlog_sim.spec.events import WINDOWED

_LOOKS_PER_POLL = 2
"""At the process and at the table. Each is a step."""
_READS_PER_POLL = 2
"""With a sink. A `wait` may make none, since only one call at a time feeds the sink."""


def excess_of_polls(scenario: Scenario) -> Failure | None:
    windows = [(step, step.budget or scenario.window) for step in scenario.steps if step.verb in WINDOWED]
    polls = sum([window.polls for _, window in windows])
    if polls * (_LOOKS_PER_POLL + _READS_PER_POLL) <= MAX_STEPS or _depends_on_single_polls(scenario):
        return None
    # Nothing is expected of the results, since a count of calls would differ.
    compiled = CompiledScenario(_with_whole_windows(scenario), Backend(observer=lambda step, result: None))
    counter = _PollCounter({step.place: window.interval_ms for step, window in windows}, scenario.sink)

    def program(scheduler: Scheduler) -> None:
        counter.scheduler = scheduler
        compiled(scheduler)

    Executor(program, lambda _: counter).run(Scheduler.plain_choice)
    return counter.failure


class _PollCounter(Observer):
    scheduler: Scheduler

    def __init__(self, intervals_ms: Mapping[Any, int], sink: bool) -> None:
        """`intervals_ms` has the file's own interval for each step with a window, by its place."""
        super().__init__()
        self.failure: Failure | None = None
        self._polls = self._steps_left_out = 0
        self._sink = sink
        self._intervals_ms = intervals_ms
        self._begun: dict[str, tuple[int, int]] = {}
        """When each caller began its window, and the steps that each of its polls takes."""

    def judge(self, known: dict[Hashable, Any], code: int, event: Event) -> Finding:
        now_ms = self.scheduler.clock.now_ms
        if event.kind == "call" and event.data.verb in WINDOWED:
            reads = _READS_PER_POLL if self._sink and event.data.verb != "wait" else 0
            self._begun[event.who] = now_ms, _LOOKS_PER_POLL + reads
        elif event.kind == "return" and event.who in self._begun:
            began_ms, steps = self._begun.pop(event.who)
            place = self.scheduler.actor.place
            polls = (now_ms - began_ms) // self._intervals_ms[place]
            self._polls += polls
            self._steps_left_out += steps * max(polls - 1, 0)
            if self.scheduler.steps + self._steps_left_out > MAX_STEPS:
                self.failure = too_many_polls(f"the windows up to this one take {self._polls:,} polls", place)
        return Finding(event, code, {}, (), self.failure)


def _depends_on_single_polls(scenario: Scenario) -> bool:
    """Whether something may count polls, or end a window at one, so that the times would differ."""
    steps = any(step.until or step.script or step.verb in ("poison", "interrupt") for step in scenario.steps)
    return steps or bool(scenario.faults or scenario.schedule)


def _whole(window: PollBudget) -> PollBudget:
    return PollBudget(1, window.polls * window.interval_ms) if window.polls else window


def _with_whole_windows(scenario: Scenario) -> Scenario:
    def changed(steps: tuple[Step, ...]) -> tuple[Step, ...]:
        return tuple(
            [replace(s, budget=_whole(s.budget)) if s.budget and s.verb in WINDOWED else s for s in steps]
        )

    actors = {name: changed(steps) for name, steps in scenario.actors.items()}
    return replace(scenario, window=_whole(scenario.window), actors=actors, final=changed(scenario.final))
