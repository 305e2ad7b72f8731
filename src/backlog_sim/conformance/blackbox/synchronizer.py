"""Keeps the real system in step with the scenario's clock: waits until all that is due has happened."""

import math

from backlog_sim.conformance.blackbox.channel import CallChannel, SentCall
from backlog_sim.conformance.blackbox.faults import Refusals
from backlog_sim.conformance.blackbox.processes import ScriptedProcess, ScriptedProcesses
from backlog_sim.conformance.blackbox.recorder import Recorder
from backlog_sim.conformance.blackbox.scratch import ScratchView
from backlog_sim.conformance.blackbox.stalls import Stalls
from backlog_sim.conformance.blackbox.timing import PATIENCE_MS, PATIENT_CALLS, Timing
from backlog_sim.conformance.history.search import shortest_window_ms
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.engine.failure import Failure
from backlog_sim.harness.stepped import PATIENCE_S, SteppedLauncher, eventually
from backlog_sim.scenario.types import Scenario
from backlog_sim.spec.describe import describe_request
from backlog_sim.spec.events import WINDOWED, Request

_SEARCH_EVERY_MS = 50
_STRAY_KILL_MS = 50
_KILLING = ("halt", "release", "drop", "stop", "close", "poison")
_NEED_NO_OUTPUT = ("halt", "standing", "status", "enrol", "stopping", "leave")
"""Calls that have no cause to wait for the sink. A harvest may, to keep the chunks in order."""
_LATE_WRITER_MS = 1000
"""How long what a command left behind may put off its ending (S6)."""
_GRACE_OVERRUN = 1.5
"""How many times its length a grace may take, as each of its polls wakes late on a busy machine."""


