"""The known-failures file: cases that an implementation is expected to fail for now."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self
from urllib.parse import quote as escaped
from urllib.parse import unquote

from backlog_sim.engine.failure import EVIDENCE, Failure
from backlog_sim.run.runner import Result
from backlog_sim.scenario.errors import BadInput, printable, quote
from backlog_sim.scenario.types import Scenario

VERSION = 1
MOST_BYTES = 1 << 20
_HEAD = (
    "# Cases that are known to fail: FILE, or FILE case N. One that passes must leave.",
    f"version: {VERSION}",
)
_VERSION = re.compile(r"""version\s*:?\s*["']?([0-9]{1,9})["']?""", re.IGNORECASE)
_ENTRY = re.compile(r"(.+\.ya?ml)(?:\s+case\s+([0-9]{1,9}))?", re.IGNORECASE)
_AWKWARD = re.compile(r"[#%\\\s]")
"""In a file's name these are written as in a URL."""


class KnownFailuresError(BadInput, ValueError):
    """Its text reads `FILE:LINE:COLUMN: cause`."""


class KnownFailure(NamedTuple):
    line: int
    parts: tuple[str, ...]
    """The end of a scenario's path, so that it holds wherever the suite is installed."""
    case: int | None

    def names(self, scenario: Scenario) -> bool:
        return _parts(scenario)[-len(self.parts) :] == self.parts and self.case in (None, scenario.case)


@dataclass(frozen=True)
class KnownFailures:
    path: Path
    lines: tuple[str, ...] = _HEAD
    entries: tuple[KnownFailure, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        def wrong(line: int, cause: str) -> KnownFailuresError:
            return KnownFailuresError(f"{path}:{line}:1: {cause}")

        try:
            with path.open("rb") as file:
                data = file.read(MOST_BYTES + 1)
            if len(data) > MOST_BYTES:
                raise wrong(1, f"a known-failures file has at most {MOST_BYTES:,} bytes")
            lines = tuple(data.decode(json.detect_encoding(data)).splitlines())
        except OSError as error:
            raise wrong(1, f"cannot read it: {error.strerror}") from None
        except UnicodeDecodeError as error:
            raise wrong(1, f"cannot read it as text: {error.reason}") from None
        said = [(number, re.split(r"(?:^|\s)#", line)[0].strip()) for number, line in enumerate(lines, 1)]
        (number, first), *rest = [(number, text) for number, text in said if text] or [(1, "")]
        if (version := _VERSION.fullmatch(first)) is None:
            raise wrong(number, f"a known-failures file begins with `version: {VERSION}`")
        if int(version[1]) != VERSION:
            raise wrong(number, f"this is version {version[1]}, and this backlog-sim reads version {VERSION}")
        entries = []
        for number, text in rest:
            if (found := _ENTRY.fullmatch(text)) is None:
                raise wrong(number, f"expected `FILE.yaml` or `FILE.yaml case N`, not {quote(text)}")
            parts = tuple(map(unquote, PurePosixPath(found[1].replace("\\", "/")).parts))
            entries.append(KnownFailure(number, parts, None if found[2] is None else int(found[2])))
        return cls(path, lines, tuple(entries))

    def judge(self, result: Result) -> Result:
        """A listed case that fails is excused, and one that passes fails."""
        entry = next((entry for entry in self.entries if entry.names(result.scenario)), None)
        if entry is None or result.verdict == "skipped" or _is_undecided(result):
            return result
        if result.failure is None:
            message = f"this case passes, and line {entry.line} of {self.path} lists it as a known failure"
            failure = Failure("known", message, details=("Remove that line.",))
            return replace(result, verdict="failed", failure=failure)
        reason = _reason(result.failure)
        excused = replace(result, failure=None, counterexample=None, schedule="")
        return replace(excused, verdict="skipped", reason=reason, excuse="known failure")

    def stale(self, scenarios: Sequence[Scenario]) -> list[Result]:
        """A failure for each entry that names none of these cases."""
        found = []
        for entry in self.entries:
            if not any(map(entry.names, scenarios)):
                file = Scenario(str(self.path), "\n".join(self.lines), f"line {entry.line}", {})
                failure = Failure("known", "this entry names no case of this run", place=(entry.line, 1))
                found.append(Result(file, "failed", failure=failure))
        return found

    def rewritten(self, results: Sequence[Result]) -> str:
        """The file's new text, listing the cases that fail. Comments stay, as do entries that may hold."""
        undecided = [result.scenario for result in results if _is_undecided(result)]
        decided = [result for result in results if not _is_undecided(result)]
        failing = [result for result in decided if _fails(result)]
        passing = [result.scenario for result in decided if not _fails(result)]
        doubtful = undecided + [result.scenario for result in failing]
        kept = [
            entry
            for entry in self.entries
            if any(map(entry.names, doubtful)) and not any(map(entry.names, passing))
        ]
        gone = {entry.line for entry in self.entries} - {entry.line for entry in kept}
        lines = [line for number, line in enumerate(self.lines, 1) if number not in gone]
        paths = {_parts(result.scenario) for result in results}
        for result in failing:
            scenario = result.scenario
            if not any(entry.names(scenario) for entry in kept):
                case = "" if scenario.case is None else f" case {scenario.case}"
                why = result.reason if result.failure is None else _reason(result.failure)
                lines.append(f"{_shortest(_parts(scenario), paths)}{case}  # {printable(why)}")
        return "\n".join(lines) + "\n"


def _is_undecided(result: Result) -> bool:
    return result.excuse == "inconclusive" or (
        result.failure is not None and result.failure.kind == "harness"
    )


def _fails(result: Result) -> bool:
    return result.excuse == "known failure" or (result.failure is not None and result.failure.kind != "known")


def _reason(failure: Failure) -> str:
    """It begins with the rule, or with the kind of a failure that says nothing of the table."""
    label = failure.rule if failure.kind in EVIDENCE else failure.kind
    return f"{label}: {failure.message}" if label else failure.message


def _parts(scenario: Scenario) -> tuple[str, ...]:
    return Path(os.path.abspath(scenario.file)).parts


def _shortest(parts: tuple[str, ...], among: Iterable[tuple[str, ...]]) -> str:
    """The end of a path that tells it from the others."""
    others = [other for other in among if other != parts]
    length = 1
    while any(other[-length:] == parts[-length:] for other in others):
        length += 1
    return _AWKWARD.sub(lambda found: escaped(found[0]), Path(*parts[-length:]).as_posix())
