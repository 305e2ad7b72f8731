"""Holds calls up at the two points that can be reached from outside: in a spawn, and in the sink."""

from collections import Counter
from dataclasses import dataclass

from backlog_sim.conformance.blackbox.channel import CallChannel, SentCall
from backlog_sim.conformance.blackbox.lease import LeasedProgram
from backlog_sim.conformance.blackbox.processes import ScriptedProcess
from backlog_sim.conformance.protocol.messages import Chunk
from backlog_sim.harness.script import Fault
from backlog_sim.scenario.types import Scenario


@dataclass(eq=False)
class Stall:
    call: SentCall
    until_ms: float
    """By the scenario's clock."""
    program: LeasedProgram | None = None
    """Set for a stall in a spawn."""
    ticket: int | None = None
    """Set for a stall in the sink."""


class Stalls:
    def __init__(self, scenario: Scenario, channel: CallChannel) -> None:
        self._channel = channel
        self._faults = [fault for fault, _ in scenario.faults if fault.stall_ms]
        self._counts: Counter[Fault] = Counter()
        self._fired: set[Fault] = set()
        self.current: list[Stall] = []

    @property
    def unfired(self) -> list[Fault]:
        return [fault for fault in self._faults if fault not in self._fired]

    @property
    def in_sink(self) -> bool:
        return any(fault.at == "sink" for fault in self._faults)

    def holds(self, call: SentCall) -> bool:
        return any(stall.call is call for stall in self.current)

    def are_holding(self) -> bool:
        return any(stall.program is None or stall.program.is_opened() for stall in self.current)

    def before_spawn(self, call: SentCall, program: str, now_ms: float) -> list[str]:
        """The words to put before the command's own."""
        if not (ms := self._due_ms("spawn", call, program)):
            return []
        leased = LeasedProgram(self._channel.adapter.directory)
        self.current.append(Stall(call, now_ms + ms, program=leased))
        call.opened_at += ms
        call.closes_at += ms
        return [leased.path]

    def on_chunk(self, process: ScriptedProcess | None, chunk: Chunk, now_ms: float) -> None:
        """Lets the sink return, at once unless a fault is due."""
        if self.in_sink and chunk.ticket is None:
            self._channel.adapter.fail("the adapter sent a chunk with no `ticket`, after `stall_sink`")
        # A chunk does not say which call read it: the one that waits for its command, or else a harvest.
        free = [call for call in self._channel.in_flight.values() if not self.holds(call)]
        readers = [call for call in free if process is not None and call.process is process]
        readers += [c for c in free if c.request.verb in ("harvest", "exec") and c.request.owner == chunk.run]
        if process and readers and (ms := self._due_ms("sink", readers[0], process.program, chunk.stream)):
            self.current.append(Stall(readers[0], now_ms + ms, ticket=chunk.ticket))
            readers[0].closes_at += ms
        else:
            self._resume(chunk.ticket)

    def end(self, now_ms: float) -> bool:
        """Ends those that are over by then. False if there was none."""
        over = [stall for stall in self.current if stall.until_ms <= now_ms]
        for stall in over:
            self.current.remove(stall)
            if stall.program is None:
                self._resume(stall.ticket)
            else:
                stall.call.sent_ms = self._channel.recorder.ms  # its window cannot have opened before
                stall.program.release()
        return bool(over)

    def close(self) -> None:
        """Gives up the leases, and stalls nothing more."""
        self._faults = []
        for stall in self.current:
            if stall.program is not None:
                stall.program.release()

    def _resume(self, ticket: int | None) -> None:
        if ticket is not None:
            self._channel.resume(ticket)

    def _due_ms(self, seam: str, call: SentCall, program: str, stream: str | None = None) -> int:
        ms = 0
        for fault in self._faults:
            matches = fault.program in (None, program) and fault.actor in (None, call.actor)
            if fault.at == seam and matches and fault.stream in (None, stream):
                self._counts[fault] += 1
                if fault.nth in (None, self._counts[fault]):
                    self._fired.add(fault)
                    ms += fault.stall_ms
        return ms
