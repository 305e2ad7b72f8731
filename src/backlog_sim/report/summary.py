"""A line for each case, the closing summary, and how the cases about each rule fared."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from backlog_sim.report.conformance import status_lines
from backlog_sim.report.look import PLAIN, TextStyle, bound_text, count
from backlog_sim.report.terminal import headline, skip_text, title_of
from backlog_sim.run.runner import Result, unreached
from backlog_sim.scenario.bundled import short_name
from backlog_sim.scenario.errors import printable
from backlog_sim.session import Options
from backlog_sim.spec.rules import RULES, Rule

_COLORS = {"passed": "green", "failed": "red", "skipped": "yellow"}


def result_line(result: Result, look: TextStyle = PLAIN) -> str:
    word = "FAILED" if result.verdict == "failed" else result.verdict
    effort = _effort(result)
    if result.verdict == "passed" and not result.exhaustive and result.bound is None:
        effort += ", not exhaustive"
    note = look.paint(f"[{skip_text(result) if result.verdict == 'skipped' else effort}]", dim=True)
    return f"{look.paint(word.ljust(7), fg=_COLORS[result.verdict])} {_label(result)}  {note}"


def _effort(result: Result) -> str:
    bound = "" if result.bound is None else f", {bound_text(result.bound)}"
    return count(result.executions, "execution") + bound


def summary_lines(
    results: Sequence[Result],
    seconds: float,
    look: TextStyle = PLAIN,
    unfinished: int = 0,
    brief: bool = False,
) -> list[str]:
    """`unfinished` counts the executions of cases that have no result. If `brief`, no case is listed."""
    passed = [result for result in results if result.verdict == "passed"]
    partial = [result for result in passed if not result.exhaustive]
    lines = status_lines(results, look)
    if passed and len(partial) < len(passed):
        share = f"{len(passed) - len(partial):,} of {len(passed):,}"
        lines.append(f"Exhaustive: {share} {'search' if len(passed) == 1 else 'searches'} that passed.")
    if len(partial) == len(passed) > 1:
        lines.append("None of the searches that passed was exhaustive.")
    elif partial and not brief:
        lines.append("Not exhaustive:")
        lines += [f"  {_label(result)}  [{_effort(result)}]" for result in partial]
    if failed := [result for result in results if result.verdict == "failed"]:
        lines += ["Failed:", *[f"  {_label(result)}" for result in failed]] * (len(results) > 1 and not brief)
    tally = Counter([f"{r.verdict} as {r.excuse}" if r.excuse else r.verdict for r in results])
    counts = ", ".join([f"{tally[word]:,} {word}" for word in sorted({*tally, "passed"})])
    effort = (
        f"{count(sum([result.executions for result in results], unfinished), 'execution')} in {seconds:.1f} s"
    )
    color = "red" if failed else "green" if passed else "yellow"
    return [*lines, f"{look.paint(counts, fg=color, bold=True)}; {effort}"]


def untested(result: Result, options: Options) -> Iterator[str]:
    """A note on an outcome or a fault that was never reached, which fails only an exhaustive search."""
    partial = options.shard or options.replay is not None or options.backend != "sim"
    if partial or options.defect or result.implementation or result.verdict != "passed" or result.exhaustive:
        return
    if (missed := unreached(result.scenario, result.marks)) and missed.place:
        part = "the sample" if result.bound is None else "the bounded search"
        yield f"{result.scenario.file}:{missed.place[0]}: {part} never came to this, so it is untested."


def _label(result: Result) -> str:
    file = result.scenario.file if result.implementation is None else short_name(result.scenario.file)
    return f"{printable(file)}: {title_of(result.scenario)}"


RuleVerdict = Literal["failed", "known failure", "inconclusive", "passed", "unsupported"]
"""A rule gets the first of these that one of its cases has."""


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
        blameless = failure.rule or failure.kind in ("adapter", "harness", "budget", "diverged")
        verdict = "inconclusive" if blameless else "failed"
    broken = failure and failure.rule
    if broken:
        yield broken, "failed"
    core = result.implementation is not None and result.implementation.profile == "core"
    for rule in result.scenario.rules:
        if rule != broken:  # a core case may cite a strict rule, and then shows nothing of it in a core table
            yield rule, "unsupported" if core and RULES[rule].profile == "strict" else verdict


def why_inconclusive(result: Result, rule: str) -> str:
    """Empty unless that is the case's verdict on the rule."""
    if (rule, "inconclusive") not in _verdicts(result):
        return ""
    if result.failure is None:
        return f"{result.reason}."
    if result.failure.rule:
        return f"it broke {result.failure.rule} first, and a case stops at its first failure."
    return f"it was cut short. {headline(result.failure)}."
