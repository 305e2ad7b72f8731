"""`backlog-sim judge`."""

import sys
from pathlib import Path

import click

from backlog_sim.conformance.history.judge import judge as judge_history
from backlog_sim.conformance.history.read import HistoryError, read_file
from backlog_sim.report.look import count
from backlog_sim.scenario.errors import printable
from backlog_sim.spec.rules import RULES


@click.command()
@click.argument("histories", metavar="HISTORY...", nargs=-1, required=True, type=click.Path(path_type=Path))
def judge(histories: tuple[Path, ...]) -> None:
    """Judges histories that an implementation recorded itself.

    Exits with 0 if the reference model explains each, with 1 if one breaks a rule, and with 2 if one is
    malformed, unfinished or too large to decide.
    """
    sys.exit(max([_judge_file(path) for path in histories]))


def _judge_file(path: Path) -> int:
    try:
        history = read_file(path)
        mismatch = judge_history(history)
    except HistoryError as error:
        click.echo(printable(f"{path}:{error.line}: {error}"), err=True)
        return 2
    if mismatch is None:
        calls = count(sum([entry.kind == "call" for entry in history.entries]), "call")
        click.echo(printable(f"{path}: the {history.profile} model explains its {calls}"))
        return 0
    lines = [
        f"{path}:{mismatch.line}: {mismatch.message}",
        f"  rule {mismatch.rule}: {RULES[mismatch.rule].title}",
        *[f"  allowed: {answer}" for answer in mismatch.allowed],
    ]
    click.echo("\n".join(map(printable, lines)))
    return 1
