"""What black-box mode catches, and whether it ever blames a sound implementation.

python benchmarks/blackbox.py defects          for each seeded defect in the table, the case that catches it
python benchmarks/blackbox.py steady --runs 20  the whole suite, again and again, with every core kept busy
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from backlog_sim.conformance.adapter import Adapter
from backlog_sim.defects import DEFECTS
from backlog_sim.scenario.load import find_files, load_file
from backlog_sim.scenario.types import Scenario

SCENARIOS = Path(__file__).parent.parent / "scenarios"
OWN = shlex.join([sys.executable, "-c", "from backlog_sim.cli import main; main()", "adapter"])


def suite() -> list[Scenario]:
    return [scenario for file in find_files([SCENARIOS]) for scenario in load_file(file)]


def catcher(name: str) -> str | None:
    """The first case that fails. Those that cite the defect's rule go first, on each spawner."""
    citing = [scenario for scenario in suite() if DEFECTS[name].rule in scenario.rules]
    citing.sort(key=lambda scenario: len(scenario.rules))
    others = [scenario for scenario in suite() if DEFECTS[name].rule not in scenario.rules]
    for spawner, scenarios in (("pipes", citing), ("files", citing), ("pipes", others)):
        with Adapter(f"{OWN} --defect {name} --spawner {spawner}") as adapter:
            for scenario in scenarios:
                if (failure := adapter.run(scenario).failure) is not None:
                    file = Path(scenario.file).relative_to(SCENARIOS).as_posix()
                    return f"{file}, on {spawner}, as {failure.rule or ' or '.join(scenario.rules)}"
    return None


def defects(names: list[str], jobs: int) -> int:
    names = names or [name for name, defect in DEFECTS.items() if defect.part == "table"]
    caught = 0
    with ProcessPoolExecutor(jobs) as pool:
        for name, found in zip(names, pool.map(catcher, names), strict=True):
            print(f"{name:30} {DEFECTS[name].rule}  {found or 'not caught'}", flush=True)
            caught += found is not None
    print(f"\n{caught} of {len(names)} caught")
    return 4 * caught < 3 * len(names)


def steady(command: str, runs: int, spinners: int) -> int:
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    busy = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(spinners)]
    scenarios, failures = suite(), 0
    try:
        for run in range(1, runs + 1):
            started = time.perf_counter()
            with Adapter(command) as adapter:
                results = [adapter.run(scenario) for scenario in scenarios]
            for result in results:
                if result.failure is not None:
                    print(result.scenario.file, result.failure.message, *result.failure.details, sep="\n  ")
                elif result.excuse == "inconclusive":
                    print(result.scenario.file, result.reason, sep="\n  ")
            counts = Counter([result.excuse or result.verdict for result in results])
            failures += counts["failed"]
            retaken = sum([result.executions > 1 for result in results])
            print(
                f"run {run}: {dict(counts)}, {retaken} taken again, {time.perf_counter() - started:.0f} s, "
                f"load {os.getloadavg()[0]:.1f}",
                flush=True,
            )
    finally:
        for process in busy:
            process.kill()
            process.wait()
    print(f"{failures} failures in {runs} runs")
    return failures > 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="what", required=True)
    one = commands.add_parser("defects")
    one.add_argument("names", nargs="*", help="by default, every defect in the table's calls")
    one.add_argument("--jobs", type=int, default=2)
    other = commands.add_parser("steady")
    other.add_argument("--adapter", default=OWN)
    other.add_argument("--runs", type=int, default=20)
    other.add_argument("--spinners", type=int, default=os.cpu_count(), help="processes that only burn CPU")
    options = parser.parse_args()
    if options.what == "defects":
        sys.exit(defects(options.names, options.jobs))
    sys.exit(steady(options.adapter, options.runs, options.spinners))
