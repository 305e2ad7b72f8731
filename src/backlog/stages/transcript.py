"""A run's record on disk: a header, then one line of JSON for each entry (V9)."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import IO, Any

from backlog.errors import BacklogError

FORMAT = "backlog-transcript"
VERSION = 1
MOST_LINE_BYTES = 64 << 20
_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL


class Transcript:
    """Each line goes to the system at once, so a crash of the process can cut only the last one."""

    def __init__(self, directory: str, run: str, header: Mapping[str, object]) -> None:
        name = re.sub(r"[^\w-]", "_", run, flags=re.ASCII)[:100]
        try:
            os.makedirs(directory, 0o700, exist_ok=True)
            self._file = _create(os.path.join(directory, name))
        except OSError as error:
            raise _unwritable(error) from error
        self.write({"format": FORMAT, "version": VERSION, "run": run, **header})

    def write(self, entry: Mapping[str, object]) -> None:
        """After a failure it writes nothing more, as that would follow half a line."""
        if self._file.closed:
            return
        rest = memoryview(_json(entry).encode() + b"\n")
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self.close()
            raise _unwritable(error) from error

    def close(self) -> None:
        self._file.close()


def read(file: IO[bytes]) -> Iterator[tuple[int, dict[str, Any] | str]]:
    """Each line's number, with its entry or with what is wrong with it. The header comes first.

    Raises ValueError if the file is no transcript that this version can read.
    """
    lines = enumerate(iter(lambda: file.readline(MOST_LINE_BYTES), b""), 1)
    header = _entry(next(lines, (1, b""))[1])
    if isinstance(header, str) or header.get("format") != FORMAT:
        raise ValueError("it is not a transcript")
    if header.get("version") != VERSION:
        raise ValueError(
            f"its version is {header.get('version')!r}, and this program reads version {VERSION}"
        )
    yield 1, header
    for number, line in lines:
        if len(line) == MOST_LINE_BYTES:
            raise ValueError(f"line {number} is longer than the limit of {MOST_LINE_BYTES >> 20} MiB")
        if line.strip():
            yield number, _entry(line)


def _entry(line: bytes) -> dict[str, Any] | str:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return "the line is not JSON" if line.endswith(b"\n") else "the last line was cut short"
    return entry if isinstance(entry, dict) else "the line is not a JSON object"


def _create(stem: str) -> IO[bytes]:
    number = 1
    while True:
        try:
            return open(os.open(f"{stem}-{number}.jsonl", _NEW, 0o600), "wb", buffering=0)
        except FileExistsError:
            number += 1


def _json(entry: Mapping[str, object]) -> str:
    try:
        return json.dumps(entry, default=repr, allow_nan=False)
    except (TypeError, ValueError, RecursionError):  # a tool's result that JSON cannot hold
        return json.dumps(
            {key: value if isinstance(value, str) else repr(value) for key, value in entry.items()}
        )


def _unwritable(error: OSError) -> BacklogError:
    recovery = "Give `transcripts` a directory that can be written and has room."
    return BacklogError("E_STORAGE_FATAL", "write the transcript", str(error), recovery)
