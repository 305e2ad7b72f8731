"""Many concurrent `sleep 1` commands: AsyncBacklog beside asyncio's own subprocess API, in one run."""

import argparse
import asyncio
import statistics
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from backlog import Command, Ended, Settled
from backlog.aio import AsyncBacklog

ARGV = ("sleep", "1")
TARGET_RATIO = 2.0


class Round(NamedTuple):
    seconds: float
    worst_stall_ms: float
    threads: int


async def with_asyncio(count: int) -> None:
    async def one() -> int | None:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(*ARGV, stdout=pipe, stderr=pipe)
        await process.communicate()
        return process.returncode

    assert await asyncio.gather(*[one() for _ in range(count)]) == [0] * count


async def with_backlog(count: int) -> None:
    async with AsyncBacklog() as table:
        calls = [table.run(f"run{n}", "bench", "sleep", Command(ARGV)) for n in range(count)]
        assert await asyncio.gather(*calls) == [Settled(Ended(0), "", "")] * count


async def measure(work: Callable[[int], Awaitable[None]], count: int) -> Round:
    """Times the work, while a 10 ms heartbeat notes how late the loop runs and how many threads there are."""
    start = beat = time.perf_counter()
    task = asyncio.ensure_future(work(count))
    stall_s, threads = 0.0, 0
    while not task.done():
        await asyncio.wait([task], timeout=0.01)
        last, beat = beat, time.perf_counter()
        stall_s, threads = max(stall_s, beat - last - 0.01), max(threads, threading.active_count())
    task.result()
    return Round(beat - start, stall_s * 1000, threads)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    peers = {"asyncio.subprocess": with_asyncio, "AsyncBacklog": with_backlog}
    rounds = [
        [asyncio.run(measure(work, options.commands)) for work in peers.values()]
        for _ in range(options.rounds)
    ]
    print(f"{options.commands} concurrent `sleep 1`, medians of {options.rounds} alternating rounds")
    for name, results in zip(peers, zip(*rounds, strict=True), strict=True):
        seconds, stall_ms, threads = map(statistics.median, zip(*results, strict=True))
        print(f"{name:20} {seconds:5.2f} s   longest loop stall {stall_ms:4.0f} ms   {threads:3.0f} threads")
    ratio = statistics.median(ours.seconds / peer.seconds for peer, ours in rounds)
    print(f"ratio {ratio:.2f} (target: at most {TARGET_RATIO})")
    return int(ratio > TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
