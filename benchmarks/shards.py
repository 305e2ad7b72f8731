"""How well an exhaustive search splits: the executions of four shards, and the time of two jobs.

Each is given as a ratio to one search. Time it on an idle machine with two cores or more.

    python benchmarks/shards.py [FILE...] [--no-time]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from backlog_sim.scenario.load import load_file
from backlog_sim.session import Options, Session

HERE = Path(__file__).parent
FILES = [HERE / f"{name}.yaml" for name in ("three-builds", "crowd", "four-servers")]
SHARDS, ROUNDS = 4, 3


def executions(file: Path, shard: tuple[int, int] | None) -> int:
    result = Session(Options(shard=shard)).run(load_file(file)[0])
    assert result.verdict == "passed", result.failure
    return result.executions


def seconds(file: Path, jobs: int) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-c", "from backlog_sim.cli import main; main()", "run", str(file)]
    subprocess.run([*command, f"--jobs={jobs}"], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=FILES)
    parser.add_argument("--no-time", action="store_true")
    options = parser.parse_args()
    for file in options.files:
        whole = executions(file, None)
        parts = [executions(file, (index + 1, SHARDS)) for index in range(SHARDS)]
        print(f"{file.name}: {whole:,} executions; in shards {parts}: {sum(parts) / whole:.2f} (target 1.2)")
        if not options.no_time:
            rounds = [(seconds(file, 1), seconds(file, 2)) for _ in range(ROUNDS)]
            one, two = map(min, zip(*rounds, strict=True))
            print(f"{file.name}: {one:.1f} s; with two jobs {two:.1f} s: {two / one:.2f} (target 0.65)")


if __name__ == "__main__":
    main()
