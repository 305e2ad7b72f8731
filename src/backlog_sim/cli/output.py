"""Shows progress and results as they come, writes the reports, and picks the exit status."""

import json
import math
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import click

from backlog_sim.cli.status import FAILED, HARNESS_BUG, PASSED
from backlog_sim.report.causes import cause_note, likely_causes, remoteness
from backlog_sim.report.conformance import brief_failures
from backlog_sim.report.json import ReportEntry, document
from backlog_sim.report.junit import junit
from backlog_sim.report.look import TextStyle, clip, count
from backlog_sim.report.summary import result_line, summary_lines
from backlog_sim.report.terminal import failure_text, passing_lines
from backlog_sim.run.runner import Result
from backlog_sim.scenario.bundled import short_name
from backlog_sim.scenario.errors import BadInput, printable


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"{path}: cannot write it: {error.strerror}") from None


def check_report_name(path: Path) -> None:
    """Catches `--junit *.yaml`, where the report's name is forgotten and the first input takes its place."""
    if what := {".yaml": "scenario", ".yml": "scenario", ".jsonl": "trace"}.get(path.suffix.lower()):
        raise BadInput(f"{path}: a report would overwrite this, which is named like a {what}")


def echo(text: str, err: bool = False, nl: bool = True) -> None:
    """Goes on if the reader has left, as `head` does."""
    try:
        click.echo(text, err=err, nl=nl)
    except BrokenPipeError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), (sys.stderr if err else sys.stdout).fileno())


def terminal_style(whole: bool = False) -> TextStyle:
    if not sys.stdout.isatty():
        return TextStyle(whole=whole)
    from rich.console import Console

    console = Console()
    color = console.color_system is not None and not console.no_color
    return TextStyle(min(max(shutil.get_terminal_size().columns, 60), 160), color, whole)


def _html(entries: Sequence[ReportEntry], notes: Sequence[str]) -> bytes:
    from backlog_sim.report.html import page  # Jinja2 is slow to import

    return page(entries, notes).encode()


def _renamed(result: Result) -> Result:
    """With an adapter, a bundled scenario goes by its short name, and not by where it is installed."""
    if result.implementation is None:
        return result
    return replace(result, scenario=replace(result.scenario, file=short_name(result.scenario.file)))


@dataclass
class Reporter:
    json: bool = False
    junit: Path | None = None
    html: Path | None = None
    quiet: bool = False
    full_timeline: bool = False
    brief: bool = False
    """One short entry for each broken rule, and nothing for each case."""
    started: float = field(default_factory=time.perf_counter)

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> Self:
        """Removes its own options from a command's."""
        return cls(**{each.name: flags.pop(each.name) for each in fields(cls) if each.name in flags})

    def __post_init__(self) -> None:
        self.look = terminal_style(self.full_timeline)
        self.outlives_reader = bool(self._files())
        """The run has files to write, so it goes on if its output is closed."""
        if self.junit is not None and self.junit == self.html:
            raise click.UsageError("--junit and --html name the same file")
        for path in self._files():
            check_report_name(path)
            with writing(path):  # now, and not after a long search
                path.parent.mkdir(parents=True, exist_ok=True)

    def _files(self) -> dict[Path, Callable[[Sequence[ReportEntry], Sequence[str]], bytes]]:
        makers = {self.junit: junit, self.html: _html}
        return {path: make for path, make in makers.items() if path is not None}

    def _echo(self, text: str) -> None:
        (echo if self.outlives_reader else click.echo)(text)

    def show(self, entry: ReportEntry) -> None:
        if not (self.json or self.quiet or self.brief):
            self._echo(result_line(entry.result, self.look))
            if entry.result.replayed is not None and entry.result.verdict == "passed":
                self._echo("\n".join(["", *passing_lines(entry.result.replayed, self.look)]))

    def conclude(self, entries: Sequence[ReportEntry], notes: Sequence[str] = (), **more: Any) -> int:
        """Returns the exit status. `notes` qualify the summary, and `more` goes into the JSON object."""
        if self.json:
            self._echo(json.dumps({**document(entries), "notes": list(notes), **more}, indent=2))
        else:
            self.tell(entries, notes)
        for path, make in self._files().items():
            with writing(path):
                path.write_bytes(make(entries, notes))
        failed = [entry.result for entry in entries if entry.result.verdict == "failed"]
        if any(result.failure and result.failure.kind == "harness" for result in failed):
            return HARNESS_BUG
        return FAILED if failed else PASSED

    def tell(self, entries: Sequence[ReportEntry], notes: Sequence[str] = (), unfinished: int = 0) -> None:
        """Prints the failures and the summary. `unfinished` counts the executions of cases with no result."""
        look = self.look
        rule = look.paint("─" * look.width, dim=True)
        failed = [entry for entry in entries if entry.result.verdict == "failed"]
        results = [entry.result for entry in entries]
        causes, notes = likely_causes(results), [*cause_note(results), *notes]
        failed.sort(key=lambda entry: remoteness(entry.result, causes))
        for lines in brief_failures([(e.result, e.command) for e in failed], look) if self.brief else ():
            self._echo("\n".join([*lines, ""]))
        for entry in () if self.brief else failed:
            self._echo(f"{rule}\n{entry.told or failure_text(_renamed(entry.result), entry.command, look)}")
            if entry.trace is not None:
                self._echo(printable(f"Its trace is {entry.trace}"))
        if (failed or not self.quiet) and not self.brief:
            self._echo(rule if failed else "")
        seconds = time.perf_counter() - self.started
        *details, last = summary_lines(results, seconds, look, unfinished, self.brief)
        self._echo("\n".join([*details, *[line for note in notes for line in look.wrap(note)], last]))


_EVERY_S, _PIPED_EVERY_S = 0.1, 10.0


class Progress(AbstractContextManager["Progress"]):
    """A status line. The search's own thread draws it: another thread would be taken for an actor's.

    Off a terminal it is a plain line, when no case has ended for a while, and none if `quiet`.
    """

    def __init__(self, total: int, width: int, quiet: bool = False) -> None:
        self.executions = 0
        """How many the cases that are under way have made."""
        self._done = 0
        self._total = total
        self._width = width
        self._in_place = sys.stderr.isatty()
        self._every_s = _EVERY_S if self._in_place else math.inf if quiet else _PIPED_EVERY_S
        self._drawn = False
        self._started = self._at = time.monotonic()

    def draw(self, file: str, executions: int) -> None:
        self.executions = executions
        if (now := time.monotonic()) - self._at >= self._every_s:
            self._at, self._drawn = now, self._in_place
            state = f"{self._done}/{self._total} done, {now - self._started:.0f} s"
            line = printable(f"{state}: {count(executions, 'execution')} of {file}")
            line = f"\r{clip(line, self._width - 1)}\x1b[K" if self._in_place else line
            echo(line, err=True, nl=not self._in_place)

    def case_done(self) -> None:
        self._done += 1
        self.executions = 0
        self._at = self._at if self._in_place else time.monotonic()
        self.clear()

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
        self._drawn = False


Draw = Callable[[str, int], None]
"""`Progress.draw`: it takes the file under way, and its executions so far."""
