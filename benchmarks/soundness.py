"""Compares the reduced search with the plain one on many generated scenarios. Exits 1 if they differ.

Each is played against `backlog`, and against a seeded defect that shows in it.

    python benchmarks/soundness.py [--cases 2000] [--seed 0] [--budget 1000]
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.backlog_sim.fuzz.soundness import comparisons


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=int, default=1000, help="executions for each search")
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    for document, defect, found in comparisons(options.cases, options.seed, options.budget):
        tally["generated"] += defect is None
        if defect is None and tally["generated"] % 100 == 0:
            print(dict(tally), file=sys.stderr, flush=True)
        if found is None:
            tally["too large to compare"] += 1
            continue
        tally["compared in full" if found.whole else "compared with a sample"] += 1
        tally["with a race"] += found.outcomes + found.violations > 1
        tally["with a violation"] += bool(found.violations)
        tally["bounds compared"] += found.bounds
        tally["reduced executions"] += found.reduced_executions
        tally["plain executions"] += found.plain_executions
        if found.missed or found.invented:
            tally["DIFFER"] += 1
            print(defect, json.dumps(document), f"missed {set(found.missed)}", sep="\n", flush=True)
            print(f"invented {set(found.invented)}\n")
    for name, count in sorted(tally.items()):
        print(f"{count:>12,}  {name}")
    return int(tally["DIFFER"] > 0)


if __name__ == "__main__":
    sys.exit(main())
