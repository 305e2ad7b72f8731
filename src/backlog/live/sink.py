"""A sink that keeps each run's newest output and fans it out to viewers (L6). It never waits for one."""

import codecs
import threading
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self
from weakref import WeakSet

from backlog.live.frames import Frame, Result, Text
from backlog.names import MemberId
from backlog.values import Chunk, Finished, Settled, Stream, Verdict

RING_BYTES = 64 << 10
ALL_RINGS_BYTES = 32 << 20
"""Past this, the runs that have been quiet for longest lose their rings."""
VIEWER_BYTES = 8 << 20
"""A viewer that falls this far behind is dropped."""
FRAME_OVERHEAD_BYTES = 200
STREAMS_KEPT = 8192
RESULTS_KEPT = 20

_Decoder = codecs.getincrementaldecoder("utf-8")


@dataclass
class _Ring:
    frames: deque[tuple[Text, int]] = field(default_factory=deque)
    size_bytes: int = 0

    def add(self, frame: Text, size_bytes: int) -> None:
        self.frames.append((frame, size_bytes))
        self.size_bytes += size_bytes
        while self.size_bytes > RING_BYTES and len(self.frames) > 1:
            self.size_bytes -= self.frames.popleft()[1]

    @property
    def cost_bytes(self) -> int:
        return self.size_bytes + FRAME_OVERHEAD_BYTES * len(self.frames)


@dataclass
class _Position:
    """How far a stream has come. It outlasts a clearing of the ring, which may fall inside a character."""

    decoder: codecs.IncrementalDecoder = field(default_factory=lambda: _Decoder("replace"))
    line: int = 0


class Viewer:
    """One reader's queue of frames, from `LiveSink.watch`."""

    def __init__(self, lock: threading.Lock, frames: list[Frame]) -> None:
        self.dropped = False
        """It fell too far behind, or was closed, and gets nothing more. Watch again to catch up."""
        self._lock = lock
        self._frames = frames
        self._behind_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def take(self) -> list[Frame]:
        """The frames since the last call. It does not wait for any."""
        with self._lock:
            frames, self._frames, self._behind_bytes = self._frames, [], 0
        return frames

    def close(self) -> None:
        self.dropped = True
        self._frames = []

    def _offer(self, frame: Frame, size_bytes: int) -> None:
        if self._behind_bytes > VIEWER_BYTES:
            self.close()
        if not self.dropped:
            self._frames.append(frame)
            self._behind_bytes += size_bytes + FRAME_OVERHEAD_BYTES


class LiveSink:
    """Give it to one table as its `sink`, and its `result` to each exec tool as `on_result`. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rings: OrderedDict[str, _Ring] = OrderedDict()
        self._rings_bytes = 0
        self._positions: OrderedDict[tuple[MemberId, Stream], _Position] = OrderedDict()
        self._results: deque[Result] = deque(maxlen=RESULTS_KEPT)
        self._viewers: WeakSet[Viewer] = WeakSet()

    def __call__(self, chunk: Chunk, /) -> None:
        with self._lock:
            position = self._position(chunk)
            text = position.decoder.decode(chunk.data)
            if text:
                frame = Text(chunk.run, chunk.member, chunk.stream, text, position.line)
                position.line += text.count("\n")
                self._keep(frame, len(chunk.data))
                self._send(frame, len(chunk.data))

    def result(
        self, run: str, what: str = "", verdict: Verdict | None = None, background: Sequence[Finished] = ()
    ) -> None:
        """Says that the run has had a tool result. That clears its ring, and viewers get its endings."""
        frames = [_result(run, None, what, verdict)] if isinstance(verdict, Settled) else []
        frames += [_result(run, row.id, row.what, row) for row in background]
        with self._lock:
            self._take_ring(run)
            self._results.extend(frames)
            for frame in frames:
                self._send(frame, len(frame.stdout) + len(frame.stderr))

    def watch(self) -> Viewer:
        """A viewer that gets the latest results, then the rings, then live frames, with no gap or repeat."""
        with self._lock:
            kept = [frame for ring in self._rings.values() for frame, _ in ring.frames]
            viewer = Viewer(self._lock, [*self._results, *kept])
            self._viewers.add(viewer)
        return viewer

    def _position(self, chunk: Chunk) -> _Position:
        key = chunk.member, chunk.stream
        position = self._positions[key] = self._positions.pop(key, _Position())
        if len(self._positions) > STREAMS_KEPT:  # a sink is never told that a command is over
            self._positions.popitem(last=False)
        return position

    def _keep(self, frame: Text, size_bytes: int) -> None:
        ring = self._rings[frame.run] = self._take_ring(frame.run)
        ring.add(frame, size_bytes)
        self._rings_bytes += ring.cost_bytes
        while self._rings_bytes > ALL_RINGS_BYTES and len(self._rings) > 1:
            self._take_ring(next(iter(self._rings)))

    def _take_ring(self, run: str) -> _Ring:
        ring = self._rings.pop(run, _Ring())
        self._rings_bytes -= ring.cost_bytes
        return ring

    def _send(self, frame: Frame, size_bytes: int) -> None:
        for viewer in self._viewers:
            viewer._offer(frame, size_bytes)


def _result(run: str, member: MemberId | None, what: str, got: Settled | Finished) -> Result:
    out, err = got.stdout, got.stderr
    lines = out[:-RING_BYTES].count("\n"), err[:-RING_BYTES].count("\n")
    return Result(run, member, what, got.exit, got.lost, out[-RING_BYTES:], err[-RING_BYTES:], lines)
