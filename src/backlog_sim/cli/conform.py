"""`backlog-sim conform`."""

from pathlib import Path
from typing import Any

import click

from backlog_sim.cli.run import run
from backlog_sim.scenario.bundled import bundled_folder

_NOT_HERE = ("paths", "backend", "defect", "case", "replay", "update")


@click.command(params=[option for option in run.params if option.name not in _NOT_HERE])
@click.pass_context
def conform(context: click.Context, /, **flags: Any) -> None:
    """Check another implementation against every bundled scenario, and give a verdict on each rule.

    Exits 0 if none failed, 1 if one did, and 2 for bad input or if none could be judged.
    """
    if flags["adapter"] is None:
        raise click.UsageError(
            "Missing option '--adapter'. To see a run, try --adapter \"backlog-sim adapter\"."
        )
    folder = bundled_folder()
    if folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    context.invoke(run, paths=[str(folder)], **flags)
