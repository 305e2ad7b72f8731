"""Keeps the real system in step with the scenario's clock: waits until all that is due has happened."""

import math

from backlog_sim.conformance.blackbox.channel import CallChannel, SentCall
from backlog_sim.conformance.blackbox.faults import Faults
from backlog_sim.conformance.blackbox.processes import ScriptedProcesses
from backlog_sim.conformance.blackbox.recorder import Recorder
from backlog_sim.conformance.blackbox.timing import PATIENT_CALLS, Timing
from backlog_sim.conformance.history.search import shortest_window_ms
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.engine.failure import Failure
from backlog_sim.harness.stepped import PATIENCE_S, SteppedLauncher
from backlog_sim.scenario.types import Scenario
from backlog_sim.spec.describe import describe_request
from backlog_sim.spec.events import WINDOWED

_SEARCH_EVERY_MS = 50
_STRAY_KILL_MS = 50
_KILLING = ("halt", "release", "drop", "stop", "close", "poison")


class Synchronizer:
    def __init__(
        self, adapter: AdapterProcess, scenario: Scenario, launcher: SteppedLauncher, timing: Timing
    ) -> None:
        self.scenario, self.timing, self.faults = scenario, timing, Faults(scenario, adapter)
        self.profile = adapter.hello.profile
        self.recorder = Recorder(adapter.hello)
        self.channel = CallChannel(adapter, self.recorder)
        self.processes = ScriptedProcesses(scenario, launcher, self.recorder, timing.notice_ms / 1000)
        self.now_ms: float = 0
        self.calls: list[SentCall] = []
        self.start_times_ms: list[float] = []
        self.order_uncertain = False
        """Whether real time may have put things in an order that the scenario does not have."""
        self.late: Failure | None = None
        """A call that went on waiting for a command that had died."""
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
            if self.processes.deaths:
                self._record_deaths()
            elif absent := [call for call in absent if self._is_awaited(call, waited_ms)]:
                waited_ms += 1 * (not self.channel.listen(1))
                if waited_ms > PATIENCE_S * 1000:
                    raise TimeoutError(f"the process of `{absent[0].request.what}` did not start")
            elif self._pinged_at != self.channel.returns:
                self._pinged_at = self.channel.returns
                self._await_kills()
                self.processes.ping_all()
            elif any(not self.is_parked(call) for call in self.channel.in_flight.values()):
                self.channel.listen(20)
            else:
                return

    def is_parked(self, call: SentCall) -> bool:
        """Whether the call is blocked until time passes or another call acts."""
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
        windows = [call.closes_at for call in self.open_calls()]
        return min([math.inf, *windows, *[process.wakes_at for process in self.processes.living()]])

    def catch_up_real_time(self) -> None:
        """Waits until the oldest open window is as far along in real time as by the scenario's clock."""
        for call in [f for f in self.open_calls() if f.closes_at > f.opened_at][:1]:
            share = (self.now_ms - call.opened_at) / (call.closes_at - call.opened_at)
            while (
                not call.returned and (left := call.sent_ms + share * call.length_ms - self.recorder.ms) > 0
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
            self.channel.probe(next(iter(self.scenario.backlogs)))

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
            self.faults.delete_output(process.program, process.directory)
            self._pinged_at = -1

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
        for waiter in waiters:
            self._await_verdict(waiter)
        latest = {call.process: call for call in self.calls}
        if any(not latest[process].returned or latest[process].backgrounded for process in deaths):
            self.let_notice()
        for process in deaths:
            self.recorder.add("ended", command=process.command, noticed=self.timing.patient)
        for call in self.open_calls():
            if self.now_ms < call.closes_at or self.scenario.search.ties == "processes_first":
                open_ms = shortest_window_ms(call.request, self.profile)
                self.order_uncertain |= call.returned or self.recorder.ms - call.sent_ms >= open_ms
        self._pinged_at = -1

    def _await_verdict(self, waiter: SentCall) -> None:
        """A strict wait ends with the command (W4), and any other within one interval (H4)."""
        interval_ms = waiter.request.interval_ms
        window_ms = shortest_window_ms(waiter.request, self.profile)
        bounds = [("W4", 0)] * (self.profile == "strict") + [("H4", interval_ms)]
        died_ms, broken = self.recorder.ms, None
        for rule, extra_ms in bounds:
            self.let_notice(waiter, extra_ms + self.timing.room_ms / 3 * (not self.timing.patient))
            if not waiter.returned:
                broken = rule, self.recorder.ms - died_ms
            if self.recorder.ms - waiter.sent_ms + interval_ms > window_ms:
                break
        if broken and self.late is None:
            rule, ms = broken
            shown = describe_request(waiter.request, waiter.request.what)
            message = (
                f"`{shown}` was still waiting {ms:,.0f} ms after its command had died, with an interval of "
                f"{interval_ms:,} ms, while other calls were answered"
            )
            self.late = Failure("invariant", message, rule, waiter.place)
