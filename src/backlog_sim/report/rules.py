"""The verdict on each rule, for a run through an adapter."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, get_args

from backlog_sim.report.look import PLAIN, Look
from backlog_sim.run.runner import Implementation, Result
from backlog_sim.scenario.errors import printable
from backlog_sim.spec.rules import RULES, Rule

RuleVerdict = Literal["failed", "known failure", "inconclusive", "passed", "unsupported"]
"""A rule gets the first of these that one of its cases has."""
_COLORS = {"failed": "red", "passed": "green"}


class RuleRow(NamedTuple):
    rule: Rule
    cases: dict[RuleVerdict, int]
    """How many got each verdict, gravest first."""

    @property
    def verdict(self) -> RuleVerdict:
        return next(iter(self.cases))

    @property
    def tally(self) -> str:
        return ", ".join([f"{number:,} {verdict}" for verdict, number in self.cases.items()])


def implementation_of(results: Sequence[Result]) -> Implementation | None:
    return next((result.implementation for result in results if result.implementation), None)


def by_rule(results: Sequence[Result]) -> list[RuleRow]:
    """As `coverage`, but empty unless an adapter was judged."""
    return [] if implementation_of(results) is None else coverage(results)


def coverage(results: Sequence[Result]) -> list[RuleRow]:
    """In the rules' order. A rule that no case shows is left out."""
    counts = Counter([pair for result in results for pair in _verdicts(result)])
    rows = [
        RuleRow(
            rule, {verdict: counts[id, verdict] for verdict in get_args(RuleVerdict) if counts[id, verdict]}
        )
        for id, rule in RULES.items()
    ]
    return [row for row in rows if row.cases]


def _verdicts(result: Result) -> Iterator[tuple[str, RuleVerdict]]:
    failure = result.failure
    verdict: RuleVerdict = result.excuse or ("unsupported" if result.verdict == "skipped" else "passed")
    if failure is not None and failure.kind != "known":
        # A case stops at its first failure, and so says nothing of the rules that this is not about.
        blameless = failure.rule or failure.kind in ("adapter", "harness", "budget")
        verdict = "inconclusive" if blameless else "failed"
    broken = failure and failure.rule
    if broken:
        yield broken, "failed"
    core = result.implementation is not None and result.implementation.profile == "core"
    for rule in result.scenario.rules:
        if rule != broken:  # a core case may cite a strict rule, and then shows nothing of it in a core table
            yield rule, "unsupported" if core and RULES[rule].profile == "strict" else verdict


def rule_lines(results: Sequence[Result], look: Look = PLAIN) -> list[str]:
    rows, who = by_rule(results), implementation_of(results)
    if who is None:
        return []
    lines = [look.paint(printable(f"{who.name}: {who.profile} profile, {who.mode} mode"), bold=True)]
    width = max([len(row.rule.title) for row in rows], default=0)
    for row in rows:
        verdict = look.paint(row.verdict.ljust(13), fg=_COLORS.get(row.verdict, "yellow"))
        lines.append(
            f"  {row.rule.id}  {verdict} {row.rule.title.ljust(width)}  {look.paint(row.tally, dim=True)}"
        )
    reasons = Counter([result.reason for result in results if result.excuse == "unsupported"])
    for reason, cases in reasons.most_common():
        lines += look.wrap(f"{cases:,} unsupported: {reason}.", "  ", "  ")
    unshown = [id for id in RULES if id not in {row.rule.id for row in rows}]
    if 0 < len(unshown) < len(rows):  # a run of a few files could not be taken for the whole
        lines += look.wrap(f"No case of this run shows {', '.join(unshown)}.", "  ")
    return lines


def rule_fields(results: Sequence[Result]) -> dict[str, Any]:
    """What a JSON report adds."""
    if (who := implementation_of(results)) is None:
        return {}
    rules = [{"rule": row.rule.id, "verdict": row.verdict, "cases": row.cases} for row in by_rule(results)]
    return {"implementation": who._asdict(), "rules": rules}
