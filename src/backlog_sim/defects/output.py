"""Defects of scratch files, of the output in a result and of live output."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from backlog import output
from backlog.calls import LEFT, Calls
from backlog.names import MemberId
from backlog.seams import Exit, Piece, Process, Reader, Sink
from backlog.table import Cursor, Cursors, Member, Members, Table, Taken
from backlog.values import STREAMS, Chunk, Command, Ended, PollBudget, Settled, Stream
from backlog_sim.defects.defect import defect

Start = tuple[int, int]


@defect("output-read-before-exit", "S1", "The output is read before the look, so the last words can be lost.")
class OutputReadBeforeExit(Calls):
    def poll(
        self, member: Member, window: PollBudget, cursors: list[Cursor], taken: Taken, last: bool
    ) -> Settled | None:
        early = self.read(member)
        verdict = super().poll(member, window, cursors, taken, last)
        if verdict is None or verdict is LEFT:
            return verdict
        return replace(verdict, stdout=early[0].text, stderr=early[1].text)


@defect("scratch-by-pid-and-id", "S2", "A directory is named by pid and id alone, so two tables collide.")
class ScratchByPidAndId(Calls):
    def scratch_name(self, id: MemberId) -> str:
        return f"{self.identity.pid}-{self.identity.nonce}-{id:d}"


@defect("scratch-trusts-the-pid", "S3", "Two processes with equal pids name their directories alike.")
class ScratchTrustsThePid(Calls):
    def scratch_name(self, id: MemberId) -> str:
        return f"{self.identity.pid}-{self.identity.table}-{id:d}"


@defect("bad-bytes-dropped", "S4", "Bytes that are not UTF-8 are dropped, and not replaced.")
class BadBytesDropped(Calls):
    def read(self, member: Member, start: Start = (0, 0)) -> list[output.Text]:
        return [got._replace(text=got.text.replace("\ufffd", "")) for got in super().read(member, start)]


@defect("cut-loses-the-tail", "S5", "A long result keeps its head alone, with no marker.")
class CutLosesTheTail(Calls):
    def read(self, member: Member, start: Start = (0, 0)) -> list[output.Text]:
        half = self.result_limit // 4
        return [got._replace(text=got.text[:half]) if got.cut else got for got in super().read(member, start)]


@defect("no-disk-limit", "S5", "A command may write any amount.")
class NoDiskLimit(Calls):
    def spawn(self, command: Command, directory: str) -> Process:
        return Calls.spawn(replace(self, disk_limit=1 << 62), command, directory)


@defect("unreadable-is-empty", "S6", "Output that cannot be read is reported as no output.")
class UnreadableIsEmpty(Calls):
    def read(self, member: Member, start: Start = (0, 0)) -> list[output.Text]:
        return [output.Text("") if got.lost == "unreadable" else got for got in super().read(member, start)]


@defect("rewrite-unreported", "S6", "A result does not say that the command truncated its file.")
class RewriteUnreported(Calls):
    def read(self, member: Member, start: Start = (0, 0)) -> list[output.Text]:
        return [
            got._replace(lost=None) if got.lost == "rewritten" else got for got in super().read(member, start)
        ]


@defect("late-writer-unreported", "S6", "A result does not say that something can still add to its output.")
class LateWriterUnreported(Calls):
    def look(self, member: Member) -> Exit | None:
        exit = super().look(member)
        return exit and Exit(*exit)


@defect("full-disk-unreported", "S6", "A command that exits after a write was refused is a clean success.")
class FullDiskUnreported(Calls):
    def look(self, member: Member) -> Exit | None:
        exit = super().look(member)
        if exit is None or not isinstance(exit.ending, Ended):
            return exit
        return Exit(exit.ending, exit.survivors, still_writing=exit.still_writing)


@defect("reads-without-a-sink", "L1", "Each poll reads the output, although nothing takes it.")
class ReadsWithoutASink(Calls):
    def preview(self, member: Member, cursors: list[Cursor], window: PollBudget) -> None:
        if self.sink is None:
            self.read(member)
        super().preview(member, cursors, window)


@defect("stream-starved", "L2", "While stdout has more to send, stderr is not read.")
class StreamStarved(Calls):
    def preview(self, member: Member, cursors: list[Cursor], window: PollBudget) -> None:
        Calls.preview(replace(self, reader=_OutFirst(self.reader)), member, cursors, window)


class _OutFirst:
    """A reader for one poll, which has nothing for stderr if stdout used up its share."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._spent = False

    def read(self, directory: str, stream: Stream, offset: int, limit: int) -> Piece:
        piece = self._reader.read(directory, stream, offset, 0 if self._spent else limit)
        self._spent = len(piece.data) == limit
        return piece


@defect("unbounded-preview", "L2", "A poll sends the sink all that there is.")
class UnboundedPreview(Calls):
    def preview(self, member: Member, cursors: list[Cursor], window: PollBudget) -> None:
        super().preview(member, cursors, replace(window, interval_ms=1 << 15))


@defect("offset-moves-on-failed-read", "L3", "A read that fails moves the offset by the poll's share.")
class OffsetMovesOnFailedRead(Calls):
    def preview(self, member: Member, cursors: list[Cursor], window: PollBudget) -> None:
        Calls.preview(replace(self, reader=_Skipping(self.reader, cursors)), member, cursors, window)


class _Skipping(NamedTuple):
    reader: Reader
    cursors: list[Cursor]

    def read(self, directory: str, stream: Stream, offset: int, limit: int) -> Piece:
        try:
            return self.reader.read(directory, stream, offset, limit)
        except OSError:
            self.cursors[STREAMS.index(stream)] = Cursor(offset + limit)
            raise


@defect("offsets-lost-at-hand-over", "L4", "The first harvest sends the sink a stream from its start again.")
class OffsetsLostAtHandOver(Table):
    def hand_over(self, id: MemberId, cursors: Cursors | None) -> bool:
        return super().hand_over(id, cursors and (Cursor(), Cursor()))


@defect("sink-under-lock", "L5", "The sink is called with the table held.")
class SinkUnderLock(Calls):
    def preview(self, member: Member, cursors: list[Cursor], window: PollBudget) -> None:
        sink = self.sink and partial(self._holding, self.sink)
        Calls.preview(replace(self, sink=sink), member, cursors, window)

    def _holding(self, sink: Sink, chunk: Chunk) -> None:
        with self.guard.lock:
            sink(chunk)


@defect("cursors-shared", "L5", "Two harvests at once both send the sink the same bytes.", strict=True)
class CursorsShared(Table):
    def survey(self, owner: str, skip: MemberId | None, lend_cursors: bool) -> Members:
        return super().survey(owner, skip, lend_cursors=False)
