"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from backlog_sim.engine.search import Strategy
from backlog_sim.scenario.errors import closest

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


def _seconds(text: str) -> float:
    if not 0 < float(text) <= 86_400:
        raise click.BadParameter(f"{text!r} is not a number of seconds above 0 and within a day")
    return float(text)


def _defect(text: str) -> str:
    from backlog_sim.defects import DEFECTS

    if (name := text.lower().replace("_", "-")) not in DEFECTS:
        hint = f"did you mean {near}?" if (near := closest(name, DEFECTS)) else f"use {', '.join(DEFECTS)}"
        raise click.BadParameter(f"there is no defect {text!r}; {hint}")
    return name


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


adapter_option = click.option(
    "--adapter", metavar="COMMAND", help="Check another implementation, through its adapter."
)
backend_option = click.option(
    "--backend",
    type=click.Choice(["sim", "real"], case_sensitive=False),
    default="sim",
    help="Fake processes in every order (the default), or real ones.",
)
defect_option = click.option(
    "--defect", type=_defect, metavar="NAME", help="Run a table with this seeded defect in place of backlog."
)
trace_dir_option = click.option(
    "--trace-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep each failure here as a trace.",
)
full_timeline_option = click.option(
    "--full-timeline", is_flag=True, help="Shorten no timeline, but for folding repeats."
)

search_options = together(
    click.option("--seed", type=int, default=0, metavar="N", help="Seeds random searches.  [default: 0]"),
    click.option(
        "--strategy",
        type=click.Choice(get_args(Strategy), case_sensitive=False),
        help="In place of the file's. pct and random take a sample.",
    ),
    click.option(
        "--max-executions", type=click.IntRange(min=1), metavar="N", help="In place of the file's budget."
    ),
    click.option(
        "--preemptions",
        type=click.IntRange(min=0),
        metavar="N",
        help="Cover only the schedules with at most N preemptions.",
    ),
)
"""Each is a field of `session.Options`."""

adapter_timeout_option = click.option(
    "--adapter-timeout",
    type=_seconds,
    metavar="SECONDS",
    help="How long the adapter may take over a line, and thrice that to start.  [default: 10]",
)


output_options = together(
    click.option("--json", is_flag=True, help="Print one JSON object, and nothing else."),
    click.option("--junit", type=FILE, metavar="FILE", help="Write JUnit XML."),
    click.option("--html", type=FILE, metavar="FILE", help="Write one page with the results and timelines."),
    click.option("--quiet", "-q", is_flag=True, help="Print only the failures and the summary."),
    full_timeline_option,
)
"""Each is a field of `output.Reporter`."""