class Synchronizer:
    def __init__(
        self, adapter: AdapterProcess, scenario: Scenario, launcher: SteppedLauncher, timing: Timing
    ) -> None:
        self.scenario, self.timing = scenario, timing
        self.scratch = ScratchView(adapter)
        self.refusals = Refusals(scenario, self.scratch.root)
        self.profile = adapter.hello.profile
        self.recorder = Recorder(adapter.hello)
        self.channel = CallChannel(adapter, self.recorder)
        self.stalls = Stalls(scenario, self.channel)
        self.channel.on_chunk = lambda process, chunk: self.stalls.on_chunk(process, chunk, self.now_ms)
        self.channel.is_held_up = self.stalls.are_holding
        self.processes = ScriptedProcesses(scenario, launcher, self.recorder, timing.notice_ms / 1000)
        self.now_ms: float = 0
        self.calls: list[SentCall] = []
        self.start_times_ms: list[float] = []
        self.order_uncertain = False
        """Whether real time may have put things in an order that the scenario does not have."""
        self.late: Failure | None = None
        """A call that went on waiting when it had nothing to wait for."""
        self.outran: Failure | None = None
        """A window that closed before its command could end in it, so that the case showed nothing."""
        self.blocked = False
        """Whether a stall was cut short, as the table did not go on meanwhile."""
        self.exposed: Failure | None = None
        """A scratch directory that is not private."""
        self.reads_watched = any((step.verb, step.arg) == ("calls", "read") for step in scenario.steps)
        self.stray: Failure | None = None
        """A death that came when nothing was due."""
        self._pinged_at = 0
        self._killers_awaited = 0

    def open_calls(self) -> list[SentCall]:
        """The calls that are open by the scenario's clock, even if their real window has closed."""
        return [f for f in self.calls if not f.returned or (f.backgrounded and not f.closed)]

    def await_quiescence(self) -> None:
        """Afterwards each call has returned or is waiting inside its window, and each death is recorded."""
        waited_ms = 0
        while True:
            self._accept()
            while self.channel.listen(0):
                pass
            absent = [f for f in self.calls if f.process and f.process.stepped is None and not f.process.gone]
            absent = [call for call in absent if not self.stalls.holds(call)]
            if self.processes.deaths:
                self._record_deaths()
            elif absent := [call for call in absent if self._is_awaited(call, waited_ms)]:
                waited_ms += 1 * (not self.channel.listen(1))
                if waited_ms > PATIENCE_S * 1000:
                    raise TimeoutError(f"the process of `{absent[0].request.what}` did not start")
                self._end_stalls_that_block(absent[0], waited_ms)
            elif self._pinged_at != self.channel.returns:
                self._pinged_at = self.channel.returns
                self._await_kills()
                self.processes.ping_all()
            elif busy := [call for call in self.channel.in_flight.values() if not self.is_parked(call)]:
                waited_ms += 20 * (not self.channel.listen(20))
                self._end_stalls_that_block(busy[0], waited_ms)
                self._check_grace(busy[0])
            else:
                return

    def is_parked(self, call: SentCall) -> bool:
        """Whether the call is blocked until time passes or another call acts."""
        if self.stalls.holds(call):
            return True
        if call.closed:
            return False
        if call.request.verb in WINDOWED:
            return call.process is not None and call.process.living
        return bool(call.request.polls) and any(p.on_term == "ignore" for p in self.processes.living())

    def close_windows(self) -> bool:
        due = [call for call in self.open_calls() if not call.closed and call.closes_at <= self.now_ms]
        for call in due:
            call.closed = True
        return bool(due)

    def next_instant(self) -> float:
        windows = [call.closes_at for call in self.open_calls() if call.closes_at > self.now_ms]
        wakings = [process.wakes_at for process in self.processes.living()]
        return min([math.inf, *windows, *wakings, *[stall.until_ms for stall in self.stalls.current]])

    def advance_to(self, now_ms: float) -> None:
        self.now_ms = now_ms
        if self.scenario.sink:
            self.catch_up_real_time()
        for call in list(self.channel.in_flight.values()):
            polled = call.process is not None and now_ms - call.opened_at >= self.scenario.window.interval_ms
            while polled and self._may_stall_in_sink(call):
                self.channel.listen(20)

    def await_spawn(self, call: SentCall) -> None:
        """If the call is to be stalled in its spawn, waits until it is there."""
        program = next((stall.program for stall in self.stalls.current if stall.call is call), None)
        while program is not None and not call.returned and not program.is_opened():
            self.channel.listen(1)
        if program is not None and not call.returned:
            if eventually(program.is_executed, PATIENCE_MS / 1000):
                self.recorder.add("spawning", command=call.number)
            else:
                self._cut_stalls_short()

    def catch_up_real_time(self) -> None:
        """Waits until the oldest open window is as far along in real time as by the scenario's clock."""
        running = [call for call in self.open_calls() if not self.stalls.holds(call)]
        for call in [f for f in running if f.closes_at > f.opened_at][:1]:
            share = (self.now_ms - call.opened_at) / (call.closes_at - call.opened_at)
            until_ms = call.sent_ms + share * call.length_ms
            while (
                not (call.returned or self.stalls.holds(call)) and (left := until_ms - self.recorder.ms) > 0
            ):
                self.channel.listen(left)

    def let_notice(self, waiter: SentCall | None = None, extra_ms: float = 0) -> None:
        """Gives the implementation time to see what has just happened, or until the waiter returns."""
        probes = PATIENT_CALLS if self.timing.patient else 1
        for _ in range(probes):
            until_ms = self.recorder.ms + (self.timing.notice_ms + extra_ms) / probes
            while (left := until_ms - self.recorder.ms) > 0 and not (waiter and waiter.returned):
                self.channel.listen(left)
            if waiter and waiter.returned:
                return
            self._probe()

    def count_alive(self, program: str) -> int:
        self.processes.ping_all()
        return sum([process.program == program for process in self.processes.living()])

    def await_stray_kills(self) -> None:
        """Waits for a wrong kill that may be on its way, unless that would use up an open window."""
        if self.open_calls():
            return
        living = self.processes.living()
        self.let_notice(extra_ms=_STRAY_KILL_MS)
        self.processes.ping_all()
        # It may as well be a kill that was owed earlier, which this wait must not hide from a later step.
        if dead := [process.name for process in living if not process.living]:
            self.stray = self.stray or Failure("invariant", f"{dead[0]} died just after an `alive` step")

    def _probe(self) -> None:
        """One call that changes nothing, to see that the implementation is getting its turns."""
        self.channel.send(call := SentCall(Request("standing", next(iter(self.scenario.backlogs))), None))
        waited_ms = 0
        while not call.returned:
            waited_ms += 20 * (not self.channel.listen(20))
            self._end_stalls_that_block(call, waited_ms)

    def _may_stall_in_sink(self, call: SentCall) -> bool:
        """Whether the call is yet to hand the sink a chunk at which a stall may be due."""
        due = any(fault.at == "sink" for fault in self.stalls.unfired) and not self.stalls.current
        fed = any(process is call.process for process, _ in self.channel.chunks)
        return due and not fed and not call.returned and bool(call.process and call.process.written)

    def _end_stalls_that_block(self, call: SentCall, waited_ms: float) -> None:
        """A table with one thread, or one that is locked, answers nothing until the stall is over."""
        if (
            not self.stalls.current
            or call.returned
            or waited_ms < max(PATIENCE_MS, 2 * self.timing.notice_ms)
        ):
            return
        if call.request.verb in _NEED_NO_OUTPUT and all(s.program is None for s in self.stalls.current):
            shown = describe_request(call.request, call.request.what)
            message = f"`{shown}` was not answered in {waited_ms:,.0f} ms, while another call was in the sink"
            self.late = self.late or Failure("invariant", message, "L5", call.place)
        self._cut_stalls_short()

    def _cut_stalls_short(self) -> None:
        self.blocked = self.order_uncertain = True
        self.stalls.end(math.inf)

    def _check_grace(self, call: SentCall) -> None:
        overdue = self.recorder.ms - call.sent_ms > _GRACE_OVERRUN * call.length_ms > 0
        if overdue and call.request.verb not in WINDOWED and self.late is None and not self.stalls.current:
            self.let_notice(call)
            if not call.returned:
                message = (
                    f"`{describe_request(call.request, call.request.what)}` was still waiting after "
                    f"{self.recorder.ms - call.sent_ms:,.0f} ms, with a grace of {call.length_ms:,} ms"
                )
                self.late = Failure("invariant", message, "H8", call.place)

    def _await_kills(self) -> None:
        """Waits for kills, which a core implementation may send just after its call has returned."""
        killers = sum([call.returned and call.request.verb in _KILLING for call in self.calls])
        if self.profile == "core" and killers > self._killers_awaited and self.processes.living():
            self.let_notice()
        self._killers_awaited = killers

    def _accept(self) -> None:
        for process in self.processes.accept():
            starts = [self.recorder.ms - f.sent_ms for f in self.calls if f.process is process]
            self.start_times_ms += starts[:1]
            self._find_directory(process)
            self._pinged_at = -1

    def _find_directory(self, process: ScriptedProcess) -> None:
        """Behind a pipe, it is the only one that no other command is known to have."""
        scratch = self.scratch
        if process.piped:
            others = [f.process for f in self.calls if f.process not in (None, process)]
            alone = not any(p and not p.directory and not p.gone for p in others)
            found = alone and eventually(scratch.with_files, self.timing.notice_ms / 1000)
            if found and len(candidates := scratch.with_files()) == 1:
                (process.directory,) = candidates
        self.reads_watched = self.reads_watched and scratch.watch_reads(process.directory)
        self.refusals.delete_output(process.program, process.directory)
        if not process.directory:
            return
        scratch.used.add(process.directory)
        if self.profile == "strict" and not scratch.is_private(process.directory):
            message = f"other users can enter the scratch directory of {process.name}"
            self.exposed = self.exposed or Failure("invariant", message, "S3")

    def _is_awaited(self, call: SentCall, waited_ms: int) -> bool:
        """Whether the call's process may still connect. One that is killed as it starts never does."""
        process = call.process
        assert process is not None
        if call.returned and not call.backgrounded:
            process.gone = True
        elif (
            call.returned
            and waited_ms % _SEARCH_EVERY_MS == _SEARCH_EVERY_MS - 1
            and not self.processes.is_coming(process)
        ):
            process.gone = self.order_uncertain = True
        return not process.gone

    def _record_deaths(self) -> None:
        deaths, self.processes.deaths = self.processes.deaths, []
        waiters = [f for f in self.channel.in_flight.values() if f.process in deaths and f.request.polls]
        for call in self.open_calls():
            if call.process in deaths and call.returned and self.now_ms < call.closes_at:
                message = f"the window of `{call.request.what}` closed before the command could end in it"
                self.outran = self.outran or Failure("expect", message, place=call.place)
        for waiter in waiters:
            if not self.stalls.holds(waiter):
                self._await_verdict(waiter)
        latest = {call.process: call for call in self.calls}
        if any(not latest[process].returned or latest[process].backgrounded for process in deaths):
            self.let_notice(extra_ms=max(map(self._late_writer_ms, deaths)))
        for process in deaths:
            self.recorder.add("ended", command=process.command, noticed=self.timing.patient)
        for call in self.open_calls():
            if self.now_ms < call.closes_at or self.scenario.search.ties == "processes_first":
                open_ms = shortest_window_ms(call.request, self.profile)
                self.order_uncertain |= call.returned or self.recorder.ms - call.sent_ms >= open_ms
        self._pinged_at = -1

    def _late_writer_ms(self, command: ScriptedProcess | None) -> int:
        left_behind = any(process.root is command for process in self.processes.living())
        return _LATE_WRITER_MS * (left_behind and self.timing.patient)

    def _await_verdict(self, waiter: SentCall) -> None:
        """A strict wait ends with the command (W4), and any other within one interval (H4)."""
        interval_ms = waiter.request.interval_ms
        window_ms = shortest_window_ms(waiter.request, self.profile)
        bounds = [("W4", 0)] * (self.profile == "strict") + [("H4", interval_ms)]
        died_ms, broken = self.recorder.ms, None
        for rule, extra_ms in bounds:
            extra_ms += self._late_writer_ms(waiter.process)
            self.let_notice(waiter, extra_ms + self.timing.room_ms / 3 * (not self.timing.patient))
            if not waiter.returned:
                broken = rule, self.recorder.ms - died_ms
            if self.recorder.ms - waiter.sent_ms + interval_ms > window_ms:
                break
        # Once its only interval is over, the call returns whether or not the ending woke it.
        if (
            "W4" in self.scenario.rules
            and waiter.request.polls == 1
            and waiter.returned_ms >= waiter.sent_ms + interval_ms
        ):
            message = (
                f"`{waiter.request.what}` ended too near the end of the interval to tell what woke its call"
            )
            self.outran = self.outran or Failure("expect", message, place=waiter.place)
        if broken and self.late is None:
            rule, ms = broken
            shown = describe_request(waiter.request, waiter.request.what)
            message = (
                f"`{shown}` was still waiting {ms:,.0f} ms after its command had died, with an interval of "
                f"{interval_ms:,} ms, while other calls were answered"
            )
            self.late = Failure("invariant", message, rule, waiter.place)
