"""`backlog-sim fuzz`."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from hypothesis.configuration import set_hypothesis_home_dir

from backlog_sim.cli import options as flag
from backlog_sim.cli.output import Reporter, writing
from backlog_sim.cli.run import checked, load, run_all
from backlog_sim.cli.status import FAILED, INTERRUPTED, PASSED
from backlog_sim.conformance.adapter import Adapter
from backlog_sim.conformance.protocol.reader import AdapterError
from backlog_sim.fuzz.campaign import EXAMPLES, EXECUTIONS, Campaign, run_campaign
from backlog_sim.fuzz.saving import save
from backlog_sim.fuzz.themes import THEMES
from backlog_sim.report.look import count
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.errors import BadInput, printable
from backlog_sim.session import Options, Session

_COUNT = click.IntRange(min=1)
_CLEAR = "\r\x1b[K"


@click.command(context_settings={"show_default": True})
@click.option("--seed", type=int, default=0, metavar="N", help="Decides the scenarios.")
@click.option("--examples", type=_COUNT, default=EXAMPLES, metavar="N", help="How many scenarios to try.")
@click.option("--max-executions", type=_COUNT, default=EXECUTIONS, metavar="N", help="For each scenario.")
@click.option(
    "--theme",
    "themes",
    type=click.Choice(list(THEMES), case_sensitive=False),
    multiple=True,
    help="Keep to this theme. May be repeated.",
)
@flag.defect_option
@flag.adapter_option
@flag.adapter_timeout_option
@click.option(
    "--save-dir",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default=".",
    metavar="DIR",
    help="Where a failing scenario is saved.",
)
def fuzz(
    seed: int, examples: int, max_executions: int, themes: Sequence[str], save_dir: Path, **flags: Any
) -> None:
    """Generate scenarios until one breaks a rule, then shrink it and save it.

    Exits 0 if none did, 1 if one did, and 2 for bad input.
    """
    options = checked(Options(**flags))
    with writing(save_dir):  # now, and not after a long campaign
        save_dir.mkdir(parents=True, exist_ok=True)
    latest = Campaign()

    def watch(state: Campaign) -> None:
        nonlocal latest
        latest = state
        _status("shrinking" if state.failure else f"scenario {state.scenarios:,} of {examples:,}")

    interrupted = False
    with tempfile.TemporaryDirectory() as home, Session(options) as session:
        set_hypothesis_home_dir(home)  # or it leaves its caches in the current folder
        try:
            run_campaign(
                _subject(session), seed, examples, max_executions, themes or tuple(THEMES), progress=watch
            )
        except KeyboardInterrupt:  # a failure that is half shrunk is still worth saving
            interrupted = True
        finally:
            set_hypothesis_home_dir(None)
            _status("")
    if not (latest.scenarios or interrupted):
        raise BadInput("Nothing was run: the implementation supports none of the scenarios of these themes.")
    tried = f"{count(latest.scenarios, 'scenario')} and {count(latest.executions, 'execution')}"
    if latest.document is None or latest.failure is None:
        ending = "Interrupted, with no" if interrupted else "No"
        click.echo(
            f"{ending} failure in {tried}. The search exhausted {latest.exhausted:,} of the scenarios."
        )
        sys.exit(INTERRUPTED if interrupted else PASSED)
    with writing(save_dir):
        path = save(latest.document, latest.failure, save_dir, seed)
    output = Reporter(quiet=True)
    output.tell(run_all(load([path]), options, output))
    click.echo(printable(f"Found after {tried}, and saved as {path}"))
    sys.exit(FAILED)


def _subject(session: Session) -> Backend | Adapter:
    if session.adapter is None:
        return session.backend()
    try:
        mode = session.adapter.start().hello.mode
    except AdapterError as error:
        raise BadInput(error) from None
    if mode != "seams":
        raise BadInput("Fuzzing needs an adapter in seams mode, and this one is in black-box mode.")
    return session.adapter


def _status(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(_CLEAR + text, nl=False, err=True)
