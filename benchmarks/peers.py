"""`explore(stdlib=True)` beside interleave-test and frontrun, on the programs of races.py.

Run, on Python 3.12 or newer with the `bench` extra: python benchmarks/peers.py [PROGRAM...]

All three get the same source. Each search runs in a forked child, with its imports done, for at most `LIMIT`
seconds. A peer is run in each of its modes, and is credited with its best figure for each column. Ours has
default options, and its time to a bug includes shrinking and drawing the failure. interleave-test switches
at lines, as we do. frontrun has no such setting, and switches between bytecodes.
"""

import contextlib
import multiprocessing
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import frontrun
import interleave_test
from frontrun._cooperative import patch_locks  # what its own command line sets up
from races import PROGRAMS, LostUpdate

from backlog_sim import explore

LIMIT = 10.0
RATE_EXECUTIONS = {"backlog-sim": 400, "interleave-test": 150, "frontrun": 30}
"""On a correct twin: about half a second each."""
Search = Callable[[Any, bool, int | None], tuple[bool, int]]
"""Takes a program, `fixed` and a budget. Returns whether it failed, and its executions."""


def model(kind: Any, fixed: bool) -> None:
    program = kind(fixed)
    threads = [threading.Thread(target=work, args=[program]) for work in kind.threads]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert program.holds()


def ours(kind: Any, fixed: bool, most: int | None) -> tuple[bool, int]:
    try:
        return False, explore(partial(model, kind, fixed), stdlib=True, max_executions=most).executions
    except AssertionError:
        return True, 0


def interleave(strategy: str, kind: Any, fixed: bool, most: int | None) -> tuple[bool, int]:
    options = {"strategy": strategy, "granularity": "line", "max_preemptions": 3, "raise_on_failure": False}
    result = interleave_test.explore(partial(model, kind, fixed), seed=0, iterations=most or 10**6, **options)
    return not result.ok, result.schedules_run


def front(strategy: str, kind: Any, fixed: bool, most: int | None) -> tuple[bool, int]:
    patch_locks()
    options: dict[str, Any] = {"max_executions": most, "preemption_bound": 3}
    if strategy == "random":
        options = {"max_attempts": most or 10**6, "seed": 0}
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
    executions: int = 0
    seconds: float = LIMIT
    cpu_seconds: float = LIMIT


def in_child(search: Search, *arguments: Any) -> Run:
    def child() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        search(LostUpdate, False, 30)  # loads what the tool loads lazily
        started, cpu = time.perf_counter(), time.process_time()
        try:
            found = search(*arguments)
        except Exception:  # frontrun raises for a deadlock
            found = True, 0
        sender.send(Run(*found, time.perf_counter() - started, time.process_time() - cpu))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    run = Run()
    with contextlib.suppress(EOFError):
        run = receiver.recv() if receiver.poll(LIMIT + 1) else run
    process.kill()
    process.join()
    return run


def main() -> None:
    programs = [kind for kind in PROGRAMS if kind.__name__ in sys.argv[1:]] or PROGRAMS
    modes = dict(list(MODES.items())[:1]) if "--ours" in sys.argv else MODES
    rows: dict[tuple[str, str], list[tuple[Run, Run]]] = {mode: [] for mode in modes}
    print(f"{'ms to the bug':<18}" + "".join(f"{tool[:5] + ' ' + name:>15}" for tool, name in modes))
    for kind in programs:
        for mode, search in modes.items():
            runs = in_child(search, kind, False, None), in_child(search, kind, True, RATE_EXECUTIONS[mode[0]])
            rows[mode].append(runs)
        times = [f"{own[-1][0].seconds * 1000:,.0f}" if own[-1][0].failed else "-" for own in rows.values()]
        print(f"{kind.__name__:<18}" + "".join(f"{text:>15}" for text in times), flush=True)
    print(f"\n{'':<26}{'bugs':>6}{'false alarms':>14}{'median ms to bug':>18}{'executions/CPU s':>18}")
    medians = {}
    for mode, own in rows.items():
        seconds = statistics.median([bug.seconds if bug.failed else LIMIT for bug, _ in own])
        rate = statistics.median([twin.executions / twin.cpu_seconds for _, twin in own])
        medians[mode] = seconds, rate
        found, alarms = [sum(pair[side].failed for pair in own) for side in (0, 1)]
        print(f"{' '.join(mode):<26}{found:>6}{alarms:>14}{seconds * 1000:>18,.0f}{rate:>18,.0f}")
    (our_seconds, our_rate), *others = medians.values()
    if others:
        ratio = min(seconds for seconds, _ in others) / our_seconds
        print(f"\ntime to the bug: {ratio:.1f}x the best peer's speed")
        print(f"executions: {our_rate / max(rate for _, rate in others):.1f}x the best peer's rate")


if __name__ == "__main__":
    main()
