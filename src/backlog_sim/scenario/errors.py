"""Mistakes in a scenario file, and how they are shown."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from backlog_sim.scenario.types import Place

MAX_MISTAKES = 200
START = Place(1, 1)
LINE_BREAK = re.compile(r"\r\n|\r|\n")
_EXCERPT = 100
_JOINED = re.compile(r"(\w+):(\S.*|)")


class Mistake(NamedTuple):
    file: str
    place: Place
    cause: str
    line: str = ""
    """The source line that it is on."""
    suggestion: str | None = None

    def __str__(self) -> str:
        lines = [printable(f"{self.file}:{self.place.line}:{self.place.column}: {self.cause}")]
        if self.line.strip():
            at = self.place.column - 1
            start = max(0, at - _EXCERPT)
            before = ("..." if start else "") + printable(self.line[start:at])
            after = printable(self.line[at : at + _EXCERPT]) + ("..." if self.line[at + _EXCERPT :] else "")
            lines += [f"    {before}{after}", f"    {' ' * len(before)}^"]
        if self.suggestion is not None:
            lines.append(f"    did you mean {quote(self.suggestion)}?")
        return "\n".join(lines)


class BadInput(Exception):
    """A file or an option that cannot be used. Its text is the whole message for the user."""


class ScenarioError(BadInput):
    """`mistakes` holds all that were found, in file order."""

    def __init__(self, mistakes: Sequence[Mistake]) -> None:
        super().__init__(tuple(mistakes))
        self.mistakes = tuple(mistakes)

    def __str__(self) -> str:
        return "\n".join(map(str, self.mistakes))


class LimitError(ScenarioError):
    """The file is past one of the limits on size."""


class Mistakes:
    """Collects one file's mistakes. One that several cases share is kept once."""

    def __init__(self, file: str, source: str = "") -> None:
        self.file = file
        self.source = source
        self._found: dict[tuple[Place, str], str | None] = {}
        self._places: set[Place] = set()
        self.muted: set[Place] = set()
        """Places at which further mistakes are not reported, since they follow from one that is."""

    def add(self, place: Place, cause: str, word: str = "", among: Iterable[str] = ()) -> None:
        """With `word`, suggests the closest of `among`."""
        self._places.add(place)
        if (place, cause) in self._found or place in self.muted:
            return
        if len(self._found) == MAX_MISTAKES:
            raise self.fatal(place, f"more than {MAX_MISTAKES} mistakes; the rest are not shown")
        among = list(islice(among, 100))
        if (joined := _JOINED.fullmatch(word)) and joined[1] in among:
            self._found[place, f"{cause}; put a space after the colon"] = None
            self.muted.add(place)
            return
        self._found[place, cause] = closest(word, among)

    def is_at(self, place: Place) -> bool:
        return place in self._places

    def fatal(self, place: Place, cause: str) -> ScenarioError:
        """The error to raise for a mistake that nothing can be read past."""
        self._found[place, cause] = None
        return ScenarioError(self.found())

    def past_limit(self, place: Place, cause: str) -> LimitError:
        return LimitError(self.fatal(place, cause).mistakes)

    def raise_any(self) -> None:
        if self._found:
            raise ScenarioError(self.found())

    def __len__(self) -> int:
        return len(self._found)

    def found(self) -> list[Mistake]:
        """In file order."""
        lines = LINE_BREAK.split(self.source) if self._found else []
        return [
            Mistake(self.file, at, cause, "".join(lines[at.line - 1 : at.line]), self._found[at, cause])
            for at, cause in sorted(self._found, key=lambda found: found[0])
        ]


def closest(word: str, among: Iterable[str], cutoff: float = 0.65) -> str | None:
    if not 0 < len(word) <= 60:
        return None
    known = {name.lower(): name for name in islice(among, 100)}  # bounded: comparing is slow
    found = difflib.get_close_matches(unicodedata.normalize("NFKC", word).lower(), known, n=1, cutoff=cutoff)
    return known[found[0]] if found else None


def printable(text: str) -> str:
    """The text with everything that a terminal would act on, or hide, written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def printable_lines(text: str) -> str:
    """As `printable`, but line breaks stay."""
    return "\n".join(map(printable, text.split("\n")))


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[str], most: int = 16) -> str:
    shown = [name[:60] for name in islice(names, most + 1)]
    return ", ".join([*shown[:most], "..."] if shown[most:] else shown) or "none"
