"""`backlog-sim vectors`."""

from pathlib import Path
from typing import get_args

import click

from backlog_sim.conformance.vectors.compute import FORMAT, vectors_text
from backlog_sim.scenario.errors import printable
from backlog_sim.spec.events import Profile


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def vectors(directory: Path) -> None:
    """Writes core.json and strict.json: cases with the results that the reference model allows."""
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
