"""Passing one tool's results through the stages (V1 to V8). It may read files, and so may block."""

import codecs
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

from backlog.agent import results
from backlog.agent.arguments import read_range
from backlog.agent.progress import Cursor, Progress
from backlog.agent.results import Fields
from backlog.names import MemberId
from backlog.stages import budget, elision, reading
from backlog.stages.budget import LEAST_SHARE, Part, cost, fixed, timed
from backlog.stages.clock import Stamps, elapsed_s
from backlog.stages.offload import CONTINUATION, Offload, Offloads
from backlog.stages.options import Stages
from backlog.stages.pipeline import Gap, sift
from backlog.values import Backgrounded, Command, Finished, Output, Settled, Signalled, Standing

log = logging.getLogger("backlog")

_STREAMS = ("stdout", "stderr")
_READ_BYTES = 1 << 18
_END_BYTES = 32 << 20
"""How much is read at each end of a stream. A result waits for that, and nothing can cancel it."""


class Start(NamedTuple):
    """When a command started, or where a peek does."""

    time_s: float | None = None
    cursor: Cursor = Cursor()


class Staging:
    def __init__(self, stages: Stages, peek: Callable[..., Output]) -> None:
        """`peek` is the table's, with the owner filled in."""
        self.stages = stages
        self._peek = peek
        self._offloads = Offloads()
        self._stamps = Stamps(stages.stamp_every_s)
        self._running: dict[MemberId, Progress] = {}

    def close(self) -> None:
        self._offloads.close()

    # Before a call

    def now_s(self) -> float | None:
        return None if self.stages.clock is None else self.stages.clock()

    def mask(self, text: str) -> str:
        return text if self.stages.redactor is None else self.stages.redactor.mask(text)

    def starting(self, command: Command) -> Start:
        """Its environment may have secrets that were not there when the redactor was made."""
        if self.stages.redactor is not None and isinstance(command, Command):
            self.stages.redactor._learn(os.environ if command.env is None else command.env)
        return Start(self.now_s())

    def cursor(self, id: MemberId) -> Cursor:
        progress = self._running.get(id)
        return Cursor() if progress is None else progress.cursor

    def read(self, arguments: Mapping[str, Any]) -> Part:
        assert self.stages.budget is not None
        offload = self._offloads.find(arguments["ref"].strip())
        line, last_line, offset = read_range(arguments)
        start = offset or offload.offset_of(line)
        end = offload.offset_of(last_line + 1)
        if search := arguments.get("search"):
            return reading.matches(offload, search, start, end, self.stages.budget)
        return reading.page(offload, start, end, self.stages.budget)

    # After it

    def result(self, verb: str, id: MemberId, start: Start, answer: Any, tail: Sequence[Finished]) -> Fields:
        now_s = self.now_s()
        if verb == "read":
            parts = [answer]
        elif verb == "standing":
            parts = self._parts(results.status_fields(answer, self._silences(answer, now_s)))
        elif verb == "stop":
            parts = self._parts(results.stop_fields(id, answer))
        elif verb == "peek":
            progress = self._progress(id)
            parts = [fixed({"handle": str(id)}), *self._so_far(progress, answer, start.cursor)]
            parts += self._timing(progress, now_s, answer)
        elif isinstance(answer, Backgrounded):
            progress = self._progress(answer.id, start.time_s)
            cursor = progress.cursor
            output = progress.peek(cursor.offsets) if self.stages.extended else None
            parts = self._parts(results.verdict_fields(answer))
            parts += self._so_far(progress, output, cursor) if output else []
            parts += self._timing(progress, now_s, output)
        else:
            started_s = start.time_s if verb == "run" else self._forget(id)
            parts = self._ended(answer, results.verdict_fields(answer), started_s, now_s)
        rows = [self._ended(row, results.finished_fields(row), self._forget(row.id), now_s) for row in tail]
        return self._fit(parts + self._stamp(now_s), rows)

    def error(self, fields: Fields) -> Fields:
        return self._fit(self._parts(fields) + self._stamp(self.now_s()), [])

    def status(self, members: Sequence[Standing]) -> str:
        return self.mask(results.status_line(members, self._silences(members, self.now_s())))

    # The parts of a result

    def _parts(self, fields: Fields) -> list[Part]:
        return [self._part(key, value) for key, value in fields.items()]

    def _part(self, key: str, value: object) -> Part:
        if isinstance(value, str):
            value = self.mask(value)
            if self.stages.budget is not None and cost({key: value}) > LEAST_SHARE:
                text = value.encode(errors="replace").decode()
                return sift(key, [text], Stages(budget=self.stages.budget), self._offloads)
        return fixed({key: value})

    def _ended(
        self, ended: Settled | Finished, fields: Fields, started_s: float | None, now_s: float | None
    ) -> list[Part]:
        streams = {key: self._whole_stream(key, fields) for key in _STREAMS}
        if self.stages.extended and isinstance(ended.exit, Signalled) and ended.exit.number is not None:
            fields["signal"] = ended.exit.number
        parts = [streams.get(key) or self._part(key, value) for key, value in fields.items()]
        if started_s is not None and now_s is not None:
            parts.append(timed({"elapsed_s": elapsed_s(started_s, now_s)}))
        return parts

    def _whole_stream(self, key: str, fields: Fields) -> Part:
        """With a budget, an offload takes the place of the table's file, which is not masked."""
        text, path = fields[key], fields.get(f"{key}_path")
        if path and self.stages.budget is not None:
            try:
                with open(path, "rb") as file:
                    size_bytes = file.seek(0, os.SEEK_END)  # what the command left behind may go on writing
                    is_huge = size_bytes > 2 * _END_BYTES
                    read = (
                        _ends(file, size_bytes, f"see {key}_path") if is_huge else _text(file, 0, size_bytes)
                    )
                    part = sift(key, read, self.stages, self._offloads)
            except OSError as error:
                log.warning("cannot read %s: %s", path, error)
            else:
                if not is_huge:
                    del fields[f"{key}_path"]
                return part
        maybe_cut = path or fields.get("lost")
        chunks = _around_gap(text, f"see {key}_path" if path else "") if maybe_cut else [text]
        return sift(key, chunks, self.stages, self._offloads)

    def _so_far(self, progress: Progress, output: Output, start: Cursor) -> list[Part]:
        # Half a character at the end is left to the next peek, or it would split a secret.
        texts = output.stdout.removesuffix("\ufffd"), output.stderr.removesuffix("\ufffd")
        # Of a result that a failed call put back, a peek gives the whole text and no new offsets.
        repeated = output.end == start.offsets and any(texts)
        masking = progress.fork(Cursor() if repeated else start)
        parts = []
        for index, (key, text) in enumerate(zip(_STREAMS, texts, strict=True)):
            maybe_cut = repeated or output.end[index] - start.offsets[index] > len(text)
            chunks = _around_gap(text, "its result will have them") if maybe_cut else [text]
            parts.append(sift(key, chunks, self.stages, self._offloads, masking[index]))
        progress.cursor = Cursor(output.end, masking)
        return parts + self._parts({"lost": output.lost} if output.lost else {})

    def _timing(self, progress: Progress, now_s: float | None, output: Output | None) -> list[Part]:
        if now_s is None:
            return []
        fields: Fields = {}
        if progress.started_s is not None:
            fields["elapsed_s"] = elapsed_s(progress.started_s, now_s)
        if (silent_s := progress.silent_s(now_s, output)) is not None:
            fields["silent_s"] = silent_s
        return [timed(fields)]

    def _stamp(self, now_s: float | None) -> list[Part]:
        if now_s is None:
            return []
        stamp = self._stamps.due(now_s)
        return [timed({"time": stamp} if stamp else {})]

    def _silences(self, members: Sequence[Standing], now_s: float | None) -> dict[MemberId, int | None]:
        own = {member.id: self._running.get(member.id) for member in members}
        return {id: each.silent_s(now_s) for id, each in own.items() if each and now_s is not None}

    def _progress(self, id: MemberId, started_s: float | None = None) -> Progress:
        return self._running.setdefault(id, Progress(id, self.stages, self._peek, started_s))

    def _forget(self, id: MemberId) -> float | None:
        """Returns when the command started, if this tool started it."""
        progress = self._running.pop(id, None)
        return None if progress is None else progress.started_s

    # One budget for all of them

    def _fit(self, own: list[Part], rows: list[list[Part]]) -> Fields:
        limit = self.stages.budget
        if limit is not None and rows and budget.least_of(own, rows) > limit:
            count = budget.rows_that_fit(limit - LEAST_SHARE, own, rows)
            own, rows = [*own, self._overflow(limit, rows[count:])], rows[:count]
        return budget.fit(limit, own, rows)

    def _overflow(self, limit: int, rows: list[list[Part]]) -> Part:
        """The rows that have no room even at their shortest, as an offload with one on each line."""
        offload, size_bytes = Offload(self._offloads), 0
        for row in rows:
            offload.write(line := json.dumps(budget.fit(limit, row, [])) + "\n")
            size_bytes += len(line)
        ref = self._offloads.keep(offload)
        where = elision.in_offload(ref, 1, len(rows)) if ref else ""
        return fixed({"more_background": elision.marker(size_bytes, where).strip()})


def _around_gap(text: str, where: str) -> list[str | Gap]:
    cut = elision.split(text)
    return [text] if cut is None else [cut[0], Gap(cut[1], where), cut[2]]


def _ends(file: IO[bytes], size_bytes: int, where: str) -> Iterator[str | Gap]:
    head_end, tail_start = _next_character(file, _END_BYTES), _next_character(file, size_bytes - _END_BYTES)
    yield from _text(file, 0, head_end)
    yield Gap(tail_start - head_end, where)
    yield from _text(file, tail_start, size_bytes)


def _next_character(file: IO[bytes], offset: int) -> int:
    """Half a character at a cut would hide the start of a secret from the redactor."""
    file.seek(offset)
    data = file.read(3)
    return offset + len(data) - len(data.lstrip(CONTINUATION))


def _text(file: IO[bytes], start: int, end: int) -> Iterator[str]:
    file.seek(start)
    blocks = (file.read(min(_READ_BYTES, end - at)) for at in range(start, end, _READ_BYTES))
    yield from codecs.iterdecode(blocks, "utf-8", "replace")
