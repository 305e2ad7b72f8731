"""The `backlog-sim` command. Each subcommand is imported only when it is used."""

import io
import sys
from importlib import import_module
from importlib.util import find_spec

import click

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
    "conform": "conform",
    "adapter": "adapter",
    "judge": "judge",
    "vectors": "vectors",
    "init": "init",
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
