"""`backlog-sim verify`, `replay` and `fork`."""

import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import click

from backlog_sim.cli import options as flag
from backlog_sim.cli.output import Progress, check_report_name, terminal_style, writing
from backlog_sim.cli.retest import replay_test, write_page
from backlog_sim.cli.run import checked
from backlog_sim.cli.status import FAILED, PASSED
from backlog_sim.report import trace as traces
from backlog_sim.report.command import path_argument, shell_line
from backlog_sim.report.json import ReportEntry
from backlog_sim.report.look import TextStyle, count
from backlog_sim.report.summary import result_line
from backlog_sim.report.terminal import failure_text, outcome_lines
from backlog_sim.report.trace import TraceError, rerun
from backlog_sim.scenario.errors import BadInput, printable, printable_lines
from backlog_sim.session import Options

_trace_argument = click.argument("path", metavar="TRACE", type=click.Path(readable=False, path_type=Path))


@click.command()
@click.argument(
    "paths", metavar="TRACE...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)
)
def verify(paths: tuple[Path, ...]) -> None:
    """Check that traces are whole and unchanged. Exits 0 or 2."""
    errors = []
    for path in paths:
        try:
            trace = traces.verify(path)
        except TraceError as error:
            errors.append(str(error))
        else:
            click.echo(printable(f"{path}: intact, {count(len(trace.lines), 'line')}: {trace.header.name}"))
    if errors:
        raise BadInput("\n".join(errors))


@click.command()
@_trace_argument
@flag.adapter_option
@flag.adapter_timeout_option
@flag.backend_option
@flag.trace_dir_option
@flag.full_timeline_option
@click.option("--html", type=flag.FILE, metavar="FILE", help="Write a page with the timeline.")
@click.argument("pytest_options", metavar="[-- PYTEST_OPTIONS]", nargs=-1)
def replay(
    path: Path, full_timeline: bool, html: Path | None, pytest_options: tuple[str, ...], **flags: Any
) -> None:
    """Run a trace again, and check each event against it. A Python test is run through pytest.

    Exits 1 when the failure comes again, 0 when it does not, and 2 for a bad trace or a replay that diverges.
    """
    look, options = terminal_style(full_timeline), checked(Options(**flags))
    trace = traces.verify(path)
    if html is not None:
        if html.resolve() == path.resolve():
            raise click.UsageError("--html would overwrite the trace")
        check_report_name(html)
    if isinstance(trace, traces.TestTrace):
        sys.exit(replay_test(trace, options, look, html, pytest_options))
    if pytest_options:
        raise click.UsageError(printable(f"Got unexpected extra argument ({pytest_options[0]})"))
    with Progress(1, look.width) as shown:
        if trace.header.subject == "test":
            click.echo(printable_lines(trace.closing.report))
        ran = rerun.replay(trace, options, partial(shown.draw, str(path)))
    if html is not None:
        from backlog_sim.report.html import page  # Jinja2 is slow to import

        write_page(html, page([ReportEntry(ran.result, _command(path, ran.options))]))
    if ran.result.failure is None:
        click.echo(f"{result_line(ran.result, look)}\nThe failure did not come again.")
        sys.exit(PASSED)
    said = "The failure came again" if ran.same else "This is not the failure that the trace holds"
    exact = ran.same and ran.options.replay is not None and not trace.closing.omitted
    _report(ran, options.trace_dir, look, said + ", event for event" * exact + ".")


@click.command()
@_trace_argument
@click.option(
    "--at", type=int, required=True, metavar="SEQ", help="A line of the trace; `replay` shows them."
)
@flag.search_options
@flag.adapter_option
@flag.adapter_timeout_option
@flag.trace_dir_option
@flag.full_timeline_option
def fork(path: Path, at: int, full_timeline: bool, **flags: Any) -> None:
    """Explore from the last choice of a trace at or before SEQ.

    A failure exits 1, and its trace goes beside TRACE or into --trace-dir.
    """
    look, options = terminal_style(full_timeline), checked(Options(**flags))
    trace = traces.verify(path)
    if isinstance(trace, traces.TestTrace):
        raise TraceError("E_INVALID_ARGS", trace.file, None, "it is of a Python test, which cannot be forked")
    with Progress(1, look.width) as shown:
        ran = rerun.fork(trace, at, options, partial(shown.draw, str(path)))
    fixed = f"With the first {count(len(ran.options.prefix), 'choice')} kept"
    if ran.result.failure is None:
        lines = [result_line(ran.result, look), *outcome_lines(ran.result, look)]
        scope = "no schedule fails" if ran.result.exhaustive else "no schedule that was tried fails"
        if ran.result.bound is not None:
            scope = f"no schedule with up to {count(ran.result.bound, 'more preemption')} fails"
        click.echo("\n".join([*lines, f"{fixed}, {scope}."]))
        sys.exit(PASSED)
    directory = (options.trace_dir or path.parent) if ran.result.counterexample else None
    _report(ran, directory, look, f"{fixed}, it fails {'as before' if ran.same else 'in another way'}.")


def _command(path: Path, options: Options) -> str:
    words = ["--adapter", options.adapter] if options.adapter is not None else []
    words += ["--adapter-timeout", f"{options.adapter_timeout:g}"] if options.adapter_timeout else []
    words += ["--backend", "real"] * (options.backend == "real")
    return shell_line(["backlog-sim", "replay", path_argument(path), *words])


def _report(ran: rerun.Rerun, directory: Path | None, look: TextStyle, said: str) -> NoReturn:
    command = ""
    if directory is not None:
        with writing(directory):
            saved = traces.save(ran.result, ran.options, directory, ran.kept)
        command = _command(saved, ran.options)
    numbers = [line.seq for line in ran.kept[1:] if line.known]

    def seq(index: int) -> int:
        return numbers[index] if index < len(numbers) else len(ran.kept) + 1 + index - len(numbers)

    click.echo(f"{failure_text(ran.result, command, look, seq)}\n\n{said}")
    sys.exit(FAILED)
