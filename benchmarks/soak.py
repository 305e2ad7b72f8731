"""Many real commands from many threads, with random halts and releases, then a search for anything left.

    python benchmarks/soak.py [--commands 10000] [--threads 16] [--seed 1] [--files] [--faults]

Every command prints a word of its own, so a result that is lost, repeated or given to the wrong run shows.
The seed fixes what each thread does; the system decides how they interleave. The exit code is 1 on any fault.

With --faults, calls are interrupted at random points of the library's code, the host's descriptors run out
now and then, and the scratch disk, a small tmpfs in a mount namespace of its own, fills and empties.
"""

import argparse
import contextlib
import faulthandler
import logging
import os
import random
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil

import backlog
from backlog import (
    Backgrounded,
    Backlog,
    BacklogError,
    Command,
    Ended,
    Finished,
    PollBudget,
    Settled,
    Signalled,
)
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
LIBRARY = os.path.dirname(backlog.__file__)


class Worker:
    """One thread's runs, one after another, and its own record of what each is owed."""

    def __init__(self, table: Backlog, number: int, seed: int, faulty: bool) -> None:
        self.table = table
        self.number = number
        self.faulty = faulty
        self.random = random.Random(f"{seed}/{number}")
        self.scope = f"lab/room{number % ROOMS}/{number}"
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self.owed: dict[str, int] = {}
        """The exit code of each command, by its word."""
        self.interrupted: dict[str, int] = {}
        """Commands whose call was interrupted. Each was killed, or its result comes once (W7)."""

    @property
    def owner(self) -> str:
        return f"run-{self.number}-{self.counts['releases']}"

    def work(self, commands: int) -> None:
        goal = self.counts["commands"] + commands
        while self.counts["commands"] < goal:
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

    def attempt(self, call: Callable[..., Any], *arguments: object) -> Any:
        """Its answer or its error. Ctrl-C strikes one call in ten, as a function of the library begins."""
        left = self.random.randrange(1, 90) if self.faulty and self.random.random() < 0.1 else 0

        def strike(frame: Any, event: str, _: object) -> None:
            nonlocal left
            if event == "call" and frame.f_code.co_filename.startswith(LIBRARY) and not (left := left - 1):
                raise KeyboardInterrupt

        sys.setprofile(strike if left else None)
        try:
            return call(*arguments)
        except (KeyboardInterrupt, BacklogError) as error:
            self.counts[f"cannot {error.action.split(' bg-')[0]}"[:34] if error.args else "interrupts"] += 1
            if not self.faulty:
                self.faults.append(f"failed: {error}")
            return error
        finally:
            sys.setprofile(None)

    def run_one(self) -> None:
        self.counts["calls of run"] += 1
        word, code = f"{self.owner}:{self.counts['calls of run']}", self.random.randrange(100)
        [tail] = self.random.choices(list(TAILS), list(TAILS.values()))
        command = Command.shell(f"echo {word}; echo {word} >&2; {tail.format(code=code)}")
        verdict = self.attempt(self.table.run, self.owner, self.scope, word, command)
        if isinstance(verdict, KeyboardInterrupt):
            self.interrupted[word] = code
        elif isinstance(verdict, Settled):
            self.check(verdict, word, code)
        elif isinstance(verdict, Backgrounded) or verdict.action.startswith("read"):
            self.owed[word] = code
        else:
            time.sleep(0.002)  # it did not start
            return
        self.counts["commands"] += 1

    def harvest(self) -> int:
        """Returns how many results are still owed."""
        rows = self.attempt(self.table.harvest, self.owner)
        for row in rows if isinstance(rows, list) else ():
            code = self.owed.pop(row.what, self.interrupted.pop(row.what, None))
            if code is None:
                self.faults.append(f"repeated or misdelivered: {self.owner} got {row}")
            else:
                self.check(row, row.what, code)
        return len(self.owed)

    def release(self) -> None:
        released = self.table.release(self.owner)
        if not 0 <= released - len(self.owed) <= len(self.interrupted):
            self.faults.append(f"{self.owner} was owed {len(self.owed)} results, and released {released}")
        if rows := self.table.harvest(self.owner):
            self.faults.append(f"{self.owner} got {rows} after its release")
        self.counts.update(releases=1, released=released)
        self.owed.clear()
        self.interrupted.clear()

    def check(self, result: Settled | Finished, word: str, code: int) -> None:
        line = f"{word}\n"
        possible = {(Ended(code), line, line)}
        possible |= {(Signalled(), *texts) for texts in [("", ""), (line, ""), (line, line)]}
        if self.faulty and result.lost == "disk_limit":
            right = result.exit in (Ended(code), Signalled()) and {result.stdout, result.stderr} <= {"", line}
        else:
            right = (result.exit, result.stdout, result.stderr) in possible and result.lost in (
                None,
                "still_writing",
            )
        if not right:
            self.faults.append(f"wrong: {word} should exit {code}, and gave {result}")
        self.counts[f"{type(result).__name__} {type(result.exit).__name__}".lower()] += 1
        if result.lost:
            self.counts[f"lost: {result.lost}"] += 1


