"""`backlog-sim outcomes`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

import click

from backlog_sim.cli.authoring.patterns import brief, distinct
from backlog_sim.cli.authoring.spelling import shortened
from backlog_sim.cli.authoring.survey import Survey, label, load_without, survey, with_names
from backlog_sim.cli.status import FAILED, PASSED
from backlog_sim.report.command import path_argument, shell_line
from backlog_sim.report.look import count
from backlog_sim.report.terminal import failure_text, title_of
from backlog_sim.scenario.document import read_source
from backlog_sim.scenario.errors import ScenarioError, printable
from backlog_sim.scenario.load import load_text
from backlog_sim.scenario.match import mismatch
from backlog_sim.scenario.types import Pattern, Scenario, Step


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--case", type=click.IntRange(1), metavar="N", help="Only this case, counted from 1.")
@click.option("--seed", type=int, default=0, metavar="N", help="For a file that asks for a sample.")
@click.option("--max-executions", type=click.IntRange(1), metavar="N", help="Instead of the file's budget.")
def outcomes(file: Path, case: int | None, seed: int, max_executions: int | None) -> None:
    """List each way in which a scenario can end, with a schedule that reaches it.

    An outcome is the results that are named with `as` or, if none is, those that depend on the schedule.
    The file's `expect` and `outcomes` may be wrong or missing. Exits with 1 if a rule is broken, or if the
    search runs out of budget.
    """
    text = read_source(file)
    scenarios = [scenario for scenario, _ in load_without(text, str(file), lambda node, key: True)]
    if case is not None and case > len(scenarios):
        raise click.BadParameter(f"the file has {count(len(scenarios), 'case')}", param_hint="--case")
    try:
        listed = [scenario.outcomes for scenario in load_text(text, str(file))]
    except ScenarioError:
        listed = [()] * len(scenarios)
    failed = False
    for index in range(len(scenarios)) if case is None else [case - 1]:
        found = survey(scenario := scenarios[index], seed, max_executions)
        varying = _varying(scenario, found)
        if varying and not any(step.name for step in scenario.steps):
            found, varying = survey(with_names(scenario, varying), seed, max_executions), []
        click.echo("\n" * (index > 0 and case is None) + "\n\n".join(_report(found, listed[index], varying)))
        failed |= found.result.failure is not None
    sys.exit(FAILED if failed else PASSED)


def _varying(scenario: Scenario, found: Survey) -> list[Step]:
    pairs = zip(scenario.steps, found.seen, strict=True)
    return [step for step, results in pairs if step.name is None and len(distinct(map(brief, results))) > 1]


def _report(found: Survey, entries: tuple[Pattern, ...], varying: list[Step]) -> Iterator[str]:
    result, all_found = found.result, found.outcomes
    scenario, executions = result.scenario, count(result.executions, "execution")
    total = count(len(all_found), "outcome")
    extent = (
        f"{total}; the search was exhaustive ({executions})"
        if result.exhaustive
        else f"{total} so far; the search was NOT exhaustive ({executions}), so there may be more"
    )
    yield f"{click.style(title_of(scenario), bold=True)}\n{extent}"
    for index, outcome in enumerate(all_found):
        lines = [str(entry.place.line) for entry in entries if mismatch(entry.value, outcome) is None]
        where = f"matches line {' and '.join(lines)}" if lines else "matches no entry of `outcomes`"
        title = click.style(f"Outcome {index + 1}", bold=True) + f" ({where})" * bool(entries)
        values = [printable(f"  {name}: {shortened(brief(value), 200)}") for name, value in outcome.items()]
        yield "\n".join([title, *(values or ["  every result is the same on each schedule that was tried"])])
        block, token = found.way_to(index)
        flags = [] if scenario.case is None else ["--case", str(scenario.case)]
        command = shell_line(["backlog-sim", "run", path_argument(scenario.file), *flags, "--replay", token])
        yield indent("\n".join([*[block] * ("\n" in block), f"# timeline: {command}"]), "  ")
    unreached = [e for e in entries if all(mismatch(e.value, outcome) for outcome in all_found)]
    if unreached:
        lines = [str(entry.place.line) for entry in unreached]
        yield f"No outcome that was found matches `outcomes` on line {', '.join(lines)}."
    if varying:
        names = ", ".join(map(label, varying))
        yield printable(f"These have no `as`, and also depend on the schedule: {names}.")
    if result.failure is not None:
        yield failure_text(result)
