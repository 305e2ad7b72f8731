"""`run --update`: writes what a scenario does into its file, as `expect` and `outcomes`."""

import difflib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backlog_sim.cli.authoring import patterns
from backlog_sim.cli.authoring.rewrite import MISSING, Remark, Want, rewrite
from backlog_sim.cli.authoring.spelling import shortened
from backlog_sim.cli.authoring.survey import Survey, has_result, load_without, step_nodes, survey
from backlog_sim.run.runner import Result, plan_for, run_scenario
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.document import Node, read_source
from backlog_sim.scenario.errors import LINE_BREAK, START, Mistakes, ScenarioError, printable
from backlog_sim.scenario.load import load_text
from backlog_sim.scenario.match import is_error
from backlog_sim.scenario.types import Place, Scenario, Step

_ROUNDS = 5
_CODECS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


@dataclass(frozen=True)
class Update:
    file: str
    results: list[Result]
    """One result for each case. Unless all passed, the file is unchanged."""
    diff: str = ""
    remarks: Sequence[Remark] = ()

    def __str__(self) -> str:
        lines = [f"{self.file}:{at.line}:{at.column}: {text}" for at, text, _ in self.remarks]
        if self.diff:
            lines = [f"updated {self.file}", *self.diff.split("\n"), *lines]
        elif any(result.verdict == "failed" for result in self.results):
            lines.append(f"{self.file} was not updated")
        return "\n".join(map(printable, lines))


def load(text: str, file: str) -> list[tuple[Scenario, Node]]:
    """As the loader, but an `expect` or `outcomes` may be left empty, to be filled in."""
    return load_without(text, file, _is_empty)


def update(path: Path, seed: int = 0, max_executions: int | None = None) -> Update:
    """Raises `ScenarioError` for a file with mistakes, or one that cannot be written."""
    file, before = str(path), read_source(path)
    cases = load(before, file)
    surveys = [survey(scenario, seed, max_executions) for scenario, _ in cases]

    def run(scenario: Scenario) -> Result:
        return run_scenario(scenario, plan=plan_for(scenario, Backend(), seed, max_executions))

    def untouched(*remarks: Remark) -> Update:
        """Leaves the file alone. A failure of the survey wins, since a wrong `expect` would hide it."""
        results = [
            replace(found.result, scenario=scenario) if found.result.failure else run(scenario)
            for (scenario, _), found in zip(cases, surveys, strict=True)
        ]
        if any(remark.blocks for remark in remarks) and not any(result.failure for result in results):
            mistakes = Mistakes(file, before)  # an empty `expect` that stays empty must not pass
            for remark in remarks:
                mistakes.add(remark.place, remark.text)
            mistakes.raise_any()
        return Update(file, results, remarks=remarks)

    if failure := next((found.result.failure for found in surveys if found.result.failure), None):
        at = Place(*failure.place or START)
        return untouched(Remark(at, f"no expectation can put this right: {failure.message}", True))
    if not all(found.result.exhaustive for found in surveys):
        load_text(before, file)
        return untouched(Remark(START, "nothing is written from a sample, as it may have missed a result"))

    after, remarks = _rewritten(before, file, cases, surveys)
    if any(remark.blocks for remark in remarks):
        return untouched(*(remark for remark in remarks if remark.blocks))
    if after == before:
        return Update(file, [run(scenario) for scenario in load_text(before, file)], remarks=remarks)
    try:
        scenarios = load_text(after, file)
    except ScenarioError as error:
        return untouched(_not_by_machine(f"it would not load ({error.mistakes[0].cause})"))
    if _script(after, file) != _script(before, file):
        return untouched(_not_by_machine("what the scenario does would change too, as through an anchor"))
    results = [run(scenario) for scenario in scenarios]
    if failure := next((result.failure for result in results if result.failure), None):
        return untouched(_not_by_machine(f"it would still fail ({failure.message})"))
    _save(path, before, after)
    diff = difflib.unified_diff(LINE_BREAK.split(before), LINE_BREAK.split(after), n=2, lineterm="")
    return Update(file, results, "\n".join(list(diff)[2:]), remarks)


def _rewritten(
    text: str, file: str, cases: list[tuple[Scenario, Node]], surveys: list[Survey]
) -> tuple[str, list[Remark]]:
    """Edits until there is nothing to edit, so that the remarks have the new text's places."""
    remarks: list[Remark] = []
    for _ in range(_ROUNDS):
        remarks = []
        wants = [w for case, found in zip(cases, surveys, strict=True) for w in _wants(*case, found, remarks)]
        inputs = {node.place for _, body in cases for node in _inputs(body) if node.is_scalar}
        edited, refused = rewrite(text, wants, inputs)
        remarks = patterns.distinct(remarks + refused)
        if edited == text or any(remark.blocks for remark in remarks):
            break
        text = edited
        try:
            cases = load(text, file)
        except ScenarioError:
            break
        if [len(scenario.steps) for scenario, _ in cases] != [len(found.seen) for found in surveys]:
            break
    return text, remarks


