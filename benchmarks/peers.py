"""`explore(stdlib=True)` beside interleave-test and frontrun, on the programs of races.py.

Run, on Python 3.12 or newer with the `bench` extra: python benchmarks/peers.py [--untuned] [PROGRAM...]

All three get the same source. Each tool searches each program in a forked child, with its imports done, for
at most `LIMIT` seconds. A search that takes under a second is made with `SEEDS` seeds, and its median counts.
A peer is run in each of its modes, and is credited with its best figure for each column. Ours has default
options. interleave-test switches at lines, as we do. frontrun has no such setting, and switches between
bytecodes.

The peers stop at the first failing execution. We go on to shrink it and draw it, so we have two times.
`--untuned` takes the programs of untuned.py, and `--quick` leaves out frontrun, which takes most of the time.
"""

import contextlib
import importlib
import multiprocessing
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import frontrun
import interleave_test
from frontrun._cooperative import patch_locks  # what its own command line sets up
from races import PROGRAMS, LostUpdate

from backlog_sim import explore
from backlog_sim.usercode.patching import real
from backlog_sim.usercode.stdlib.search import StdlibSearch

LIMIT, SEEDS = 10.0, 5
RATE_EXECUTIONS = {"backlog-sim": 400, "interleave-test": 400, "frontrun": 30}
"""On a correct twin: at most about a second each."""
Search = Callable[[Any, bool, int | None, int], tuple[bool, int]]
"""Takes a program, `fixed`, a budget and a seed. Returns whether it failed, and its executions."""
clock = real(time.perf_counter)
first_failures: list[float] = []


def model(kind: Any, fixed: bool) -> None:
    program = kind(fixed)
    threads = [threading.Thread(target=work, args=[program]) for work in kind.threads]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert program.holds()


def ours(kind: Any, fixed: bool, most: int | None, seed: int) -> tuple[bool, int]:
    try:
        report = explore(partial(model, kind, fixed), stdlib=True, max_executions=most, seed=seed)
    except AssertionError:
        return True, 0
    return False, report.executions


def explain(search: StdlibSearch, failing: Any, original: Any = StdlibSearch._explain) -> Any:
    first_failures.append(clock())
    return original(search, failing)


def interleave(strategy: str, kind: Any, fixed: bool, most: int | None, seed: int) -> tuple[bool, int]:
    options = {"strategy": strategy, "granularity": "line", "max_preemptions": 3, "raise_on_failure": False}
    result = interleave_test.explore(
        partial(model, kind, fixed), seed=seed, iterations=most or 10**6, **options
    )
    return not result.ok, result.schedules_run


def front(strategy: str, kind: Any, fixed: bool, most: int | None, seed: int) -> tuple[bool, int]:
    patch_locks()
    options: dict[str, Any] = {"max_executions": most, "preemption_bound": 3}
    if strategy == "random":
        options = {"max_attempts": most or 10**6, "seed": seed}
    options |= {"strategy": strategy, "detect_io": False, "reproduce_on_failure": 0}
    result = frontrun.explore(partial(kind, fixed), list(kind.threads), kind.holds, **options)
    return result.property_holds is False, result.num_explored


MODES: dict[tuple[str, str], Search] = {
    ("backlog-sim", "default"): ours,
    **{("interleave-test", name): partial(interleave, name) for name in ("dfs", "pct", "random")},
    **{("frontrun", name): partial(front, name) for name in ("dpor", "random")},
}


class Run(NamedTuple):
    failed: bool = False
    seconds: float = LIMIT
    """To the first failing execution."""
    report_seconds: float = LIMIT
    rate: float = 0.0


def timed(search: Search, *arguments: Any) -> Run:
    first_failures.clear()
    started, cpu = clock(), time.process_time()
    try:
        failed, executions = search(*arguments)
    except Exception:  # frontrun raises for a deadlock
        failed, executions = True, 0
    ended, rate = clock(), executions / (time.process_time() - cpu)
    if not failed:
        return Run(rate=rate)
    return Run(True, min([ended, *first_failures]) - started, ended - started, rate)


def in_child(search: Search, kind: Any, fixed: bool, most: int | None) -> Run:
    def child() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        mock.patch.object(StdlibSearch, "_explain", explain).start()
        search(LostUpdate, False, 30, 0)  # loads what the tool loads lazily
        for seed in range(1 if fixed else SEEDS):
            sender.send(run := timed(search, kind, fixed, most, seed))
            if run.report_seconds > 1:
                break

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    runs = []
    with contextlib.suppress(EOFError):
        while receiver.poll(LIMIT + 1):
            runs.append(receiver.recv())
        runs.append(Run())
    process.kill()
    process.join()
    return Run(*map(statistics.median_low, zip(*runs or [Run()], strict=True)))


def main() -> None:
    programs = importlib.import_module("untuned").PROGRAMS if "--untuned" in sys.argv else PROGRAMS
    programs = [kind for kind in programs if kind.__name__ in sys.argv[1:]] or programs
    modes = {mode: each for mode, each in MODES.items() if "--quick" not in sys.argv or mode[0] != "frontrun"}
    rows: dict[tuple[str, str], list[tuple[Run, Run]]] = {mode: [] for mode in modes}
    print(f"{'ms to the bug':<18}" + "".join(f"{tool[:5] + ' ' + name:>15}" for tool, name in modes))
    for kind in programs:
        for mode, search in modes.items():
            runs = in_child(search, kind, False, None), in_child(search, kind, True, RATE_EXECUTIONS[mode[0]])
            rows[mode].append(runs)
        times = [f"{own[-1][0].seconds * 1000:,.1f}" if own[-1][0].failed else "-" for own in rows.values()]
        print(f"{kind.__name__:<18}" + "".join(f"{text:>15}" for text in times), flush=True)
    columns = "bugs", "false alarms", "ms to failure", "ms to report", "runs/CPU s"
    print(f"\n{'medians':<26}" + "".join(f"{name:>15}" for name in columns))
    medians = []
    for mode, own in rows.items():
        found, alarms = [sum(pair[side].failed for pair in own) for side in (0, 1)]
        failure_ms = 1000 * statistics.median([bug.seconds for bug, _ in own])
        report_ms = 1000 * statistics.median([bug.report_seconds for bug, _ in own])
        rate = statistics.median([twin.rate for _, twin in own])
        medians.append((failure_ms, report_ms, rate))
        cells = found, alarms, round(failure_ms, 1), round(report_ms, 1), round(rate)
        print(f"{' '.join(mode):<26}" + "".join(f"{cell:>15,}" for cell in cells))
    (failure_ms, report_ms, rate), *others = medians
    best_ms, best_rate = min(each[0] for each in others), max(each[2] for each in others)
    print("\nour speed, beside the best peer's (target 3x):")
    print(f"  to the first failing execution {best_ms / failure_ms:.1f}x")
    print(f"  to the shrunk and drawn report {best_ms / report_ms:.1f}x")
    print(f"  executions per CPU second {rate / best_rate:.1f}x")


if __name__ == "__main__":
    main()
