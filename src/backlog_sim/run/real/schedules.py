"""Which schedules are run for real, since each costs as much as a hundred simulated ones."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice

from backlog_sim.engine.events import Event
from backlog_sim.engine.executor import Execution, Executor
from backlog_sim.engine.replay import follow
from backlog_sim.engine.sample import PctSearch, RandomSearch
from backlog_sim.engine.scheduler import Scheduler

POOL = 2
"""How many schedules are simulated, by each of two strategies, for one that is wanted."""


def candidates(
    executor: Executor, outcomes: Iterable[Sequence[str]], seed: int, count: int
) -> Iterator[Execution]:
    """Distinct simulated executions: one for each outcome, then those that show the most that is new."""
    tried: set[tuple[str, ...]] = set()
    seen: set[Hashable] = set()
    for choices in outcomes:
        execution = follow(executor, dict(enumerate(choices)))[0]
        tried.add(execution.choices)
        seen |= _features(execution.log)
        yield execution
    samples = [e for kind in (PctSearch, RandomSearch) for e in islice(kind(executor, seed), POOL * count)]
    pool = {e.choices: (e, _features(e.log)) for e in samples if e.choices not in tried}
    while pool:
        execution, features = pool.pop(max(pool, key=lambda choices: len(pool[choices][1] - seen)))
        seen |= features
        yield execution


def _features(log: Sequence[Event]) -> set[Hashable]:
    """Each thing that happens to a job, with what happened to that job just before."""
    features: set[Hashable] = set()
    latest: dict[str, Event] = {}
    for event in log:
        if event.job:
            features.add((latest.get(event.job), event))
            latest[event.job] = event
    return features


def with_whole_kills(executor: Executor, execution: Execution) -> Execution:
    """The nearest schedule in which a signal that has taken one process of a tree takes the rest at once."""
    turns = [event.who for event in execution.log if event.kind == "turn"]
    read, dying = 0, ""

    def choose(scheduler: Scheduler, enabled: int) -> int:
        nonlocal read, dying
        for event in scheduler.log[read:]:
            if event.kind == "turn" and event.who in turns:
                turns.remove(event.who)
            if event.kind == "limit" or (event.kind == "exit" and event.data.ending == "signalled"):
                dying = event.job
        read = len(scheduler.log)
        task_ids = scheduler.task_ids
        ready = sorted(task_ids.names(enabled))
        landings = [n for n in ready if n.endswith("!kill") and n.startswith((f"!{dying}!", f"!{dying}>"))]
        name = next((name for name in (*landings, *turns) if name in ready), None)
        return scheduler.plain_choice(enabled) if name is None else task_ids[name].bit

    return executor.execute(choose)[0]
