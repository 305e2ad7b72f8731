"""`explore` beside interleave-test and frontrun, on one race of three threads over one lock.

Run, on Python 3.12 or newer with the `bench` extra: python benchmarks/peers.py

All three tools get the same table, which is not `backlog`'s. The peers switch threads between bytecodes or
lines, so they have far more schedules to try, and their searches are bounded to two preemptions. Ours has no
bound. Rates are by CPU time, which leaves out what the peers' threads spend waiting for each other.
"""

import statistics
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import frontrun
import interleave_test
from frontrun._cooperative import patch_locks, unpatch_locks  # what its own command line sets up

from backlog_sim import World, explore

ROUNDS = 5
PEER_BATCH = 200
PEER_MOST = {"interleave-test": 10_000, "frontrun": 1_000}
"""Where a peer's whole search is given up: about half a minute each."""
TARGETS = {"interleave-test": 3, "frontrun": 20}


@dataclass
class Process:
    killed: bool = False


class Table:
    """Unless it is `fixed`, a halt misses a command that has been spawned and not yet entered."""

    def __init__(self, lock: AbstractContextManager[object], fixed: bool) -> None:
        self.lock = lock
        self.fixed = fixed
        self.minted = 0
        self.halted_up_to = 0
        self.members: dict[int, Process] = {}
        self.spawned: list[Process] = []
        self.owed: list[Process] = []

    def run(self) -> None:
        with self.lock:
            self.minted += 1
            id = self.minted
        process = Process()
        self.spawned.append(process)
        with self.lock:
            self.members[id] = process
            if self.fixed and id <= self.halted_up_to:
                process.killed = True
        for _ in range(3):
            with self.lock:
                if process.killed:
                    return

    def halt(self) -> None:
        with self.lock:
            self.owed = list(self.spawned)
            self.halted_up_to = self.minted
            for process in self.members.values():
                process.killed = True

    def harvest(self) -> None:
        with self.lock:
            self.members = {id: process for id, process in self.members.items() if not process.killed}

    def holds(self) -> bool:
        return all(process.killed for process in self.owed)


THREADS = [Table.run, Table.halt, Table.harvest]


class Searched(NamedTuple):
    executions: int
    found: bool
    finished: bool


def race(start: Callable[..., Any], lock: AbstractContextManager[object], fixed: bool) -> None:
    table = Table(lock, fixed)
    for thread in [start(work, table) for work in THREADS]:
        thread.join()
    assert table.holds()


def ours(fixed: bool, **options: Any) -> Searched:
    def model(world: World) -> None:
        race(world.start, world.lock(), fixed)

    try:
        report = explore(model, **options)
    except AssertionError as error:  # by now it has been shrunk and drawn as well
        return Searched(0, isinstance(error.__cause__, AssertionError), False)
    return Searched(report.executions, False, report.exhaustive)


def interleave(fixed: bool, **options: Any) -> Searched:
    def model() -> None:
        race(interleave_test.spawn, interleave_test.Lock(), fixed)

    result = interleave_test.explore(model, seed=0, raise_on_failure=False, **options)
    return Searched(result.schedules_run, not result.ok, result.exhausted)


def front(fixed: bool, **options: Any) -> Searched:
    patch_locks()
    try:
        result = frontrun.explore(
            lambda: Table(threading.Lock(), fixed), THREADS, Table.holds, detect_io=False, **options
        )
    finally:
        unpatch_locks()
    finished = result.num_explored < options.get("max_executions", 0)
    return Searched(result.num_explored, result.property_holds is False, finished)


def rate(search: Callable[[], Searched]) -> float:
    started = time.process_time()
    searched = search()
    assert not searched.found, "the fixed table failed"
    return searched.executions / (time.process_time() - started)


def timed(search: Callable[[], Searched]) -> tuple[float, Searched]:
    started = time.perf_counter()
    searched = search()
    return time.perf_counter() - started, searched


def main() -> None:
    by_line = partial(interleave, True, iterations=PEER_BATCH, granularity="line")
    modes: dict[str, dict[str, Callable[[], Searched]]] = {
        "backlog-sim": {"exhaustive": partial(ours, True)},
        "interleave-test": {
            "dfs by bytecode": partial(interleave, True, iterations=PEER_BATCH, strategy="dfs"),
            "dfs by line": partial(by_line, strategy="dfs"),
            "pct by line": partial(by_line, strategy="pct"),
        },
        "frontrun": {
            "dpor": partial(front, True, max_executions=PEER_BATCH),
            "random": partial(front, True, strategy="random", max_attempts=PEER_BATCH // 4, seed=0),
        },
    }
    rates: dict[tuple[str, str], list[float]] = {}
    for _ in range(ROUNDS):
        for tool, searches in modes.items():
            for mode, search in searches.items():
                rates.setdefault((tool, mode), []).append(rate(search))
    medians = {key: statistics.median(own) for key, own in rates.items()}
    best = {tool: max(medians[tool, mode] for mode in modes[tool]) for tool in modes}
    print(f"Executions for each second of CPU, median of {ROUNDS} rounds")
    for (tool, mode), median in medians.items():
        print(f"  {tool:<16} {mode:<16} {median:>8,.0f}")
    for tool, target in TARGETS.items():
        print(f"  {best['backlog-sim'] / best[tool]:.1f}x the fastest mode of {tool} (target {target}x)")

    whole: dict[str, Callable[[bool], Searched]] = {
        "backlog-sim": ours,
        "interleave-test": partial(
            interleave, strategy="dfs", granularity="line", iterations=PEER_MOST["interleave-test"]
        ),
        "frontrun": partial(front, max_executions=PEER_MOST["frontrun"], reproduce_on_failure=0),
    }
    print(f"\n  {'':<16} {'first bug':>12} {'exhaustion':>12}  executions")
    for tool, search_of in whole.items():
        bug_seconds, buggy = timed(partial(search_of, False))
        all_seconds, fixed = timed(partial(search_of, True))
        bug = f"{bug_seconds * 1000:,.0f} ms" if buggy.found else "not found"
        done = f"{'' if fixed.finished else 'over '}{all_seconds:.2f} s"
        print(f"  {tool:<16} {bug:>12} {done:>12}  {fixed.executions:>10,}")


if __name__ == "__main__":
    main()
