"""`backlog-sim schema`."""

import json

import click

from backlog_sim.conformance.schema import protocol_schema
from backlog_sim.scenario.schema import json_schema


@click.command()
@click.option("--protocol", is_flag=True, help="Print that of the adapter protocol instead.")
def schema(protocol: bool) -> None:
    """Print the JSON Schema of scenario files, for editors.

    \b
    Save it as backlog.schema.json, and begin a scenario with:
    # yaml-language-server: $schema=backlog.schema.json
    """
    click.echo(json.dumps(protocol_schema() if protocol else json_schema(), indent=2))
