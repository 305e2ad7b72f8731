"""How text is laid out for a terminal or a log."""

import textwrap
from typing import Any, NamedTuple

from backlog_sim.scenario.errors import printable


class TextStyle(NamedTuple):
    width: int = 100
    color: bool = False
    whole: bool = False
    """Whether a timeline keeps its routine rows and its middle, and a long `schedule` is shown."""

    def paint(self, text: str, **style: Any) -> str:
        if not (self.color and text and style):
            return text
        import click  # slow to import, and pytest's summary needs none of it

        return click.style(text, **style)

    def wrap(self, text: str, indent: str = "", hanging: str = "") -> list[str]:
        """Paths and options stay in one piece, so that they can be copied."""
        return textwrap.wrap(
            printable(text),
            self.width,
            initial_indent=indent,
            subsequent_indent=indent + hanging,
            break_long_words=False,
            break_on_hyphens=False,
        )


PLAIN = TextStyle()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else noun + 's'}"


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def bound_text(preemptions: int) -> str:
    return f"every schedule with up to {count(preemptions, 'preemption')}"
