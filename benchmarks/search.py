"""How fast the search runs with every check on, how little it needs, and whether memory stays flat.

Run: python benchmarks/search.py
"""

import resource
import statistics
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from random import Random

from greenlet import getcurrent, greenlet

from backlog_sim.engine.sample import PctSearch, RandomSearch
from backlog_sim.harness.search import CheckedExecutor
from backlog_sim.run.compiled import CompiledScenario
from backlog_sim.run.runner import run_scenario
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.load import load_file

HERE = Path(__file__).parent
ROUNDS, BATCH = 15, 1000
SIZED = ("crowd", "three-hangs", "three-builds", "three-unlike", "four-servers", "six-builds")


def bare_execution(random: Random) -> None:
    """The peer: three new greenlets that switch eight times each, in a random order, and do nothing else."""
    scheduler = getcurrent()

    def actor() -> None:
        for _ in range(8):
            scheduler.switch()

    actors = [greenlet(actor) for _ in range(3)]
    while actors:
        chosen = random.choice(actors)
        chosen.switch()
        if chosen.dead:
            actors.remove(chosen)


def rate(once: Callable[[], object]) -> float:
    started = time.process_time()
    for _ in range(BATCH):
        once()
    return BATCH / (time.process_time() - started)


def executor_of(name: str) -> CheckedExecutor:
    return CheckedExecutor(CompiledScenario(load_file(HERE / name)[0], Backend()))


def speed() -> None:
    random = Random(0)
    executions = iter(RandomSearch(executor_of("three-actors.yaml"), seed=0))
    steps = statistics.mean(sum(e.kind == "turn" for e in next(executions).log) for _ in range(BATCH))
    pairs = [(rate(lambda: bare_execution(random)), rate(executions.__next__)) for _ in range(ROUNDS)]
    bare, ours = (statistics.median(column) for column in zip(*pairs, strict=True))
    print(f"bare greenlets, 27 steps:            {bare:8,.0f} executions/s")
    print(f"three-actors.yaml, {steps:.0f} steps, checked: {ours:8,.0f} executions/s")
    print(f"ratio: {statistics.median(b / a for a, b in pairs):.3f} of the bare rate (target 0.2)")


def size() -> None:
    for name in SIZED:
        result = run_scenario(load_file(HERE / f"{name}.yaml")[0])
        assert result.verdict == "passed", result.failure
        assert result.exhaustive or result.bound is not None
        extent = "exhausted" if result.exhaustive else f"covered to {result.bound} preemptions"
        print(f"{name}.yaml: {extent} in {result.executions:,} executions, {result.seconds:.1f} s")


def memory() -> None:
    for strategy, name in ((RandomSearch, "crowd.yaml"), (PctSearch, "three-actors.yaml")):
        executions, peaks = iter(strategy(executor_of(name), seed=0)), []
        for _ in range(5):
            assert not any(execution.failure for execution in islice(executions, 20_000))
            peaks.append(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f}")
        print(f"{strategy.__name__} of {name}: peak MiB after each 20,000 executions: {', '.join(peaks)}")


if __name__ == "__main__":
    speed()
    memory()
    size()