@contextlib.contextmanager
def troubled(root: str, seed: int) -> Iterator[None]:
    """Every so often takes all the descriptors, or all the room on the disk, for a moment."""
    over, dice = threading.Event(), random.Random(seed)

    def trouble() -> None:
        while not over.wait(dice.uniform(0.02, 0.2)):
            with contextlib.ExitStack() as held:
                with contextlib.suppress(OSError):
                    if dice.random() < 0.5:
                        while True:
                            held.callback(os.close, os.dup(1))
                    filler = held.enter_context(tempfile.TemporaryFile(buffering=0, dir=root))
                    while filler.write(bytes(1 << 16)):
                        pass
                over.wait(0.02)

    thread = threading.Thread(target=trouble)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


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


def soak(commands: int, threads: int, seed: int, spawner: FileSpawner, root: str, faulty: bool) -> list[str]:
    scratch = TempScratch(root)
    with Backlog(spawner=spawner, scratch=scratch) as table:
        verdict = table.run("first", "lab", "find the watcher", Command.shell("echo $PPID"))
        assert isinstance(verdict, Settled)
        watcher = psutil.Process(int(verdict.stdout))
    time.sleep(0.2)  # until the watcher is idle
    before = census(root, watcher)

    with Backlog(PollBudget(4, 5), spawner=spawner, scratch=scratch) as table:
        workers = [Worker(table, number, seed, faulty) for number in range(threads)]
        shares = [len(range(number, commands, threads)) for number in range(threads)]
        sizes = []
        with ThreadPoolExecutor(threads) as pool:
            for part in [share // 5 for share in shares], [share - share // 5 for share in shares]:
                with troubled(root, seed) if faulty else contextlib.nullcontext():
                    list(pool.map(Worker.work, workers, part))
                sizes.append(memory_mib(watcher))
        warm, end = sizes
        faults = [fault for worker in workers for fault in worker.faults]
        # Every run has been released, so all must go before the close, which would hide what they missed.
        settles(lambda: not table.harvest("first") and census(root, watcher) == before)
        after = census(root, watcher)
        faults += [f"still standing: {member}" for member in table.standing()]

    for name, count in sorted(sum((worker.counts for worker in workers), Counter()).items()):
        print(f"{name:36}{count:8}")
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
    parser.add_argument("--files", action="store_true", help="use FileSpawner")
    parser.add_argument("--faults", action="store_true", help="inject them; needs `unshare`")
    parser.add_argument(
        "--most-seconds", type=int, default=600, help="then print every thread's stack and fail"
    )
    args = parser.parse_args()
    if args.faults and "SOAK_NAMESPACE" not in os.environ:
        os.environ["SOAK_NAMESPACE"] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv])
    faulthandler.dump_traceback_later(args.most_seconds, exit=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="soak-") as root, contextlib.ExitStack() as stack:
        if args.faults:
            logging.disable()
            resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", root], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", root], check=True)
        spawner = FileSpawner() if args.files else PipeSpawner()
        faults = soak(args.commands, args.threads, args.seed, spawner, root, args.faults)
    print(*faults[:20], f"{len(faults)} faults in {time.monotonic() - start:.1f} s", sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
