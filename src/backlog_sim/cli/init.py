"""`backlog-sim init`."""

from importlib.resources import files
from pathlib import Path

import click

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
