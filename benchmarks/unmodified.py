"""Executions per CPU second with `stdlib=True`, and memory over 50,000 of them.

The peer is the same function run for real, once for each execution, on whatever schedule the system gives.

Run: python benchmarks/unmodified.py [speed] [memory] [switch] [soundness]
"""

import asyncio
import inspect
import resource
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

from greenlet import greenlet

from backlog_sim import explore
from backlog_sim.usercode.explore import examine
from backlog_sim.usercode.settings import Settings

ROUNDS, BATCH = 5, 2_000


def three_threads() -> int:
    counter = [0]

    def add() -> None:
        seen = counter[0]
        counter[0] = seen + 1

    threads = [threading.Thread(target=add) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return counter[0]


def child_and_two_readers() -> None:
    got = {}

    def read(name: str) -> None:
        got[name] = getattr(child, name).read()

    with subprocess.Popen("echo a; echo b >&2", shell=True, stdout=-1, stderr=-1) as child:
        readers = [threading.Thread(target=read, args=[name]) for name in ("stdout", "stderr")]
        for reader in readers:
            reader.start()
        for reader in readers:
            reader.join()
    assert got == {"stdout": b"a\n", "stderr": b"b\n"}


async def two_tasks_with_a_command() -> None:
    async def run() -> None:
        process = await asyncio.create_subprocess_exec("true")
        assert await process.wait() == 0

    await asyncio.gather(run(), run())


def cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def speed() -> None:
    for function in (three_threads, child_and_two_readers, two_tasks_with_a_command):
        ours, real = [], []
        for seed in range(ROUNDS):
            started = cpu_seconds()
            report = explore(function, stdlib=True, strategy="pct", max_executions=BATCH, seed=seed)
            ours.append(report.executions / (cpu_seconds() - started))
            started = cpu_seconds()
            for _ in range(BATCH // 20):
                asyncio.run(function()) if inspect.iscoroutinefunction(function) else function()
            real.append(BATCH // 20 / (cpu_seconds() - started))
        rate, peer = statistics.median(ours), statistics.median(real)
        report = explore(function, stdlib=True)
        print(f"{function.__name__}: {rate:,.0f} executions per CPU second, {rate / peer:.2f} of real runs")
        print(f"  with default options: {report.seconds:.1f} s for {report.covered}")


def memory() -> None:
    peaks = []

    def note(executions: int) -> None:
        if not executions % 10_000:
            peaks.append(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f}")

    examine(three_threads, Settings(stdlib=True, max_executions=50_000), progress=note)
    print(f"three_threads: peak MiB after each 10,000 executions: {', '.join(peaks)}")


def switch(times: int = 20_000) -> None:
    """Why scenarios run on greenlets, and what real threads cost."""
    main, ping, pong = greenlet.getcurrent(), threading.Lock(), threading.Lock()
    other = greenlet(lambda: [main.switch() for _ in range(times)])
    started = time.process_time()
    for _ in range(times):
        other.switch()
    between = time.process_time()
    ping.acquire(), pong.acquire()
    threading.Thread(target=lambda: [(ping.acquire(), pong.release()) for _ in range(times)]).start()
    for _ in range(times):
        ping.release(), pong.acquire()
    each = [seconds / times / 2 * 1e6 for seconds in (between - started, time.process_time() - between)]
    print(f"a switch: {each[0]:.1f} µs between greenlets, {each[1]:.1f} µs between threads")


def soundness(cases: int = 150, budget: int = 600) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.backlog_sim.usercode.stdlib.generated import agree, compare

    pairs = {seed: compare(seed, budget) for seed in range(100, 100 + cases)}
    differing = [seed for seed, pair in pairs.items() if not agree(*pair)]
    both = [pair for pair in pairs.values() if pair[0].done and pair[1].done]
    reduced, plain = [sum(pair[side].executions[-1] for pair in both) for side in (0, 1)]
    print(f"the searches differ, under some bound, on {len(differing)} of {cases} programs {differing or ''}")
    print(f"the {len(both)} that both exhaust take {reduced:,} executions in place of {plain:,}")


if __name__ == "__main__":
    for part in (speed, memory, switch, soundness):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
