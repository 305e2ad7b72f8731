"""The `backlog-sim` command. Each subcommand is imported only when it is used."""

import io
import sys
import traceback
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import click

from backlog_sim.cli.status import BAD_INPUT, HARNESS_BUG, INTERRUPTED

COMMANDS: dict[str, str] = {
    # name: the module of this package that defines it, as a function of that name
    "run": "run",
    "merge": "merge",
    "verify": "traces",
    "replay": "traces",
    "fork": "traces",
    "audit": "audit",
    "defects": "audit",
    "fuzz": "fuzz",
    "conform": "run",
    "adapter": "adapter",
    "judge": "judge",
    "vectors": "judge",
    "init": "check",
    "check": "check",
    "outcomes": "outcomes",
    "explain": "explain",
    "schema": "schema",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name == "fuzz" and find_spec("hypothesis") is None:
            return _fuzz_without_its_extra
        command: click.Command = getattr(import_module(f"{__name__}.{COMMANDS[cmd_name]}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Python and click exit 1 for a bug and for Ctrl-C, which here would say that a check failed."""
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(INTERRUPTED)
        except Exception as error:
            from backlog_sim.scenario.errors import BadInput, printable_lines

            if isinstance(error, BadInput):
                click.echo(printable_lines(str(error)), err=True)
                sys.exit(BAD_INPUT)
            click.echo(f"{traceback.format_exc()}This is a bug in backlog-sim, not in its input.", err=True)
            sys.exit(HARNESS_BUG)


@click.command("fuzz", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def _fuzz_without_its_extra() -> None:
    """Generate scenarios until one breaks a rule. Needs Hypothesis."""
    raise click.UsageError("fuzz needs the `fuzz` extra: pip install hypothesis")


@click.group(cls=_Commands)
@click.version_option(package_name="backlog-sim")
def main() -> None:
    """Runs the real `backlog` table through every interleaving of a scenario."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a report is worth reading even without its box characters
        sys.stdout.reconfigure(errors="replace")
