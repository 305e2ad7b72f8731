"""`backlog-sim adapter`."""

import json
import sys
from typing import Any, get_args

import click

from backlog_sim.cli import options as flag
from backlog_sim.conformance.own.served import TableVariant
from backlog_sim.harness.script import Spawner
from backlog_sim.scenario.errors import BadInput, quote


@click.command()
@click.option("--seams", is_flag=True, help="Speak seams mode, and not black-box mode.")
@click.option(
    "--spawner",
    type=click.Choice(get_args(Spawner), case_sensitive=False),
    help="What commands write to in black-box mode.  [default: pipes]",
)
@flag.defect_option
def adapter(seams: bool, spawner: Spawner | None, defect: str | None) -> None:
    """Serve `backlog` itself over the adapter protocol.

    Give this command to --adapter to see what a passing run looks like or, with a defect, a failing one.
    """
    if seams and spawner is not None:
        raise click.UsageError("--spawner cannot go with --seams: there the harness starts the commands")
    if not seams and sys.platform == "win32":
        raise click.UsageError("black-box mode does not work on Windows: it starts real commands. Use WSL")
    kind = TableVariant()
    if defect is not None:
        from backlog_sim.defects import DEFECTS

        found = DEFECTS[defect]
        if found.part == "driver":
            raise click.UsageError(
                f"{defect} is a defect of the turn driver, which is no part of the protocol"
            )
        kind = TableVariant(f"backlog with {found.name}", found.table, found.tool)
    requests: Any = sys.stdin.buffer
    try:
        if seams:
            from backlog_sim.conformance.own.seams import serve as serve_seams

            serve_seams(kind, requests, sys.stdout.buffer)
        else:
            from backlog_sim.conformance.own.blackbox import serve

            serve(kind, requests, sys.stdout.buffer, spawner or "pipes")
    except json.JSONDecodeError as error:  # someone is typing at it
        raise BadInput(f"a request is one JSON object on one line, not {quote(error.doc.strip())}") from None
