"""Reading a command's files: for its result (S4 to S6) and for the sink (L2, L3)."""

import codecs
import logging
from typing import NamedTuple

from backlog.advice import SHORTAGES
from backlog.seams import Reader, Sink
from backlog.stages.elision import marker
from backlog.table import Cursor, Member
from backlog.values import STREAMS, Chunk, Lost, Output, Settled, Stream

log = logging.getLogger("backlog")

LIVE_BYTES_PER_MS = 32
"""The bytes of each stream that a poll may read for each ms of its interval: half of L2's 64."""
MIN_RESULT_LIMIT = 128
_Decoder = codecs.getincrementaldecoder("utf-8")
_CONTINUATION = bytes(range(0x80, 0xC0))


class Text(NamedTuple):
    text: str
    cut: bool = False
    lost: Lost | None = None
    end: int = 0
    """The offset up to which it accounts for the stream."""


def read_text(reader: Reader, directory: str, stream: Stream, limit: int, start: int = 0) -> Text:
    """One stream from `start` on, in at most `limit` bytes: all of it, or its head and tail around a marker.

    Raises `OSError` if the read may work later.
    """
    try:
        head, size, rewritten = reader.read(directory, stream, start, limit)
        if size < start and rewritten:
            return read_text(reader, directory, stream, limit)
        cut = size - start > limit
        last = head
        if cut:
            half = (limit - len(marker(size))) // 2
            last = reader.read(directory, stream, size - half, half).data
            last = last[_split_bytes(last[:3]) :]
            head = head[: half - _split_bytes(head[max(half - 2, 0) : half + 1][::-1])]
            head += marker(size - start - len(head) - len(last)).encode() + last
    except OSError as error:
        if error.errno in SHORTAGES:
            raise
        log.warning("cannot read %s in %s: %s", stream, directory, error)
        return Text("", lost="unreadable", end=start)
    return Text(
        head.decode(errors="replace"),
        cut,
        "rewritten" if rewritten else None,
        max(size - _unfinished(last), start),
    )


def rest_of(result: Settled, start: tuple[int, int]) -> Output:
    """A peek at a result whose files may be gone. Where a stream was cut, offsets count in what is left."""
    out, err = result.stdout.encode(), result.stderr.encode()
    texts = out[start[0] :].decode(errors="replace"), err[start[1] :].decode(errors="replace")
    return Output(*texts, result.lost, (max(len(out), start[0]), max(len(err), start[1])))


def _unfinished(data: bytes) -> int:
    """How many bytes at the end begin a character whose rest is still to come."""
    decoder = _Decoder("replace")
    decoder.decode(data[-3:])
    return len(decoder.getstate()[0])


def _split_bytes(edge: bytes) -> int:
    """How many bytes at a cut belong to a character that it would split."""
    return len(edge) - len(edge.lstrip(_CONTINUATION))


def preview(reader: Reader, sink: Sink, member: Member, cursors: list[Cursor], interval_ms: int) -> None:
    """Sends the sink one poll's share of each stream, moving `cursors` as it goes."""
    assert member.owner is not None
    for index, stream in enumerate(STREAMS):
        offset, was_rewritten = cursors[index]
        try:
            data, size, rewritten = reader.read(
                member.directory, stream, offset, interval_ms * LIVE_BYTES_PER_MS
            )
        except OSError:
            continue
        if offset and (size < offset or rewritten != was_rewritten):
            cursors[index] = Cursor(0, rewritten)  # the offset was into text that is gone
        elif data:
            cursors[index] = Cursor(offset + len(data), rewritten)
            try:
                sink(Chunk(member.owner, member.id, stream, data))
            except Exception:
                log.exception("the sink failed on output of %s", member.id)
