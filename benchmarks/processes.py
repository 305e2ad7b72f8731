"""What real commands cost, as ratios beside `subprocess.run` and processkit-py in one run.

    pip install -e '.[bench]'
    python benchmarks/processes.py [true] [output] [harvest] [halt]

Contestants take turns, and each figure is the median of their turns, so that a busy machine slows all alike.
The exit code is 1 if a target is missed.
"""

import argparse
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from time import perf_counter, sleep
from typing import NamedTuple

import processkit

from backlog import Backlog, Command, Ended, ExecTool, PollBudget, Settled
from backlog.host import FileSpawner, PipeSpawner

PEER = "subprocess.run"
TO_FILE = "subprocess.run, file"
OUTPUT_BYTES = 200_000_000
AT_ONCE = PollBudget(polls=0)
SLEEPER = Command(["sleep", "300"])

Runner = Callable[[list[str]], object]


class Row(NamedTuple):
    name: str
    figure: str
    value: float
    unit: str = "x"
    at_most: float | None = None


def contestants(stack: ExitStack) -> dict[str, Runner]:
    """Each runs a command to its end and keeps both streams, in memory or in a file."""

    def ours(spawner: FileSpawner) -> Runner:
        table = stack.enter_context(Backlog(spawner=spawner))

        def run(argv: list[str]) -> object:
            verdict = table.run("bench", "bench", "bench", Command(argv))
            if not (isinstance(verdict, Settled) and verdict.exit == Ended(0) and verdict.lost is None):
                raise RuntimeError(f"{argv} gave {verdict}")
            return (
                ExecTool(table, "bench", "bench") if verdict.stdout_path else verdict
            )  # dropping it releases

        return run

    def to_file(argv: list[str]) -> object:
        with tempfile.TemporaryFile() as file:
            return subprocess.run(argv, stdout=file, stderr=file, check=True)

    return {
        TO_FILE: to_file,
        PEER: lambda argv: subprocess.run(argv, capture_output=True, check=True),
        "processkit": lambda argv: processkit.Command(argv[0], argv[1:]).output_bytes(),
        "backlog": ours(PipeSpawner()),
        "backlog, files": ours(FileSpawner()),
    }


def timed(call: Callable[..., object], *args: object) -> float:
    """The time until the result is in hand. Freeing it, whether memory or files, is not counted."""
    start = perf_counter()
    _result = call(*args)
    return perf_counter() - start


def race(runners: Mapping[str, Runner], argv: list[str], rounds: int, each: int) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in runners}
    for runner in runners.values():
        runner(["true"])  # starts the watcher, and processkit's runtime
    for _ in range(rounds):
        for name, runner in runners.items():
            samples[name].append(statistics.fmean([timed(runner, argv) for _ in range(each)]))
    return {name: statistics.median(some) for name, some in samples.items()}


def beside_peer(title: str, seconds: Mapping[str, float], at_most: float) -> Iterator[Row]:
    for name, value in seconds.items():
        target = at_most if name == "backlog" else None
        yield Row(f"{title}: {name}", f"{value * 1e3:.3f} ms", value / seconds[PEER], at_most=target)


def true() -> Iterator[Row]:
    for title, megabytes in ("true, small host", 0), ("true, 500 MB host", 500):
        ballast = b"x" * (megabytes * 1_000_000)
        with ExitStack() as stack:
            yield from beside_peer(title, race(contestants(stack), ["true"], rounds=25, each=40), 1.6)
        del ballast


def output() -> Iterator[Row]:
    argv = ["head", "-c", str(OUTPUT_BYTES), "/dev/zero"]
    with ExitStack() as stack:
        runners = contestants(stack)
        # A fresh process each, and before this one grows, because a peak never comes down.
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
            peaks = {name: pool.submit(added_peak_mib, name, argv).result() for name in runners}
        yield from beside_peer("200 MB", race(runners, argv, rounds=7, each=1), 1)
    for name, peak in peaks.items():
        yield Row(f"200 MB, added memory: {name}", "", peak, " MiB", 5 if name == "backlog" else None)


def added_peak_mib(name: str, argv: list[str]) -> float:
    with ExitStack() as stack:
        runner = contestants(stack)[name]
        runner(["true"])
        before = peak_kib()
        runner(argv)
        return (peak_kib() - before) / 1024


def peak_kib() -> int:
    with open("/proc/self/status") as status:  # `getrusage` would start from the parent's peak
        return int(status.read().partition("VmHWM:")[2].split()[0])


def crowd(table: Backlog, size: int) -> Backlog:
    for number in range(size):
        table.run(f"run{number}", f"lab/{number}", "sleep", SLEEPER)
    return table


def harvest() -> Iterator[Row]:
    with Backlog(AT_ONCE) as few, Backlog(AT_ONCE) as many:
        tables = {10: crowd(few, 10), 1000: crowd(many, 1000)}
        samples: dict[int, list[float]] = {size: [] for size in tables}
        for _ in range(200):
            for size, table in tables.items():
                samples[size] += [timed(table.harvest, "idle") for _ in range(50)]
    small, large = map(statistics.median, samples.values())
    figure = f"{large * 1e6:.2f} / {small * 1e6:.2f} us"
    yield Row("empty harvest, 1,000 members / 10", figure, large / small, at_most=2)


def halt() -> Iterator[Row]:
    samples: dict[int, list[float]] = {100: [], 1000: []}
    for _ in range(7):
        for size, some in samples.items():
            with Backlog(AT_ONCE) as table:
                crowd(table, size)
                sleep(0.2)  # until the last has finished loading
                some.append(timed(table.halt))
    small, large = map(statistics.median, samples.values())
    yield Row(
        "halt, 1,000 commands / 100", f"{large * 1e3:.1f} / {small * 1e3:.1f} ms", large / small, at_most=12
    )


def main() -> int:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (true, output, harvest, halt)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(benchmarks)}; default all")
    names = parser.parse_args().names or list(benchmarks)
    if unknown := set(names) - set(benchmarks):
        parser.error(f"no benchmark is called {min(unknown)!r}")
    missed = False
    for name in names:
        for row in benchmarks[name]():
            target = ""
            if row.at_most is not None:
                missed |= row.value > row.at_most
                target = f"{'MISSED' if row.value > row.at_most else 'met'}: at most {row.at_most}{row.unit}"
            print(f"{row.name:44}{row.figure:>20}{row.value:9.2f}{row.unit:5} {target}".rstrip(), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
