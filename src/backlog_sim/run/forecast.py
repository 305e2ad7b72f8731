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
from backlog_sim.harness.polling import STEPS_PER_POLL, too_many_polls
from backlog_sim.run.compiled import CompiledScenario
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.types import Scenario, Step
from backlog_sim.spec.events import WINDOWED

_MOST_POLLS = MAX_STEPS // STEPS_PER_POLL


def excess_of_polls(scenario: Scenario) -> Failure | None:
    windows = [(step, step.budget or scenario.window) for step in scenario.steps if step.verb in WINDOWED]
    if sum([window.polls for _, window in windows]) <= _MOST_POLLS or _depends_on_single_polls(scenario):
        return None
    compiled = CompiledScenario(_with_whole_windows(scenario), Backend())
    counter = _PollCounter({step.place: window.interval_ms for step, window in windows})

    def program(scheduler: Scheduler) -> None:
        counter.scheduler = scheduler
        compiled(scheduler)

    failure = Executor(program, lambda _: counter).run(Scheduler.plain_choice).failure
    return failure if counter.polls > _MOST_POLLS else None


class _PollCounter(Observer):
    scheduler: Scheduler

    def __init__(self, intervals_ms: Mapping[Any, int]) -> None:
        """`intervals_ms` has the file's own interval for each step with a window, by its place."""
        super().__init__()
        self.polls = 0
        self._intervals_ms = intervals_ms
        self._began_ms: dict[str, int] = {}

    def judge(self, known: dict[Hashable, Any], code: int, event: Event) -> Finding:
        now_ms, failure = self.scheduler.clock.now_ms, None
        if event.kind == "call" and event.data.verb in WINDOWED:
            self._began_ms[event.who] = now_ms
        elif event.kind == "return" and event.who in self._began_ms:
            place = self.scheduler.actor.place
            self.polls += (now_ms - self._began_ms.pop(event.who)) // self._intervals_ms[place]
            if self.polls > _MOST_POLLS:
                failure = too_many_polls(f"the windows up to this one take {self.polls:,} polls", place)
        return Finding(event, code, {}, (), failure)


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
