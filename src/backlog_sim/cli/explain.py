"""`backlog-sim explain`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from backlog_sim.scenario.bundled import bundled_folder
from backlog_sim.scenario.errors import ScenarioError, printable, quote
from backlog_sim.spec.rules import RULES


@click.command()
@click.argument("rule", required=False)
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
def explain(rule: str | None, paths: tuple[Path, ...]) -> None:
    """Print a rule, such as H3, or list them all.

    Also names the scenarios that show it, among PATHS or else the bundled ones.
    """
    if rule is None:
        for each in RULES.values():
            click.echo(f"{each.id:<4}{each.profile:<8}{each.title}")
        return
    found = RULES.get(rule.strip().upper())
    if found is None:
        meant = "".join(f"\n  {id}  {RULES[id].title}" for id in _near(rule.strip()))
        advice = f"Did you mean:{meant}" if meant else "`backlog-sim explain` lists them all."
        raise click.UsageError(f"there is no rule {quote(rule)}. {advice}")
    click.echo(f"{click.style(f'{found.id} {found.title}', bold=True)} ({found.profile})\n\n{found.text}")
    if shown := list(_showing(found.id, paths or [bundled_folder()])):
        click.echo("\n".join(["\nShown by:", *shown]))


def _near(word: str) -> list[str]:
    """The rules to suggest: for an id, those with its letter; for words, those that mention them."""
    if parts := re.fullmatch(r"([A-Z])\W*0*(\d*)\W*", word.upper()):
        same = parts[1] + parts[2]
        return [same] if same in RULES else [id for id in RULES if id[0] == parts[1]]
    in_title = [rule.id for rule in RULES.values() if word and word.lower() in rule.title.lower()]
    return in_title or [rule.id for rule in RULES.values() if word and word.lower() in rule.text.lower()]


def _showing(id: str, paths: Sequence[Path]) -> Iterator[str]:
    from backlog_sim.scenario.document import read_source  # slow to import, and the list of rules needs none
    from backlog_sim.scenario.load import find_files, load_text

    try:
        files = find_files(paths)
    except ScenarioError as error:
        raise click.UsageError(str(error)) from None
    for file in files:
        try:
            text = read_source(file)
            scenarios = load_text(text, str(file)) if id in text.upper() else []
        except ScenarioError:
            continue  # for `check` to report
        if name := next((scenario.name for scenario in scenarios if id in scenario.rules), None):
            near = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
            yield printable(f"  {near}: {name}")
