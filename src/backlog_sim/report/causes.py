"""Which rule a run's failures most likely have in common. One fault often breaks several, in many files.

Two signs are added up. One is the share of the failing files whose failure names the rule. The other is the
Ochiai coefficient of spectrum-based fault localisation: it is high for a rule if the files that list it in
`rules` fail, and the others pass.
"""

import math
from collections import Counter
from collections.abc import Sequence

from backlog_sim.engine.failure import EVIDENCE
from backlog_sim.run.runner import Result
from backlog_sim.spec.rules import RULES

_NAMED, _NOT_LISTED_FIRST = 0.6, 0.6
"""The weights of the first sign, and of a rule that is not first in `rules`. Chosen on the seeded defects."""


def likely_causes(results: Sequence[Result]) -> list[str]:
    """Rule ids, the likeliest first."""
    listed = {
        result.scenario.file: result.scenario.rules for result in results if result.verdict != "skipped"
    }
    named: dict[str, list[str | None]] = {}
    for result in results:
        if result.verdict == "failed" and result.failure is not None and result.failure.kind in EVIDENCE:
            named.setdefault(result.scenario.file, []).append(result.failure.rule)
    claims = Counter([rule for rules in listed.values() for rule in rules])
    scores = dict.fromkeys(RULES, 0.0)
    for file, rules in named.items():
        for index, rule in enumerate(listed[file]):
            scores[rule] += (_NOT_LISTED_FIRST if index else 1) / math.sqrt(claims[rule] * len(named))
        for rule in [rule for rule in rules if rule is not None and rule in scores]:
            scores[rule] += _NAMED / (len(rules) * len(named))
    return sorted([rule for rule in scores if scores[rule]], key=lambda rule: -scores[rule])


def remoteness(result: Result, causes: Sequence[str]) -> tuple[bool, bool]:
    """Sorts failures: those that name the likeliest cause, then those whose file lists it, then the rest."""
    named = result.failure and result.failure.rule
    return named not in causes[:1], not set(causes[:1]) & set(result.scenario.rules)


def cause_note(results: Sequence[Result]) -> list[str]:
    """For the summary, if there are several failures to make sense of."""
    causes = likely_causes(results)
    if not causes or sum([result.verdict == "failed" for result in results]) < 2:
        return []
    others = f" Next come {' and '.join(causes[1:3])}." * bool(causes[1:])
    return [f"The failures point most to rule {causes[0]}: {RULES[causes[0]].title}.{others}"]
