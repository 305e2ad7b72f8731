"""A line for each case, and the closing summary."""

from collections import Counter
from collections.abc import Sequence

from backlog_sim.report.look import PLAIN, Look, count
from backlog_sim.report.rules import rule_lines
from backlog_sim.report.terminal import skip_text, title_of
from backlog_sim.run.runner import Result
from backlog_sim.scenario.errors import printable

_COLORS = {"passed": "green", "failed": "red", "skipped": "yellow"}


def result_line(result: Result, look: Look = PLAIN) -> str:
    word = "FAILED" if result.verdict == "failed" else result.verdict
    effort = count(result.executions, "execution")
    if result.verdict == "passed" and not result.exhaustive:
        effort += ", not exhaustive"
    note = look.paint(f"[{skip_text(result) if result.verdict == 'skipped' else effort}]", dim=True)
    return f"{look.paint(word.ljust(7), fg=_COLORS[result.verdict])} {_label(result)}  {note}"


def summary_lines(results: Sequence[Result], seconds: float, look: Look = PLAIN) -> list[str]:
    passed = [result for result in results if result.verdict == "passed"]
    partial = [result for result in passed if not result.exhaustive]
    lines = rule_lines(results, look)
    if passed and len(partial) < len(passed):
        share = f"{len(passed) - len(partial):,} of {len(passed):,}"
        lines.append(f"Exhaustive: {share} {'search' if len(passed) == 1 else 'searches'} that passed.")
    if len(partial) == len(passed) > 1:
        lines.append("None of the searches that passed was exhaustive.")
    elif partial:
        lines.append("Not exhaustive:")
        lines += [f"  {_label(result)}  [{count(result.executions, 'execution')}]" for result in partial]
    if failed := [result for result in results if result.verdict == "failed"]:
        lines += ["Failed:", *[f"  {_label(result)}" for result in failed]] * (len(results) > 1)
    tally = Counter([f"{r.verdict} as {r.excuse}" if r.excuse else r.verdict for r in results])
    counts = ", ".join([f"{tally[word]:,} {word}" for word in sorted({*tally, "passed"})])
    effort = f"{count(sum([result.executions for result in results]), 'execution')} in {seconds:.1f} s"
    color = "red" if failed else "green" if passed else "yellow"
    return [*lines, f"{look.paint(counts, fg=color, bold=True)}; {effort}"]


def _label(result: Result) -> str:
    return f"{printable(result.scenario.file)}: {title_of(result.scenario)}"
