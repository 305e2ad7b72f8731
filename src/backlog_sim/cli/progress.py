"""One line on a terminal that says how far a run has got."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from backlog_sim.report.look import clip, count
from backlog_sim.scenario.errors import printable

_EVERY_S = 0.1


class Progress:
    """It is drawn by the search's own thread, as another thread would look like an actor's doing."""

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

    def clear(self) -> None:
        if self._drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
        self._drawn = False


Draw = Callable[[str, int], None]


@contextmanager
def progress(total: int, width: int) -> Iterator[Progress]:
    shown = Progress(total, width)
    try:
        yield shown
    finally:
        shown.clear()
