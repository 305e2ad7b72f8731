"""The report on one failure: what went wrong and where, how it came about, and how to see it again."""

import traceback
from collections.abc import Callable, Iterable, Sequence

from backlog_sim.engine.executor import Execution
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.shrink import Counterexample
from backlog_sim.report.compared import compared_lines, pairs
from backlog_sim.report.interleaving import interleaving_lines, is_interleaving
from backlog_sim.report.lanes import timeline_lines
from backlog_sim.report.look import PLAIN, TextStyle, clip, count
from backlog_sim.report.timeline import timeline, timeline_of
from backlog_sim.run.runner import Result
from backlog_sim.scenario.errors import LINE_BREAK, printable
from backlog_sim.scenario.types import Scenario
from backlog_sim.spec.rules import RULES

_HEADLINES = {
    "expect": "An expectation is not met",
    "outcome": "The outcome is not one that the scenario allows",
    "deadlock": "Deadlock",
    "livelock": "The execution does not end",
    "unsupported": "The code uses something that is not simulated",
    "crash": "An exception escaped",
    "schedule": "The scenario is at fault, not the table: its schedule cannot be followed",
    "budget": "The search is too large: no failure was found, and nothing is proved",
    "unreached": "The scenario names something that never happens",
    "diverged": "The replay diverged, which says nothing about the rules",
    "adapter": "The adapter is at fault, which says nothing about the rules",
    "fake": "This is a fault in the fake: the simulation and the real system differ",
    "known": "The known-failures file is out of date",
    "harness": "This is a bug in backlog-sim, not in the scenario or the table",
}
_LONGEST_SCHEDULE = 40
"""In lines. A longer one would push the failure off the screen."""
Seq = Callable[[int], int]


def headline(failure: Failure) -> str:
    """Says whose fault it is: the table's, the scenario's or the harness's."""
    if failure.rule in RULES:
        return f"Rule {failure.rule} is broken"
    if failure.kind == "diverged" and failure.exception is not None:
        return "The test cannot be run twice"
    if isinstance(failure.exception, AssertionError):
        return "An assertion failed"
    return _HEADLINES.get(failure.kind, "A check failed")


def title_of(scenario: Scenario) -> str:
    return printable(scenario.name if scenario.case is None else f"{scenario.name} (case {scenario.case})")


def skip_text(result: Result) -> str:
    return printable(": ".join(filter(None, (result.excuse, result.reason))))


def suspects(scenario: Scenario, failure: Failure) -> Sequence[str]:
    """The rules that the failure may be about, where no check has named one."""
    return scenario.rules if failure.kind in ("expect", "outcome") and not failure.rule else ()


def paste_place(scenario: Scenario) -> str:
    """Where an offered `schedule` goes."""
    where = "in place of the file's `schedule`" if scenario.schedule else "into the file"
    return where + " (it applies to every case)" * (scenario.case is not None)


def failure_text(
    result: Result, replay_command: str = "", look: TextStyle = PLAIN, seq: Seq | None = None
) -> str:
    """`seq` gives each event's number in a trace."""
    scenario, failure = result.scenario, result.failure
    if failure is None:
        return printable(f"{scenario.file}: {result.reason or result.verdict}")
    return _joined(
        [_painted(f"FAILED  {title_of(scenario)}", look), *_parameters(scenario, look)],
        [look.paint(f"{headline(failure)}.", bold=True), *_cause(scenario, failure, look)],
        *_evidence(failure, look),
        _shown_rules(scenario, failure),
        _timeline(result.counterexample, look, seq),
        _schedule(result, look),
        _replay_hint(replay_command, result.counterexample),
    )


def counterexample_text(
    counterexample: Counterexample, replay_command: str = "", look: TextStyle = PLAIN
) -> str:
    """For a Python test, which has no scenario. The exception's traceback is left to the caller."""
    failure = counterexample.execution.failure
    assert failure is not None
    message = [printable(line) for line in failure.message.splitlines()]
    return _joined(
        [look.paint(f"{headline(failure)}.", bold=True), *message],
        *_evidence(failure, look, with_traceback=False),
        _timeline(counterexample, look, None),
        _replay_hint(replay_command, counterexample),
    )


def passing_lines(execution: Execution, look: TextStyle = PLAIN) -> list[str]:
    """The timeline of a replay that did not fail."""
    return [look.paint("What happened:", bold=True), *timeline_lines(timeline(execution.log), look)]


def outcome_lines(result: Result, look: TextStyle = PLAIN) -> list[str]:
    """The named results that a search reached."""
    named = sorted([str(outcome) for outcome in result.outcomes if outcome != "{}"])
    lines = [f"  {clip(printable(outcome), look.width - 2)}" for outcome in named[:20]]
    return [f"It reached {count(len(named), 'outcome')}:", *lines] if named else []


