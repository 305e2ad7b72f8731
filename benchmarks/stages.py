"""The stages' speed and memory on kinds of output, beside the few lines that people write in their place.

The peer holds all the text, strips colours and redraws with two regular expressions, masks with one more, and
keeps the head and the tail. It finds no errors, folds nothing and keeps no original.

Run: python benchmarks/stages.py [MEGABYTES]
"""

import itertools
import re
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator

from backlog.stages import Redactor, Stages
from backlog.stages.offload import Offloads
from backlog.stages.pipeline import sift

BUDGET = 8000
CHUNK_CHARS = 1 << 18
SECRETS = ["correct-horse-battery", "another secret value"]
KINDS: dict[str, Callable[[int], str]] = {
    "build log": lambda n: f"[{n}/99999] gcc -O2 -Wall -Iinclude -c src/module_{n}/file.c -o build/{n}.o\n",
    "coloured tests": lambda n: (
        f"tests/test_app.py::test_case_{n} \x1b[32mPASSED\x1b[0m\x1b[32m [ 42%]\x1b[0m\n"
    ),
    "progress bar": lambda n: f"\r\x1b[K{n % 100:3}%|{'█' * (n % 30):30}| {n}/99999 [00:01<00:00, 99.0it/s]",
    "all errors": lambda n: f"src/module_{n}.c:{n}:5: error: 'value_{n}' undeclared in this function\n",
    "one line repeated": lambda n: "waiting for the server\n",
    "short lines": lambda n: f"{n + 1_000_000}\n",
    "one huge line": lambda n: f'{{"id":{n},"name":"item {n}","tags":["a","b"]}},',
}


def chunk_of(line: Callable[[int], str]) -> str:
    lines, chars = [], 0
    for n in itertools.count():
        lines.append(line(n))
        if (chars := chars + len(lines[-1])) >= CHUNK_CHARS:
            break
    return "".join(lines)


def staged(chunks: Iterator[str]) -> object:
    stages, store = Stages.standard(budget=BUDGET, redactor=Redactor(SECRETS, env={})), Offloads()
    return sift("stdout", chunks, stages, store).within(BUDGET)


def peer(chunks: Iterator[str]) -> object:
    text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", "".join(chunks))
    text = re.sub(r"(?m)^.*\r", "", text)
    text = re.sub("|".join([*SECRETS, r"sk-[\w-]{20,}", r"gh[pousr]_\w{20,}", r"AKIA\w{16}"]), "***", text)
    return text[: BUDGET // 2] + text[-BUDGET // 2 :]


def seconds(work: Callable[[Iterator[str]], object], chunk: str, count: int) -> float:
    """Of CPU time, the best of three."""
    times = []
    for _ in range(3):
        started = time.process_time()
        work(itertools.repeat(chunk, count))
        times.append(time.process_time() - started)
    return min(times)


def peak_mib(chunk: str, count: int) -> float:
    tracemalloc.start()
    staged(itertools.repeat(chunk, count))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def main(megabytes: int = 30) -> None:
    print(f"{'':18} {'MB/s':>6} {'time / peer':>12} {'time, 10x input':>16} {'peak MiB':>9} {'at 10x':>7}")
    for name, line in KINDS.items():
        chunk = chunk_of(line)
        size_bytes = len(chunk.encode())
        few = max(megabytes * 100_000 // size_bytes, 1)
        small, large = seconds(staged, chunk, few), seconds(staged, chunk, few * 10)
        speed, ratio = size_bytes * few * 10 / large / 1e6, large / seconds(peer, chunk, few * 10)
        memory = f"{peak_mib(chunk, few):9.1f} {peak_mib(chunk, few * 10):7.1f}"
        print(f"{name:18} {speed:6.0f} {ratio:12.2f} {large / small:16.1f} {memory}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
