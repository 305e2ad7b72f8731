"""Sends calls to the adapter, and matches the lines that come back to them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from backlog_sim.conformance.blackbox.processes import ScriptedProcess
from backlog_sim.conformance.blackbox.recorder import Recorder
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.conformance.protocol.calls import call_fields
from backlog_sim.conformance.protocol.messages import Chunk, ChunkLine, Reply
from backlog_sim.conformance.protocol.wire import encode
from backlog_sim.scenario.types import Place
from backlog_sim.spec.answers import id_of
from backlog_sim.spec.describe import describe_request
from backlog_sim.spec.events import Request

_MOST_CHUNKS = 100_000
_MOST_CHUNK_BYTES = 256 << 20


@dataclass(eq=False)
class SentCall:
    request: Request
    """The request as it was sent, with its window or grace in real time."""
    place: Place | None
    opened_at: float = 0
    """When its window or grace begins, in ms by the scenario's clock."""
    closes_at: float = 0
    """When its window or grace ends, in ms by the scenario's clock."""
    process: ScriptedProcess | None = None
    """The command that it starts or waits for."""
    number: int = 0
    """Its id in the history. A call without one is not recorded."""
    sent_ms: float = 0
    """In real time, by the recorder's clock, as is `returned_ms`."""
    returned_ms: float = 0
    waited_ms: float = 0
    """How long the harness has listened in vain for its reply."""
    closed: bool = False
    """Whether the scenario's clock has reached `closes_at`."""
    returned: bool = False
    result: Any = None
    actor: str = ""

    @property
    def length_ms(self) -> int:
        return (self.request.polls or 0) * self.request.interval_ms

    @property
    def backgrounded(self) -> bool:
        return isinstance(self.result, dict) and self.result.get("outcome") == "backgrounded"


class CallChannel:
    def __init__(self, adapter: AdapterProcess, recorder: Recorder) -> None:
        self.adapter, self.recorder = adapter, recorder
        self.numbers = itertools.count(1)
        self.in_flight: dict[int, SentCall] = {}
        self.commands: dict[tuple[str, int], SentCall] = {}
        """The call that started each command whose id is known, by table and id."""
        self.chunks: list[tuple[ScriptedProcess, Chunk]] = []
        self.on_chunk: Callable[[ScriptedProcess | None, Chunk], object] = lambda *_: None
        self.is_held_up: Callable[[], bool] = lambda: False
        """Whether it is the harness that keeps calls from returning."""
        self.returns = 0
        self._resumes: set[int] = set()
        self._chunk_lines = self._chunk_bytes = 0
        self.ambiguous_chunk = False
        """Whether a chunk came that could have been of several commands."""

    def send(self, call: SentCall, argv: Sequence[str] = ()) -> None:
        fields = call_fields(call.request, argv)
        if call.number:
            self.recorder.add("call", call.place, id=call.number, op=call.request.verb, **fields)
        call.sent_ms = self.recorder.ms
        self.in_flight[self.adapter.send(call.request.verb, **fields)] = call

    def resume(self, ticket: int) -> None:
        self._resumes.add(self.adapter.send("resume_sink", ticket=ticket))

    def drain(self) -> None:
        waited_ms = 0
        while self.in_flight or self._resumes:
            waited_ms += 20 * (not self.in_flight)
            if waited_ms > self.adapter.limits.reply_s * 1000:
                self.adapter.fail("the adapter hangs: it has not answered `resume_sink`")
            self.listen(20)

    def listen(self, ms: float) -> bool:
        """Takes one line, if one comes in that time."""
        began_ms = self.recorder.ms
        message = self.adapter.receive(ms / 1000)
        if message is None:
            self._count_silence(ms)
        elif isinstance(message, ChunkLine):
            self._count_silence(min(ms, self.recorder.ms - began_ms))  # a chunk is no answer
            self._count_chunk(message.chunk)
            self.on_chunk(self._chunk(message.chunk), message.chunk)
        elif isinstance(message, Reply) and message.id in self._resumes:
            self._resumes.remove(message.id)
            self.adapter.result("resume_sink", message)
        elif isinstance(message, Reply) and message.id in self.in_flight:
            self._reply(self.in_flight.pop(message.id), message)
        else:
            self.adapter.fail("the adapter sent a line that answers no call in flight")
        return message is not None

    def _count_silence(self, ms: float) -> None:
        """Fails an adapter that hangs. Only time spent listening counts, so a busy machine gets longer."""
        for call in () if self.is_held_up() else self.in_flight.values():
            call.waited_ms += ms
            if call.waited_ms > 2 * call.length_ms + self.adapter.limits.reply_s * 1000:
                shown = describe_request(call.request, call.request.what)
                self.adapter.fail(
                    f"the adapter hangs: it has not answered `{shown}` in {call.waited_ms / 1000:.0f} s",
                    "Does it serve calls concurrently, and flush stdout after each line?",
                )

    def _count_chunk(self, chunk: Chunk) -> None:
        self._chunk_lines += 1
        self._chunk_bytes += len(chunk.data)
        if self._chunk_lines > _MOST_CHUNKS or self._chunk_bytes > _MOST_CHUNK_BYTES:
            sent = f"{self._chunk_lines:,} chunks of {self._chunk_bytes:,} bytes"
            self.adapter.fail(f"the adapter floods stdout: {sent} in one execution")

    def _reply(self, call: SentCall, reply: Reply) -> None:
        call.result, call.returned = self.adapter.result(call.request.verb, reply), True
        call.returned_ms = self.recorder.ms
        if call.number:
            self.returns += 1
            self.recorder.add("return", call.place, id=call.number, result=reply.result, error=reply.error)
        if call.backgrounded and call.request.verb != "wait":
            self.commands[call.request.table, id_of(call.result["handle"])] = call

    def _chunk(self, chunk: Chunk) -> ScriptedProcess | None:
        key = chunk.table, id_of(chunk.handle)
        if key not in self.commands:
            known = self.commands.values()
            starting = [
                call
                for call in self.in_flight.values()
                if call.request.verb in ("run", "exec")
                and call.request.table == chunk.table
                and call not in known
            ]
            if len(starting) > 1:
                starting = [call for call in starting if call.request.owner == chunk.run]
            if len(starting) != 1:
                self.ambiguous_chunk = True
                return None
            self.commands[key] = starting[0]
        call = self.commands[key]
        self.recorder.add(
            "chunk", command=call.number, run=chunk.run, stream=chunk.stream, data=encode(chunk.data)
        )
        if call.process is not None:
            self.chunks.append((call.process, chunk))
        return call.process
