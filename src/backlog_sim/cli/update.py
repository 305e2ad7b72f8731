"""`backlog-sim run --update`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from backlog_sim.cli.authoring.update import load, update
from backlog_sim.cli.output import refuse
from backlog_sim.run.runner import Result
from backlog_sim.scenario.document import read_source
from backlog_sim.scenario.errors import Mistake, ScenarioError
from backlog_sim.session import Options

_COLORS = {"+": "green", "-": "red", "@": "cyan"}


def check_options(options: Options, case: int | None) -> None:
    other_table = "expectations are written only from backlog itself, in the simulator"
    part = "it has to see every schedule of every case"
    for flag, given, why in (
        ("--defect", options.defect is not None, other_table),
        ("--adapter", options.adapter is not None, other_table),
        ("--backend real", options.backend == "real", other_table),
        ("--shard", options.shard is not None, part),
        ("--replay", options.replay is not None, part),
        ("--strategy", options.strategy is not None, part),
        ("--case", case is not None, part),
    ):
        if given:
            raise click.UsageError(f"--update cannot go with {flag}: {why}")


def updated(files: Sequence[Path], options: Options, to_stderr: bool) -> Iterator[Result]:
    """Shows what it changes. A mistake in any file stops it before the first is touched."""
    mistakes: list[Mistake] = []
    for file in files:
        try:
            load(read_source(file), str(file))
        except ScenarioError as error:
            mistakes += error.mistakes
    for file in [] if mistakes else files:
        try:
            done = update(file, options.seed, options.max_executions)
        except ScenarioError as error:
            mistakes += error.mistakes
            continue
        for line in str(done).splitlines():
            click.secho(line, fg=_COLORS.get(line[:1]), err=to_stderr)
        yield from done.results
    if mistakes:
        refuse(ScenarioError(mistakes))
