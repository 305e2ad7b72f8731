"""What a run says about each rule."""

from collections.abc import Sequence
from typing import NamedTuple

from backlog_sim.play.runner import Result
from backlog_sim.rules import RULES


class Covered(NamedTuple):
    verdict: str
    cases: list[int]
    """Those that speak of the rule, counted from 1."""


def coverage(results: Sequence[Result]) -> dict[str, Covered]:
    found = {}
    for id in RULES:
        its = {
            n: r
            for n, r in enumerate(results, 1)
            if id in r.scenario.rules or (r.failure and r.failure.rule == id)
        }
        verdicts = {r.excuse or r.verdict for r in its.values()}
        order = ("failed", "known failure", "passed", "inconclusive", "unsupported", "skipped")
        found[id] = Covered(next((v for v in order if v in verdicts), "untested"), list(its))
    return found
