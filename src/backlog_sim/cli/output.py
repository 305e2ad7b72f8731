"""Shows progress and results as they come, writes the reports, and picks the exit status."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import click

from backlog_sim.cli.status import FAILED, HARNESS_BUG, PASSED
from backlog_sim.report.json import ReportEntry, document
from backlog_sim.report.junit import junit
from backlog_sim.report.look import TextStyle, clip, count
from backlog_sim.report.summary import result_line, summary_lines
from backlog_sim.report.terminal import failure_text, passing_lines
from backlog_sim.scenario.errors import BadInput, printable


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"{path}: cannot write it: {error.strerror}") from None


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


@dataclass
class Reporter:
    json: bool = False
    junit: Path | None = None
    html: Path | None = None
    quiet: bool = False
    full_timeline: bool = False
    started: float = field(default_factory=time.perf_counter)

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> Self:
        """Removes its own options from a command's."""
        return cls(**{each.name: flags.pop(each.name) for each in fields(cls) if each.name in flags})

    def __post_init__(self) -> None:
        self.look = terminal_style(self.full_timeline)
        if self.junit is not None and self.junit == self.html:
            raise click.UsageError("--junit and --html name the same file")
        for path in self._files():
            if path.suffix.lower() in (".yaml", ".yml"):  # as in `--junit *.yaml`, with the name forgotten
                raise BadInput(f"{path}: a report would overwrite this, which is named like a scenario")
            with writing(path):  # now, and not after a long search
                path.parent.mkdir(parents=True, exist_ok=True)

    def _files(self) -> dict[Path, Callable[[Sequence[ReportEntry], Sequence[str]], bytes]]:
        makers = {self.junit: junit, self.html: _html}
        return {path: make for path, make in makers.items() if path is not None}

    def show(self, entry: ReportEntry) -> None:
        if not (self.json or self.quiet):
            click.echo(result_line(entry.result, self.look))
            if entry.result.replayed is not None and entry.result.verdict == "passed":
                click.echo("\n".join(["", *passing_lines(entry.result.replayed, self.look)]))

    def conclude(self, entries: Sequence[ReportEntry], notes: Sequence[str] = (), **more: Any) -> int:
        """Returns the exit status. `notes` qualify the summary, and `more` goes into the JSON object."""
        if self.json:
            click.echo(json.dumps({**document(entries), "notes": list(notes), **more}, indent=2))
        else:
            self.tell(entries, notes)
        for path, make in self._files().items():
            with writing(path):
                path.write_bytes(make(entries, notes))
        failed = [entry.result for entry in entries if entry.result.verdict == "failed"]
        if any(result.failure and result.failure.kind == "harness" for result in failed):
            return HARNESS_BUG
        return FAILED if failed else PASSED

    def tell(self, entries: Sequence[ReportEntry], notes: Sequence[str] = ()) -> None:
        look = self.look
        rule = look.paint("─" * look.width, dim=True)
        failed = [entry for entry in entries if entry.result.verdict == "failed"]
        for entry in failed:
            click.echo(f"{rule}\n{entry.told or failure_text(entry.result, entry.command, look)}")
            if entry.trace is not None:
                click.echo(printable(f"Its trace is {entry.trace}"))
        if failed or not self.quiet:
            click.echo(rule if failed else "")
        *details, last = summary_lines([e.result for e in entries], time.perf_counter() - self.started, look)
        click.echo("\n".join([*details, *[line for note in notes for line in look.wrap(note)], last]))


_EVERY_S = 0.1


class Progress(AbstractContextManager["Progress"]):
    """A status line. The search's own thread draws it: another thread would be taken for an actor's."""

    def __init__(self, total: int, width: int) -> None:
        self.done = 0
        self._total = total
        self._width = width
        self._shown = sys.stderr.isatty()
        self._drawn = False
        self._started = self._at = time.monotonic()

    def draw(self, file: str, executions: int) -> None:
        if self._shown and (now := time.monotonic()) - self._at >= _EVERY_S:
            self._at, self._drawn = now, True
            state = f"{self.done}/{self._total} done, {now - self._started:.0f} s"
            line = printable(f"{state}: {count(executions, 'execution')} of {file}")
            click.echo(f"\r{clip(line, self._width - 1)}\x1b[K", err=True, nl=False)

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
        self._drawn = False


Draw = Callable[[str, int], None]
