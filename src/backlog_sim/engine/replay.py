"""Following a given schedule, and noticing when an execution does not go as it went before."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from urllib.parse import quote, unquote

from backlog_sim.engine.events import Event
from backlog_sim.engine.executor import Execution, Executor
from backlog_sim.engine.failure import Failed, Failure
from backlog_sim.engine.scheduler import Scheduler

Deviations = Mapping[int, str]
"""A schedule in short: who runs at which choice, counted from 0, where that is not the plain choice."""


class Follower:
    """Takes the given turns, and the plain choice everywhere else."""

    def __init__(self, turns: Deviations, lenient: bool = False) -> None:
        self._turns = turns
        self._lenient = lenient
        self.count = 0
        self.deviations: dict[int, str] = {}
        self.preemptions = 0
        self.preempted: list[int] = []
        self.options: list[list[str]] = []

    def __call__(self, scheduler: Scheduler, enabled: int) -> int:
        task_ids = scheduler.task_ids
        bit = plain = scheduler.plain_choice(enabled)
        self.options.append(sorted(task_ids.names(enabled)))
        if (name := self._turns.get(self.count)) is not None:
            if task_ids[name].bit & enabled:
                bit = task_ids[name].bit
            elif not self._lenient:
                ready = ", ".join(self.options[-1])
                message = f"at choice {self.count} the schedule picks {name}, but only these can run: {ready}"
                raise Failed(Failure("diverged", message))
        if bit != plain:
            assert name is not None
            self.deviations[self.count] = name
            if plain == scheduler.last or bit & scheduler.costly:
                self.preemptions += 1
                self.preempted.append(self.count)
        self.count += 1
        return bit


def follow(executor: Executor, turns: Deviations, lenient: bool = False) -> tuple[Execution, Follower]:
    follower = Follower(turns, lenient)
    execution = executor.execute(follower)[0]
    if not lenient and execution.failure is None and turns and max(turns) >= follower.count:
        message = (
            f"the schedule has a choice {max(turns)}, but the execution ended after {follower.count} choices"
        )
        execution = execution._replace(failure=Failure("diverged", message))
    return execution, follower


def divergence(
    executor: Executor, before: Sequence[Event], now: Sequence[Event], start: int = 0
) -> Failure | None:
    """Names the first event in which two runs of one schedule differ. `start` numbers the first of them."""
    for index, (old, new) in enumerate(zip_longest(before, now), start):
        if old != new:
            told = [
                "no further event" if e is None else f"{e.who} {executor.observer.describe(e)}".strip()
                for e in (old, new)
            ]
            if told[0] == told[1]:
                told = [repr(old), repr(new)]
            return diverged(f"event {index}", f"first: {told[0]}", f"then:  {told[1]}")
    return None


def diverged(where: str, *details: str) -> Failure:
    advice = (
        "Something other than the schedule decides it: a real clock, a random number, "
        "or state that is kept between executions."
    )
    return Failure(
        "diverged", f"one schedule ran in two ways, which part at {where}", details=(*details, advice)
    )


def to_token(deviations: Deviations) -> str:
    """One word for a command line."""
    words = [
        f"{index}:{quote(name, safe='!#>=').replace('!', '@')}" for index, name in sorted(deviations.items())
    ]
    return ",".join(words) or "plain"


def from_token(token: str) -> dict[int, str]:
    """Raises `ValueError` for anything that `to_token` could not have made."""
    deviations = {}
    for word in [] if token == "plain" else token.split(","):
        index, _, name = word.partition(":")
        if not (index.isascii() and index.isdigit() and name):
            raise ValueError(
                f"{token!r} is not a schedule: expected `plain`, or entries such as 3:alice,7:bob"
            )
        deviations[int(index)] = unquote(name.replace("@", "!"))
    return deviations
