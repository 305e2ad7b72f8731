"""Many real commands from many threads, with random halts and releases, then a search for anything left.

    python benchmarks/soak.py [--commands 10000] [--threads 16] [--seed 1] [--pipes]

Every command prints a word of its own, so a result that is lost, repeated or given to the wrong run shows.
The seed fixes what each thread does; the system decides how they interleave. The exit code is 1 on any fault.
"""

import argparse
import faulthandler
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import psutil

from backlog import Backgrounded, Backlog, Command, Ended, Finished, PollBudget, Settled, Signalled
from backlog.host import FileSpawner, PipeSpawner, TempScratch

ROOMS = 4
NAP = f"600.{os.getpid()}"
"""How long every sleeper sleeps, which tells them from all other processes."""
TAILS = {  # what follows a command's own word, and how often
    "exit {code}": 70,
    "sleep 0.03; exit {code}": 15,
    f"sleep {NAP} & exit {{code}}": 4,
    f"(env -i setsid sleep {NAP} >/dev/null 2>&1 &); exit {{code}}": 4,
    f"setsid sleep {NAP} & sleep {NAP}": 7,
}
MOST_GROWTH_MIB = 10


class Worker:
    """One thread's runs, one after another, and its own record of what each is owed."""

    def __init__(self, table: Backlog, number: int, seed: int) -> None:
        self.table = table
        self.number = number
        self.random = random.Random(f"{seed}/{number}")
        self.scope = f"lab/room{number % ROOMS}/{number}"
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self.owed: dict[int, tuple[str, int]] = {}

    @property
    def owner(self) -> str:
        return f"run-{self.number}-{self.counts['releases']}"

    def work(self, commands: int) -> None:
        for _ in range(commands):
            self.run_one()
            dice = self.random.random()
            if dice < 0.02:
                self.table.halt(f"lab/room{self.random.randrange(ROOMS)}")
                self.counts["halts"] += 1
            elif dice < 0.04:
                self.release()
            elif dice < 0.5:
                self.harvest()
        self.table.halt(self.scope)
        if not settles(lambda: not self.harvest()):
            self.faults.append(f"lost: {self.owner} never got {self.owed}")
        self.release()

    def run_one(self) -> None:
        self.counts["commands"] += 1
        word, code = f"{self.owner}:{self.counts['commands']}", self.random.randrange(100)
        [tail] = self.random.choices(list(TAILS), list(TAILS.values()))
        command = Command.shell(f"echo {word}; echo {word} >&2; {tail.format(code=code)}")
        verdict = self.table.run(self.owner, self.scope, word, command)
        if isinstance(verdict, Backgrounded):
            self.owed[verdict.id] = word, code
        else:
            self.check(verdict, word, code)

    def harvest(self) -> int:
        """Returns how many results are still owed."""
        for row in self.table.harvest(self.owner):
            if row.id in self.owed:
                self.check(row, *self.owed.pop(row.id))
            else:
                self.faults.append(f"repeated or misdelivered: {self.owner} got {row}")
        return len(self.owed)

    def release(self) -> None:
        released = self.table.release(self.owner)
        if released != len(self.owed):
            self.faults.append(f"{self.owner} was owed {len(self.owed)} results, and released {released}")
        if rows := self.table.harvest(self.owner):
            self.faults.append(f"{self.owner} got {rows} after its release")
        self.counts.update(releases=1, released=released)
        self.owed.clear()

    def check(self, result: Settled | Finished, word: str, code: int) -> None:
        line = f"{word}\n"
        possible = {(Ended(code), line, line)}
        possible |= {(Signalled(), *texts) for texts in [("", ""), (line, ""), (line, line)]}
        if (result.exit, result.stdout, result.stderr) not in possible or result.lost not in (
            None,
            "still_writing",
        ):
            self.faults.append(f"wrong: {word} should exit {code}, and gave {result}")
        self.counts[f"{type(result).__name__} {type(result.exit).__name__}".lower()] += 1


def settles(condition: Callable[[], object]) -> bool:
    for _ in range(1000):
        if condition():
            return True
        time.sleep(0.01)
    return False


def sleepers() -> int:
    return sum(NAP in " ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))


def census(root: str, watcher: psutil.Process) -> dict[str, int]:
    host = psutil.Process()
    return {
        "processes": sleepers(),
        "children and zombies": len(host.children()) + len(watcher.children()),
        "host descriptors": host.num_fds(),
        "watcher descriptors": watcher.num_fds(),
        "threads": threading.active_count(),
        "files": len(os.listdir(root)),
    }


def memory_mib(watcher: psutil.Process) -> dict[str, float]:
    return {"host": psutil.Process().memory_info().rss / 2**20, "watcher": watcher.memory_info().rss / 2**20}


def soak(commands: int, threads: int, seed: int, spawner: FileSpawner, root: str) -> list[str]:
    scratch = TempScratch(root)
    with Backlog(spawner=spawner, scratch=scratch) as table:
        verdict = table.run("first", "lab", "find the watcher", Command.shell("echo $PPID"))
        assert isinstance(verdict, Settled)
        watcher = psutil.Process(int(verdict.stdout))
    time.sleep(0.2)  # until the watcher is idle
    before = census(root, watcher)

    with Backlog(PollBudget(4, 5), spawner=spawner, scratch=scratch) as table:
        workers = [Worker(table, number, seed) for number in range(threads)]
        shares = [len(range(number, commands, threads)) for number in range(threads)]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(Worker.work, workers, [share // 5 for share in shares]))
            warm = memory_mib(watcher)
            list(pool.map(Worker.work, workers, [share - share // 5 for share in shares]))
            end = memory_mib(watcher)
        faults = [fault for worker in workers for fault in worker.faults]
        # Every run has been released, so all must go before the close, which would hide what they missed.
        settles(lambda: not table.harvest("first") and census(root, watcher) == before)
        after = census(root, watcher)
        faults += [f"still standing: {member}" for member in table.standing()]

    for name, count in sorted(sum((worker.counts for worker in workers), Counter()).items()):
        print(f"{name:24}{count:8}")
    for name in before:
        print(f"{name:24}{before[name]:8} -> {after[name]}")
        if after[name] != before[name]:
            faults.append(f"{name} went from {before[name]} to {after[name]}")
    for name in warm:
        print(f"{name + ' memory, MiB':24}{warm[name]:8.1f} -> {end[name]:.1f}")
        if end[name] - warm[name] > MOST_GROWTH_MIB:
            faults.append(f"the {name} grew by {end[name] - warm[name]:.0f} MiB")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--commands", type=int, default=10_000)
    parser.add_argument("--threads", type=int, default=16)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pipes", action="store_true", help="use PipeSpawner")
    parser.add_argument(
        "--most-seconds", type=int, default=600, help="then print every thread's stack and fail"
    )
    args = parser.parse_args()
    faulthandler.dump_traceback_later(args.most_seconds, exit=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="soak-") as root:
        spawner = PipeSpawner() if args.pipes else FileSpawner()
        faults = soak(args.commands, args.threads, args.seed, spawner, root)
    print(*faults[:20], f"{len(faults)} faults in {time.monotonic() - start:.1f} s", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
