"""`backlog-sim replay` for the trace of a Python test."""

from collections.abc import Sequence
from pathlib import Path

import click

from backlog_sim.cli.output import writing
from backlog_sim.cli.status import FAILED, PASSED
from backlog_sim.report.command import path_argument, shell_line
from backlog_sim.report.look import TextStyle
from backlog_sim.report.trace import TestTrace, TraceError, keep
from backlog_sim.report.trace.retest import Retest, retest
from backlog_sim.scenario.errors import printable, printable_lines
from backlog_sim.session import Options


def replay_test(
    trace: TestTrace, options: Options, look: TextStyle, html: Path | None, given: Sequence[str]
) -> int:
    """Returns the exit status. The page shows the trace, so it is written even where the test cannot run."""
    if options.adapter is not None or options.backend == "real":
        raise TraceError("E_INVALID_ARGS", trace.file, None, "a Python test takes no --adapter or --backend")
    _show(trace, html, "It has not been replayed here.")
    ran = retest(trace, given)
    _show(trace, html, f"Replayed here: {(said := _verdict(ran))}")
    if ran.now is None:
        click.echo(f"{look.paint('passed', fg='green')}  {printable(trace.header.name)}\n{said}")
        return PASSED
    click.echo(look.paint(printable(f"FAILED  {trace.header.name}"), fg="red", bold=True))
    paragraphs = [ran.now.closing.traceback.rstrip(), ran.now.closing.report]
    if look.whole:
        steps = ran.now.steps.items()
        rows = [f"{seq:6} {s.time_ms:6} ms  {s.who:18} {s.place:24} {s.text}" for seq, s in steps]
        paragraphs.append("\n".join(["Every step, by its line in the trace:", *map(printable, rows)]))
    if options.trace_dir is not None:
        with writing(options.trace_dir):
            paragraphs.append(f"Its trace is {keep(ran.now, options.trace_dir)}")
    click.echo(printable_lines("".join([f"\n{text}\n" for text in paragraphs if text]) + f"\n{said}"))
    return FAILED


def write_page(path: Path, text: str) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


def _show(trace: TestTrace, path: Path | None, note: str) -> None:
    if path is not None:
        from backlog_sim.report.html.tests import page  # Jinja2 is slow to import

        words = [
            "backlog-sim",
            "replay",
            path_argument(trace.file),
            *["--", "--backlog-record"] * trace.header.record,
        ]
        write_page(path, page(trace, shell_line(words), [note]))


def _verdict(ran: Retest) -> str:
    if ran.now is None:
        return "The failure did not come again."
    if not ran.same:
        return "This is not the failure that the trace holds."
    if ran.difference:
        return printable(f"The failure came again, by other steps: {ran.difference}.")
    return "The failure came again, step for step."
