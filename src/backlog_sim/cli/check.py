"""`backlog-sim init` and `check`: start a scenario file, and find the mistakes in one."""

import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import click

from backlog_sim.cli.status import BAD_INPUT
from backlog_sim.report.look import count
from backlog_sim.scenario.errors import Mistake, ScenarioError
from backlog_sim.scenario.load import find_files, load_file
from backlog_sim.scenario.notes import notes_on
from backlog_sim.scenario.types import Scenario


def load_with_notes(file: Path) -> list[Scenario]:
    """As `load_file`, and prints the notes on the file."""
    scenarios = load_file(file)
    show_notes(scenarios)
    return scenarios


def show_notes(scenarios: Sequence[Scenario]) -> None:
    for note in notes_on(scenarios):
        click.echo(str(note), err=True)


@click.command()
@click.argument("paths", nargs=-1, required=True)
def check(paths: tuple[str, ...]) -> None:
    """Find the mistakes in scenario files, and run nothing.

    Exits with 2 if there are any, or if there are no files.
    """
    mistakes: list[Mistake] = []
    files, cases = [], 0
    for path in paths:
        try:
            files += find_files([path])
        except ScenarioError as error:
            mistakes += error.mistakes
    files = find_files(files)
    for file in files:
        try:
            cases += len(load_with_notes(file))
        except ScenarioError as error:
            mistakes += error.mistakes
    if mistakes:
        summary = f"{count(len(mistakes), 'mistake')} in {count(len({m.file for m in mistakes}), 'file')}"
        click.echo("\n".join([*map(str, mistakes), summary]), err=True)
        sys.exit(BAD_INPUT)
    click.echo(f"no mistakes in {count(len(files), 'file')} ({count(cases, 'case')})")


NAME = "example.backlog.yaml"


@click.command()
def init() -> None:
    """Write a commented starter scenario into the current folder."""
    try:
        with Path(NAME).open("xb") as file:
            file.write(files("backlog_sim.cli.authoring").joinpath("starter.yaml").read_bytes())
    except FileExistsError:
        raise click.UsageError(f"{NAME} is already here, and is left as it is; rename it first") from None
    except OSError as error:
        raise click.UsageError(f"cannot write {NAME}: {error.strerror}") from None
    click.echo(f"Wrote {NAME}. Play it with:\n\n    backlog-sim run {NAME}")
