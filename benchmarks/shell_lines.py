"""Generated shell lines, under `backlog` and under `subprocess.run`, with every core kept busy.

    python benchmarks/shell_lines.py [--lines 300] [--times 20] [--seed 1] [--files]

Each result must have the stdout, stderr and status that `subprocess.run` gives, or say in `lost` that it may
not. The exit code is 1 if one differs and does not say so.
"""

import argparse
import os
import random
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

from backlog import Backlog, Command, Ended, Settled
from backlog.host import FileSpawner, PipeSpawner

SOURCES = (
    "echo {word}",
    "printf '%s' {word}",
    "seq {count}",
    "cat <<END\n{word}\n$((1 + 2))\nEND\n",
    "cat <<<{word}",
    "cat <(echo {word}) <(seq 3)",
    "sleep 0.01; echo {word}",
    "yes {word} | head -n {count}",
)
STEPS = (
    "{}",
    "{} >&2",
    "{} >/dev/stderr",
    "{} >/dev/stdout",
    "{} >>/dev/stderr",
    "{} >/dev/fd/2",
    "{} 1<>/dev/stdout",
    "{} 2>&1 | cat",
    "{} | tee /dev/stderr",
    "{} | tee /dev/stderr >/dev/null",
    "{} | sort -o /dev/stdout",
    "{} | dd of=/dev/stderr status=none",
    "{} 3>&1 1>&2 2>&3",
    "{} & wait",
)
"""Each is over before the next begins, so a line has only one right result."""
LAST_STEPS = (
    "{}",
    "{} &",
    "({} &)",
    "{} >&2 &",
    "{} > >(cat)",
    "{} > >(sort -r >&2)",
    "{} | tee >(wc -c >&2)",
    "{} | tee >(cat >/dev/stderr) >/dev/null",
    "exec > >(tr a-z A-Z); {}",
    "exec > >(sed s/a/b/) 2>&1; {}",
    "exec > >(tee /dev/stderr); {}",
    "exec 2> >(cat >&2); {} >&2",
    "exec > >(gzip | gunzip | cat); {}",
    "{} | setsid cat &",
    "(sleep 0.03; {}) &",
    "(sleep 0.15; {}) &",
)


def generate(dice: random.Random) -> str:
    def step(forms: tuple[str, ...]) -> str:
        word, count = f"a{dice.randrange(1000)}", dice.choice([1, 50, 30_000])
        source = dice.choice(SOURCES).format(word=word, count=count)
        return dice.choice(forms).format(f"( {source} )")

    steps = [step(STEPS) for _ in range(dice.randrange(4))]
    return "\n".join([*steps, step(LAST_STEPS), f"exit {dice.choice([0, 0, 3])}"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lines", type=int, default=300)
    parser.add_argument("--times", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--files", action="store_true", help="use FileSpawner")
    parser.add_argument("--busy", type=int, default=os.cpu_count(), help="how many cores to keep busy")
    args = parser.parse_args()
    dice, tally = random.Random(args.seed), Counter[str]()
    with ExitStack() as stack:
        table = stack.enter_context(Backlog(spawner=FileSpawner() if args.files else PipeSpawner()))
        for _ in range(args.busy):
            load = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(load.kill)
        for line in [generate(dice) for _ in range(args.lines)]:
            peer = subprocess.run(
                ["bash", "-c", line], stdin=subprocess.DEVNULL, capture_output=True, text=True
            )
            for _ in range(args.times):
                got = table.run("bench", "bench", "line", Command.shell(line, shell="bash"))
                assert isinstance(got, Settled)
                same = (got.exit, got.stdout, got.stderr) == (
                    Ended(peer.returncode),
                    peer.stdout,
                    peer.stderr,
                )
                if got.lost:
                    tally[
                        f"says {got.lost}" + (", with a sleep of 0.15 s" if "sleep 0.15" in line else "")
                    ] += 1
                elif same:
                    tally["the same"] += 1
                else:
                    tally["DIFFERS"] += 1
                    print(f"differs: {line!r}")
                table.release("bench")
    for name, count in sorted(tally.items()):
        print(f"{count:8,}  {name}")
    return int(tally["DIFFERS"] > 0)


if __name__ == "__main__":
    sys.exit(main())
