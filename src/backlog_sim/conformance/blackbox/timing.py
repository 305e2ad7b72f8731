"""How much real time an attempt allows for what must happen inside a window."""

import math
from typing import NamedTuple

from backlog import PollBudget
from backlog_sim.conformance.history.output import BYTES_PER_MS
from backlog_sim.scenario.types import Scenario

MOST_POLLS = 10
SHORTEST_INTERVAL_MS = 10
PATIENCE_MS = 500
PATIENT_CALLS = 25
"""An implementation that answers this many calls in `PATIENCE_MS` is taken to have noticed a death. That is
all that a verdict assumes about speed, and only on the last attempt, which is the patient one."""


class Timing(NamedTuple):
    room_ms: float
    """How long a window stays open for certain."""
    notice_ms: float
    """How long the implementation is given to notice a death."""
    shortened: bool = False
    """Whether a window with nothing in it may be shorter."""
    patient: bool = False

    def stretched(self, budget: PollBudget, scenario: Scenario, core: bool) -> PollBudget:
        polls = min(budget.polls, MOST_POLLS)
        if self.shortened and floods(scenario):
            return PollBudget(polls, min(budget.interval_ms, math.ceil(self.room_ms)))
        # With a sink, it matters in which interval things happen.
        certain = 2 if scenario.sink and polls > 2 else max(polls - core, 1)
        return PollBudget(polls, max(math.ceil(self.room_ms / certain), SHORTEST_INTERVAL_MS))

    def window(self, scenario: Scenario, core: bool) -> PollBudget:
        polls = scenario.window.polls
        if self.shortened and polls and not _is_eventful(scenario):
            return PollBudget(min(polls, 2), SHORTEST_INTERVAL_MS)
        return self.stretched(scenario.window, scenario, core)


def floods(scenario: Scenario) -> bool:
    """Whether a poll's share of bytes matters (L2). It grows with the interval, if that is stretched."""
    programs, window = scenario.programs.values(), scenario.window
    sizes = [sum([len(op.value) for op in ops if isinstance(op.value, bytes)]) for ops in programs]
    return scenario.sink and max(sizes, default=0) > BYTES_PER_MS * window.interval_ms


def timings(start_ms: float) -> list[Timing]:
    """The timing of each attempt, fastest first. `start_ms` is how long a process now takes to start."""
    room_ms = min(max(60, 4 * start_ms), 2000)
    patience_ms = PATIENCE_MS + 2 * room_ms
    return [
        Timing(room_ms, start_ms / 4, shortened=True),
        Timing(4 * room_ms, max(25, 2 * start_ms)),
        Timing(2 * patience_ms, patience_ms),
        Timing(4 * patience_ms, patience_ms, patient=True),
    ]


def _is_eventful(scenario: Scenario) -> bool:
    """Whether anything may have to happen inside the table's window. A wrong no costs one more attempt."""
    steps, window_ms = scenario.steps, scenario.window.polls * scenario.window.interval_ms
    if len(scenario.actors) > 1 or scenario.sink or any(step.verb in ("exec", "wait") for step in steps):
        return True
    programs = [scenario.programs[step.arg] for step in steps if step.verb == "run"]
    return any(
        sum([op.value for op in ops if op.name == "sleep" and isinstance(op.value, int)]) <= window_ms
        and not any(op.name == "hang" for op in ops)
        for ops in programs
    )
