"""The verdict on another implementation, rule by rule, and the short report that `conform` prints."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from backlog_sim.engine.failure import EVIDENCE, Kind
from backlog_sim.report.look import PLAIN, TextStyle, clip, count
from backlog_sim.report.terminal import headline, title_of
from backlog_sim.run.runner import Implementation, Result
from backlog_sim.scenario.bundled import short_name
from backlog_sim.scenario.errors import printable
from backlog_sim.spec.rules import RULES

Status = Literal["broken", "holds", "partly checked", "not checked"]
_COLORS: dict[Status, str] = {
    "broken": "red",
    "holds": "green",
    "partly checked": "yellow",
    "not checked": "yellow",
}
_STRICT = "the rule is strict, and the implementation is core"
_NO_CASE = "no case of this run shows it"
_LONGEST_MESSAGE = 300
_NO_EVIDENCE = set(get_args(Kind)) - set(EVIDENCE)


class RuleStatus(NamedTuple):
    status: Status
    unchecked: tuple[str, ...]
    """Why some case about the rule did not judge it."""


def implementation_of(results: Sequence[Result]) -> Implementation | None:
    return next((result.implementation for result in results if result.implementation), None)


def broken_rules(result: Result) -> tuple[str, ...]:
    """The rule that the case broke or, if no check named one, all that it may have."""
    failure = result.failure
    if result.excuse == "known failure":
        named = result.reason.partition(":")[0]
        return (named,) if named in RULES else () if named in _NO_EVIDENCE else result.scenario.rules
    if failure is None or failure.kind in _NO_EVIDENCE:
        return ()
    return (failure.rule,) if failure.rule else result.scenario.rules


def statuses(results: Sequence[Result]) -> dict[str, RuleStatus]:
    """For every rule. Cases outside the implementation's profile, or about `backlog` alone, do not count."""
    who = implementation_of(results)
    core = who is not None and who.profile == "core"
    broken = {rules[0] for rules in map(broken_rules, results) if len(rules) == 1}
    owed = [r for r in results if not (r.scenario.asyncio or (core and r.scenario.profile == "strict"))]
    found = {}
    for id, rule in RULES.items():
        cases = [result for result in owed if id in result.scenario.rules]
        gaps = tuple(dict.fromkeys([gap for case in cases if (gap := _gap(case, id))]))
        if id in broken:
            found[id] = RuleStatus("broken", gaps)
        elif core and rule.profile == "strict":
            found[id] = RuleStatus("not checked", (_STRICT,))
        elif any(_passed(case) for case in cases):
            found[id] = RuleStatus("partly checked" if gaps else "holds", gaps)
        else:
            others = [r.reason for r in results if id in r.scenario.rules and r.excuse == "unsupported"]
            found[id] = RuleStatus("not checked", gaps or tuple(others[:1]) or (_NO_CASE,))
    return found


def _passed(result: Result) -> bool:
    """A case that fails only for being listed as a known failure has passed."""
    return result.verdict == "passed" or (result.failure is not None and result.failure.kind == "known")


def _gap(result: Result, rule: str) -> str:
    """Why the case did not judge the rule. Empty if it did."""
    if _passed(result) or broken_rules(result) == (rule,):
        return ""
    if result.excuse == "inconclusive":
        return f"{case_name(result)} is inconclusive"
    if result.verdict == "skipped" and result.excuse != "known failure":
        return result.reason.partition(". ")[0]
    if len(broken_rules(result)) > 1:
        return "a case failed, and no check says which of its rules is broken"
    return "a case stopped when it broke another rule" if broken_rules(result) else "a case was cut short"


def case_name(result: Result) -> str:
    case = result.scenario.case
    return short_name(result.scenario.file) + ("" if case is None else f" case {case}")


def status_lines(results: Sequence[Result], look: TextStyle = PLAIN) -> list[str]:
    """The rules under each verdict, and then what was not checked of which."""
    if (who := implementation_of(results)) is None:
        return []
    found = statuses(results)
    unshown = [id for id, row in found.items() if row.unchecked == (_NO_CASE,)]
    if 2 * len(unshown) > len(found) or len(results) == 1:  # a run of a few files lists only their rules
        cited = {id for result in results for id in (*result.scenario.rules, *broken_rules(result))}
        found = {id: row for id, row in found.items() if id in cited}
    title = f"{who.name}: {who.profile} profile, {who.mode} mode"
    lines = [
        look.paint(
            printable(title + ", one order of events for each case" * (who.mode != "seams")), bold=True
        )
    ]
    for status, color in _COLORS.items():
        if ids := [id for id, row in found.items() if row.status == status]:
            first, *more = look.wrap(" ".join(ids), " " * 18)
            lines += [f"  {look.paint(status.ljust(16), fg=color)}{first.lstrip()}", *more]
    by_reason: dict[str, list[str]] = {}
    for id, row in found.items():
        for reason in row.unchecked if row.status != "broken" else ():
            by_reason.setdefault(reason, []).append(id)
    lines += ["What was not checked:"] * bool(by_reason)
    for reason, ids in sorted(by_reason.items(), key=lambda pair: -len(pair[1])):
        lines += look.wrap(f"{' '.join(ids)}: {reason}.", "  ", "  ")
    return lines


def brief_failures(failed: Sequence[tuple[Result, str]], look: TextStyle = PLAIN) -> Iterator[list[str]]:
    """One entry for each broken rule, with its smallest case. Each result comes with its command."""
    named = {rules for rules in [broken_rules(result) for result, _ in failed] if len(rules) == 1}
    groups: dict[tuple[str, ...] | str, list[tuple[Result, str]]] = {}
    for result, command in failed:
        assert result.failure is not None
        rules = broken_rules(result)
        # A failure that names no rule goes with one of its rules that another case has shown to be broken.
        rules = next(((rule,) for rule in rules if (rule,) in named), rules)
        about_list = f"{headline(result.failure)}: {case_name(result)}" * (result.failure.kind == "known")
        groups.setdefault(rules or about_list or headline(result.failure), []).append((result, command))
    for key, group in groups.items():
        result, command = min(group, key=lambda pair: _size(pair[0]))
        assert result.failure is not None
        line = f", line {result.failure.place[0]}" if result.failure.place else ""
        yield [
            f"{look.paint(_title(key), fg='red', bold=True)} ({count(len(group), 'case')})",
            *look.wrap(f"{short_name(result.scenario.file)}{line}: {title_of(result.scenario)}", "  ", "  "),
            *look.wrap(clip(result.failure.message, _LONGEST_MESSAGE), "  ", "  "),
            *[f"  $ {command}"] * bool(command),
        ]


def _title(key: tuple[str, ...] | str) -> str:
    if isinstance(key, str):
        return printable(key)
    return (
        f"{key[0]} is broken: {RULES[key[0]].title}"
        if len(key) == 1
        else f"One of {', '.join(key)} is broken"
    )


def _size(result: Result) -> tuple[int, ...]:
    scenario = result.scenario
    return len(broken_rules(result)), len(scenario.steps), len(scenario.actors), len(scenario.source)
