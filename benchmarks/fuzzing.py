"""How many of the seeded defects fuzzing finds by itself, and after how many scenarios.

Each defect gets the run that `backlog-sim fuzz --defect NAME` makes, without the shrinking. Exits 1 if it
finds fewer than 90%.
"""

import argparse
import statistics
import sys

from backlog_sim.defects import DEFECTS
from backlog_sim.fuzz.campaign import EXAMPLES, run_campaign


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="DEFECT", help="by default, all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--examples", type=int, default=EXAMPLES)
    options = parser.parse_args()
    names, needed = options.names or list(DEFECTS), []
    for name in names:
        found = run_campaign(DEFECTS[name].backend(), options.seed, options.examples, shrink=False)
        verdict = "MISSED" if found.failure is None else f"{found.failure.kind} {found.failure.rule or ''}"
        print(f"{name:30} {DEFECTS[name].rule}  {found.scenarios:6,} scenarios  {verdict}", flush=True)
        needed += [found.scenarios] * (found.failure is not None)
    print(f"found {len(needed)} of {len(names)} ({len(needed) / len(names):.0%}) with seed {options.seed}")
    if needed:
        print(f"scenarios needed: median {statistics.median(needed):.0f}, most {max(needed):,}")
    return int(len(needed) < 0.9 * len(names))


if __name__ == "__main__":
    sys.exit(main())
