"""The share of the installed Python's own tests that pass with `stdlib=True`, and why the others fail.

With no module, it runs those of tests/cpython/suites. It exits with 1 if a failure is not listed there.

Run: python benchmarks/cpython.py [MODULE...] [--executions 50] [--max-lag-ms 0] [-k PATTERN] [-v]
"""

import argparse
import sys
import time
import unittest
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.cpython.runner import Suite, run, suites

SLOW_SECONDS = 1.0


def measure(suite: Suite, options: argparse.Namespace) -> int:
    """Returns the number of failures that are not listed."""
    try:
        cases = {name: case for name, case in suite.cases().items() if fnmatchcase(name, f"*{options.k}*")}
    except unittest.SkipTest as skip:
        print(f"{suite.name}: skipped, since {skip}")
        return 0
    counts: Counter[str] = Counter()
    lines, began = [], time.perf_counter()
    for name, case in cases.items():
        started = time.perf_counter()
        status, cause = run(
            case, options.executions, max_lag_ms=options.max_lag_ms, max_seconds=options.max_seconds
        )
        counts[status] += 1
        if status == "failed":
            reason = suite.excuse(name, searched=options.executions > 1)
            counts["unlisted"] += reason is None
            cause = cause if options.verbose else cause.partition("\n")[0][:200]
            lines.append(f"  {name}: {cause}\n    " + (f"listed: {reason}" if reason else "NOT LISTED"))
        if (seconds := time.perf_counter() - started) > SLOW_SECONDS:
            lines.append(f"  {name} took {seconds:.1f} s")
    ran = counts["passed"] + counts["failed"]
    print(
        f"{suite.name}: {counts['passed']} of {ran} pass ({counts['passed'] / max(ran, 1):.0%}), "
        f"{counts['skipped']} skip themselves, {time.perf_counter() - began:.1f} s",
        *lines,
        sep="\n",
        flush=True,
    )
    return counts["unlisted"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="such as test_asyncio.test_locks")
    parser.add_argument("--executions", type=int, default=1, help="for each case; 1 is the plain schedule")
    parser.add_argument("--max-lag-ms", type=int, default=50)
    parser.add_argument("--max-seconds", type=float, default=5.0, help="ends the search of one case")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only cases with this in their name")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each failure in full")
    options = parser.parse_args()
    print(f"Python {sys.version.split()[0]}, up to {options.executions} executions of each case")
    chosen = [Suite.named(name) for name in options.modules] or suites()
    return int(sum([measure(suite, options) for suite in chosen]) > 0)


if __name__ == "__main__":
    sys.exit(main())
