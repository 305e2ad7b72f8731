"""`backlog-sim schema`."""

import json

import click

from backlog_sim.scenario.schema import json_schema


@click.command()
def schema() -> None:
    """Prints the JSON Schema of scenario files, for editors.

    \b
    Save it as backlog.schema.json, and begin a scenario with:
    # yaml-language-server: $schema=backlog.schema.json
    """
    click.echo(json.dumps(json_schema(), indent=2))
