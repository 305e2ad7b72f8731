"""`backlog-sim judge` and `vectors`: the reference model, for implementations with no adapter."""

import sys
from pathlib import Path
from typing import get_args

import click

from backlog_sim.cli.status import BAD_INPUT, FAILED, PASSED
from backlog_sim.conformance.history.judge import judge as judge_history
from backlog_sim.conformance.history.read import HistoryError, read_file
from backlog_sim.conformance.vectors.compute import FORMAT, vectors_text
from backlog_sim.report.look import count
from backlog_sim.scenario.errors import printable
from backlog_sim.spec.events import Profile
from backlog_sim.spec.rules import RULES


@click.command()
@click.argument("histories", metavar="HISTORY...", nargs=-1, required=True, type=click.Path(path_type=Path))
def judge(histories: tuple[Path, ...]) -> None:
    """Judge histories that an implementation recorded itself.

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
        return BAD_INPUT
    if mismatch is None:
        calls = count(sum([entry.kind == "call" for entry in history.entries]), "call")
        click.echo(printable(f"{path}: the {history.profile} model explains its {calls}"))
        return PASSED
    lines = [
        f"{path}:{mismatch.line}: {mismatch.message}",
        f"  rule {mismatch.rule}: {RULES[mismatch.rule].title}",
        *[f"  allowed: {answer}" for answer in mismatch.allowed],
    ]
    click.echo("\n".join(map(printable, lines)))
    return FAILED


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def vectors(directory: Path) -> None:
    """Write core.json and strict.json: cases with the results that the reference model allows."""
    paths = {profile: directory / f"{profile}.json" for profile in get_args(Profile)}
    try:
        for path in paths.values():
            if path.exists() and FORMAT.encode() not in path.read_bytes():
                raise click.UsageError(printable(f"{path} is not a file of vectors, and is left as it is"))
        directory.mkdir(parents=True, exist_ok=True)
        for profile, path in paths.items():
            path.write_bytes(vectors_text(profile).encode())
            click.echo(printable(f"Wrote {path}"))
    except OSError as error:
        raise click.UsageError(printable(f"cannot write in {directory}: {error.strerror}")) from None