def traceback_text(exception: BaseException) -> str:
    if isinstance(exception, Detached):
        return str(exception)
    return "".join(traceback.format_exception(exception))


class Detached(Exception):
    """The traceback, as text, of an exception in another process."""


def _joined(*paragraphs: Iterable[str]) -> str:
    return "\n\n".join(filter(None, ["\n".join(lines) for lines in paragraphs]))


def _painted(title: str, look: TextStyle) -> str:
    return look.paint(title, fg="red", bold=True)


def _parameters(scenario: Scenario, look: TextStyle) -> list[str]:
    plain = {name: value for name, value in scenario.parameters.items() if not isinstance(value, dict | list)}
    given = ", ".join([f"{pair.path}: {pair.actual}" for pair in pairs({}, plain, 30)]) if plain else ""
    return look.wrap(f"with {given}", " " * 8) if given else []


def _cause(scenario: Scenario, failure: Failure, look: TextStyle) -> list[str]:
    """Its first line is not wrapped, so that editors and `grep` can take it."""
    message = failure.message
    if failure.kind == "expect" and failure.compared is not None:
        message = message.partition(": ")[0]  # the comparison below says the rest
    if failure.place is None:
        return [printable(f"{scenario.file}: {message}")]
    line, column = failure.place
    source = dict(enumerate(LINE_BREAK.split(scenario.source), 1)).get(line, "")
    gutter, room = f"{line:>5} | ", look.width - 8
    before, after = printable(source[: column - 1]), printable(source[column - 1 : column + room])
    if len(before) > room // 2 and len(before + after) > room:
        before = "…" + before[-(room // 3) :]
    caret = "| ".rjust(len(gutter)) + " " * len(before) + look.paint("^", fg="red", bold=True)
    return [
        printable(f"{scenario.file}:{line}:{column}: {message}"),
        gutter + clip(before + after, room),
        caret,
    ]


def _evidence(failure: Failure, look: TextStyle, with_traceback: bool = True) -> Iterable[list[str]]:
    yield compared_lines(failure, look)
    yield [line for detail in failure.details for line in _detail_lines(detail, look)]
    if failure.exception is not None and with_traceback:
        yield _unwrapped(traceback_text(failure.exception))
    if (rule := RULES.get(failure.rule or "")) is not None:
        text = [line for part in rule.text.split("\n\n") for line in look.wrap(" ".join(part.split()), "  ")]
        yield [look.paint(f"{rule.id}: {rule.title} ({rule.profile})", bold=True), *text]


def _detail_lines(detail: str, look: TextStyle) -> list[str]:
    if detail.startswith('  File "'):
        return _unwrapped(detail)
    return [line for part in detail.splitlines() for line in look.wrap(part, "  ", "  ")]


def _unwrapped(stack: str) -> list[str]:
    """A frame stays on one line, so that editors and `grep` can take it."""
    return [f"  {printable(line)}" for line in stack.splitlines()]


def _shown_rules(scenario: Scenario, failure: Failure) -> list[str]:
    if not suspects(scenario, failure):
        return []
    titles = [f"  {id}: {RULES[id].title}" for id in scenario.rules]
    return ["Either the file or the table is wrong. The file's rules (`backlog-sim explain RULE`):", *titles]


def _timeline(counterexample: Counterexample | None, look: TextStyle, seq: Seq | None) -> list[str]:
    if counterexample is None or not counterexample.execution.log:
        return []
    title = "What happened"
    if counterexample.preemptions:
        title += f", with {count(counterexample.preemptions, 'preemption')} (~)"
        title += "; no schedule fails this way with fewer" * counterexample.fewest
    log = counterexample.execution.log
    if is_interleaving(log):
        lines = interleaving_lines(log, counterexample.preempted, counterexample.deviations, look)
    else:
        lines = timeline_lines(timeline_of(counterexample), look, seq)
    return [look.paint(f"{title}:", bold=True), *lines] if lines else []


def _schedule(result: Result, look: TextStyle) -> list[str]:
    if not result.schedule:
        return []
    if (length := len(result.schedule.splitlines())) > _LONGEST_SCHEDULE and not look.whole:
        return [f"The `schedule` that keeps this order has {length:,} lines: --full-timeline shows it."]
    return [f"To keep this order, paste this {paste_place(result.scenario)}:", "", result.schedule]


def _replay_hint(command: str, counterexample: Counterexample | None) -> list[str]:
    return [f"To {'replay it' if counterexample else 'run it again'}:", f"  {command}"] if command else []
