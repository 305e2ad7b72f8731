"""`backlog-sim check`."""

import sys

import click

from backlog_sim.report.look import count
from backlog_sim.scenario.errors import ScenarioError
from backlog_sim.scenario.load import find_files, load_file


@click.command()
@click.argument("paths", nargs=-1, required=True)
def check(paths: tuple[str, ...]) -> None:
    """Find the mistakes in scenario files, and run nothing.

    Exits with 2 if there are any, or if there are no files.
    """
    errors: list[ScenarioError] = []
    files, cases = [], 0
    for path in paths:
        try:
            files += find_files([path])
        except ScenarioError as error:
            errors.append(error)
    files = find_files(files)
    for file in files:
        try:
            cases += len(load_file(file))
        except ScenarioError as error:
            errors.append(error)
    if errors:
        mistakes = [mistake for error in errors for mistake in error.mistakes]
        summary = f"{count(len(mistakes), 'mistake')} in {count(len({m.file for m in mistakes}), 'file')}"
        click.echo("\n".join([*map(str, mistakes), summary]), err=True)
        sys.exit(2)
    click.echo(f"no mistakes in {count(len(files), 'file')} ({count(cases, 'case')})")