def _wants(scenario: Scenario, body: Node, found: Survey, remarks: list[Remark]) -> Iterator[Want]:
    steps = scenario.steps
    for step, node, results in zip(steps, step_nodes(body), found.seen, strict=True):
        written = node.get("expect")
        fails = any(map(is_error, results))
        wanted = written is not None or (step.name is None and (has_result(step) or fails))
        new = _expectation(step, results, written is not None or fails, remarks) if wanted else MISSING
        new = _no_processes(new, steps)
        if written is None:
            yield Want(scenario.case, node, MISSING, new, f"{step.verb}_result", "expect")
        else:
            old = MISSING if step.expect is None else step.expect.value
            yield Want(scenario.case, written, old, new, f"{step.verb}_result")

    written, entries = body.get("outcomes"), [outcome.value for outcome in scenario.outcomes]
    named = {step.name: step for step in steps if step.name is not None}
    expected = [name for name, step in named.items() if step.expect is not None]
    if written is not None and not named:
        remarks.append(Remark(written.place, "`outcomes` needs results that are named with `as`", True))
    elif written is not None or len(expected) < len(named):
        spared = expected if entries or len(expected) < len(named) else []
        mended = patterns.mend_outcomes(entries, found.outcomes, spared)
        new = [{name: _no_processes(pattern, steps) for name, pattern in entry.items()} for entry in mended]
        key = "outcomes" if written is None else None
        yield Want(scenario.case, written or body, entries or MISSING, new, "outcomes", key)


def _expectation(step: Step, results: list[Any], needed: bool, remarks: list[Remark]) -> Any:
    if step.expect is None:
        found = patterns.fresh(results)
    else:
        found = patterns.distinct(patterns.mend(step.expect.value, result) for result in results)
    if len(found) == 1:
        return found[0]
    if step.expect is not None:  # with a condition, one of them may hold for all
        for pattern in found:
            if all(patterns.accepts(pattern, result) for result in results):
                return pattern
    advice = "name it with `as`" if step.name is None else "leave it to `outcomes`"
    if step.expect is not None or (needed and step.name is not None):
        advice = f"remove its `expect`, {advice}"
    text = (
        f"the result of `{step.verb}` depends on the schedule, as in {shortened(found[0])} or "
        f"{shortened(found[1])}; if each is right, {advice} and update again"
    )
    remarks.append(Remark(step.place, text, needed))
    return MISSING


def _no_processes(pattern: Any, steps: list[Step]) -> Any:
    """`processes` may give `{}`, which as a pattern would match any count."""
    if pattern != {}:
        return pattern
    return dict.fromkeys(
        [step.owner for step in steps if step.verb in ("run", "exec", "drive")] or [steps[0].owner]
    )


def _is_empty(node: Node, key: str) -> bool:
    return node.value in (None, {}) or (key == "outcomes" and node.value == [])


def _inputs(body: Node) -> Iterator[Node]:
    """All of a case's document but its expectations."""
    expectations = [body.get("outcomes"), *(step.get("expect") for step in step_nodes(body))]
    skipped = {id(each) for node in expectations if node for each in node.walk()}
    return (node for node in body.walk() if id(node) not in skipped)


def _script(text: str, file: str) -> list[Any]:
    """What each case does, as plain data without its expectations. An update must leave this as it is."""

    def plain(node: Node, kept: set[int]) -> Any:
        if isinstance(node.value, dict):
            entries = {key: plain(child, kept) for key, child in node.value.items() if id(child) in kept}
            return next(iter(entries)) if list(entries.values()) == [None] else entries  # `now:` is `now`
        return [plain(child, kept) for child in node.children] if isinstance(node.value, list) else node.value

    return [plain(body, set(map(id, _inputs(body)))) for _, body in load(text, file)]


def _not_by_machine(why: str) -> Remark:
    return Remark(START, f"this file has to be edited by hand: once rewritten, {why}", True)


def _save(path: Path, before: str, after: str) -> None:
    """Replaces the file atomically, in its own encoding."""
    mistakes, target = Mistakes(str(path)), path.resolve()
    try:
        if not (target.is_file() and os.access(target, os.W_OK)):
            raise mistakes.fatal(START, "cannot update it: it is not a file that may be written")
        data, status = target.read_bytes(), target.stat()
        forms = [(mark, codec) for codec in _CODECS for mark in ("", "\ufeff")]
        form = next(((mark, codec) for mark, codec in forms if (mark + before).encode(codec) == data), None)
        if form is None:
            raise mistakes.fatal(START, "the file was changed during the update, and is left as it is now")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backlog-sim-") as folder:
            new = Path(folder, "new")
            with new.open("wb") as file:
                file.write((form[0] + after).encode(form[1]))
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(target, new)
            with suppress(OSError, LookupError, AttributeError):  # only root may, and only on Unix
                shutil.chown(new, status.st_uid, status.st_gid)
            new.replace(target)
    except OSError as error:
        raise mistakes.fatal(START, f"cannot update it: {error.strerror}") from None
