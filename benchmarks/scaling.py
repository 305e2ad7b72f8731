"""Whether time and memory grow no faster than the work: each command at a usual size, and at ten times that.

Run: python benchmarks/scaling.py [WORD ...]    (only the rows whose name has one of the words)

Each figure is one `backlog-sim` process's, less that of the same command at size 1. It exits 1 if a row
grows by more than twice what the work does.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

TIMES, SLACK = 10, 2
LEAST_SECONDS, LEAST_MIB = 0.15, 2.0
"""Anything smaller is noise, and would make a ratio large by chance."""
MAIN = "from backlog_sim.cli import main; main()"
HEAD = "window: {polls: 2, interval_ms: 20}\nprograms: {quick: [{out: done}], server: [hang]}\n"


class Cost(NamedTuple):
    seconds: float
    mib: float


def cost(folder: Path, status: int, *words: str) -> Cost:
    process = subprocess.Popen([sys.executable, "-c", MAIN, *words], cwd=folder, stdout=subprocess.DEVNULL)
    _, ended, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ended)
    if process.returncode != status:
        sys.exit(f"`backlog-sim {' '.join(words)}` exited {process.returncode}, not {status}")
    return Cost(
        used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    )


def steps(step: str, size: int, last: str = "settle") -> str:
    return f"{HEAD}actors:\n  alice:\n" + f"    - {step}\n" * size + f"    - {last}\n"


def quick(size: int, last: str = "settle") -> str:
    return steps("{run: quick, expect: {exit_code: 0}}", size, last)


def failing(size: int) -> str:
    return quick(size, last="{scratch: , expect: 1}")


def polls(size: int) -> str:
    return steps("{run: server, expect: {exit_code: 0}}", 1).replace("polls: 2", f"polls: {size}")


def writes(size: int) -> str:
    program = "{out: tick}, {sleep: 20}, " * size
    text = steps("{run: quick, expect: {exit_code: 0}}", 1).replace("polls: 2", f"polls: {size + 1}")
    return "sink: true\nsearch: {ties: processes_first}\n" + text.replace("{out: done}", program)


def halts(size: int) -> str:
    return steps("\n    - ".join(["run: server", "halt: /", "settle", "harvest: alice"]), size)


def cases(size: int) -> str:
    return steps("{sleep: $ms}", 1) + "cases:\n" + "".join([f"  - {{ms: {ms}}}\n" for ms in range(size)])


Row = Callable[[Path, int], Cost]


def one_file(text: Callable[[int], str], status: int, *words: str) -> Row:
    def measure(folder: Path, size: int) -> Cost:
        (folder / "one.yaml").write_text(text(size))
        return cost(folder, status, *words, "one.yaml")

    return measure


def files(folder: Path, size: int) -> Cost:
    for number in range(size):
        (folder / f"{number}.yaml").write_text(quick(1) if number % 10 else failing(1))
    return cost(folder, 1, "run", ".", "--junit", "report.xml", "--html", "report.html")


def traced(status: int, *words: str) -> Row:
    def measure(folder: Path, size: int) -> Cost:
        one_file(polls, 1, "run", "--trace-dir", "traces")(folder, max(size // 4, 1))  # four lines a poll
        return cost(folder, status, *words, str(next((folder / "traces").iterdir())))

    return measure


ROWS: dict[str, tuple[int, Row]] = {
    "steps, check": (500, one_file(quick, 0, "check")),
    "steps, passing": (50, one_file(quick, 0, "run")),
    "steps, failing, with a page": (50, one_file(failing, 1, "run", "--html", "report.html")),
    "steps, outcomes": (50, one_file(quick, 0, "outcomes")),
    "steps, --update": (50, one_file(lambda size: steps("run: quick", size), 0, "run", "--update")),
    "halts and harvests": (30, one_file(halts, 0, "run")),
    "writes to a sink": (200, one_file(writes, 0, "run")),
    "cases": (100, one_file(cases, 0, "run")),
    "files, with reports": (100, files),
    "polls, failing": (3_000, one_file(polls, 1, "run")),
    "trace lines, verify": (8_000, traced(0, "verify")),
    "trace lines, replay": (8_000, traced(1, "replay")),
}


def measured(row: Row, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return row(Path(folder), size)


def main(words: list[str]) -> int:
    larger = f"{f'at {TIMES}x':>8}{'ratio':>7}"
    print(f"{'':28}{'size':>7}{'CPU s':>7}{larger}{'MiB':>7}{larger}")
    worst = 0.0
    for name, (size, row) in ROWS.items():
        if words and not any(word in name for word in words):
            continue
        line = f"{name:28}{size:7,}"
        costs = [measured(row, each) for each in (1, size, size * TIMES)]
        for least, base, usual, large in zip((LEAST_SECONDS, LEAST_MIB), *costs, strict=True):
            ratio = (large - base) / max(usual - base, least)
            line += f"{usual - base:7.2f}{large - base:8.2f}{ratio:7.1f}"
            worst = max(worst, ratio)
        print(line, flush=True)
    return int(worst > TIMES * SLACK)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
