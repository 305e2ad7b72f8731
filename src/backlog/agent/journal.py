"""Where a run's entries go: masked, to the caller's journal and to the transcript (V6, V9)."""

import os
from collections.abc import Callable
from typing import Any

from backlog.stages.clock import stamp
from backlog.stages.options import Stages
from backlog.stages.redact import Redactor
from backlog.stages.transcript import Transcript

Entry = dict[str, Any]


class Journal:
    def __init__(self, run: str, stages: Stages, listener: Callable[[Entry], object] = lambda _: None):
        self._run = run
        self._stages = stages
        self._listener = listener
        self._transcript: Transcript | None = None

    def open(self, **header: object) -> None:
        if self._stages.transcripts is not None:
            directory = os.fspath(self._stages.transcripts)
            self._transcript = Transcript(directory, self.masked(self._run), self._timed(self.masked(header)))

    def write(self, kind: str, **fields: object) -> None:
        entry = self.masked({"kind": kind, "run": self._run, **fields})
        try:
            self._record(entry)
        finally:
            self._listener(entry)

    def note(self, kind: str, **fields: object) -> None:
        """For the transcript alone."""
        if self._transcript is not None:
            self._record(self.masked({"kind": kind, "run": self._run, **fields}))

    def close(self) -> None:
        if self._transcript is not None:
            self._transcript.close()

    def masked(self, value: Any) -> Any:
        redactor = self._stages.redactor
        if redactor is None:
            return value
        try:
            return _masked(redactor, value)
        except RecursionError:  # it holds itself
            return redactor.mask(repr(value))

    def _record(self, entry: Entry) -> None:
        if self._transcript is not None:
            self._transcript.write(self._timed(entry))

    def _timed(self, entry: Entry) -> Entry:
        return entry if self._stages.clock is None else entry | {"time": stamp(self._stages.clock())}


def _masked(redactor: Redactor, value: Any) -> Any:
    """An object that JSON has no form for stays as it is, unless its `repr` shows a secret."""
    if isinstance(value, str):
        return redactor.mask(value)
    if type(value) is dict:
        return {_masked(redactor, key): _masked(redactor, each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)([_masked(redactor, each) for each in value])
    shown = repr(value)
    return value if (masked := redactor.mask(shown)) == shown else masked
