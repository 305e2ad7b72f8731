"""`backlog-sim merge`."""

from pathlib import Path
from typing import Any

import click

from backlog_sim.cli import options as flag
from backlog_sim.cli.output import Reporter
from backlog_sim.cli.run import finish
from backlog_sim.report.shards import merge_reports
from backlog_sim.session import Options


@click.command()
@click.argument(
    "paths", metavar="REPORT...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)
)
@flag.output_options
def merge(paths: tuple[Path, ...], **flags: Any) -> None:
    """Judge a run from the --json reports of all its shards.

    Only here can an outcome be found never reached, or a fault never fired. It exits as `run` does.
    """
    output = Reporter.taken_from(flags)
    entries, defect, fail_inconclusive = merge_reports(paths)
    output.started -= sum([entry.result.seconds for entry in entries])
    for entry in entries:
        output.show(entry)
    finish(entries, Options(defect=defect), output, fail_inconclusive=fail_inconclusive)
