"""Waits, by cause and effect, until all that is due at the scenario's present instant has really happened."""

import math

from backlog_sim.conformance.blackbox.faults import Faults
from backlog_sim.conformance.blackbox.pace import PATIENT_CALLS, Pace
from backlog_sim.conformance.blackbox.recorder import Recorder
from backlog_sim.conformance.blackbox.traffic import Flight, Traffic
from backlog_sim.conformance.blackbox.troupe import Player, Troupe
from backlog_sim.conformance.history.search import shortest_window_ms
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.engine.failure import Failure
from backlog_sim.harness.stepped import PATIENCE_S, Puppets
from backlog_sim.scenario.types import Scenario
from backlog_sim.spec.describe import describe_request
from backlog_sim.spec.events import WINDOWED

_SEARCH_EVERY_MS = 50
_STRAY_KILL_MS = 50
_KILLING = ("halt", "release", "drop", "stop", "close", "poison")


class Stage:
    def __init__(
        self, adapter: AdapterProcess, scenario: Scenario, puppets: Puppets, pace: Pace, faults: Faults
    ) -> None:
        self.scenario, self.pace, self.faults = scenario, pace, faults
        self.profile = adapter.hello.profile
        self.recorder = Recorder(adapter.hello)
        self.traffic = Traffic(adapter, self.recorder)
        self.troupe = Troupe(scenario, puppets, self.recorder, pace.notice_ms / 1000)
        self.now_ms: float = 0
        self.flights: list[Flight] = []
        self.start_times_ms: list[float] = []
        self.loose = False
        """Whether real time may have put things in an order that the scenario does not have."""
        self.late: Failure | None = None
        """A call that went on waiting for a command that had died."""
        self.stray: Failure | None = None
        """A death that came when nothing was due."""
        self._roll_called_at = 0
        self._killers_awaited = 0

    def open_flights(self) -> list[Flight]:
        """By the scenario's clock, by which a window that has really closed may still be open."""
        return [f for f in self.flights if not f.returned or (f.backgrounded and not f.closed)]

    def calm(self) -> None:
        """Afterwards each call has returned or is waiting inside its window, and each death is recorded."""
        waited_ms = 0
        while True:
            self._admit()
            while self.traffic.listen(0):
                pass
            absent = [f for f in self.flights if f.player and f.player.puppet is None and not f.player.gone]
            if self.troupe.deaths:
                self._record_deaths()
            elif absent := [flight for flight in absent if self._is_awaited(flight, waited_ms)]:
                waited_ms += 1 * (not self.traffic.listen(1))
                if waited_ms > PATIENCE_S * 1000:
                    raise TimeoutError(f"the process of `{absent[0].request.what}` did not start")
            elif self._roll_called_at != self.traffic.returns:
                self._roll_called_at = self.traffic.returns
                self._await_kills()
                self.troupe.roll_call()
            elif any(not self.is_parked(flight) for flight in self.traffic.in_flight.values()):
                self.traffic.listen(20)
            else:
                return

    def is_parked(self, flight: Flight) -> bool:
        """Whether only the passing of time, or another call, can end it."""
        if flight.closed:
            return False
        if flight.request.verb in WINDOWED:
            return flight.player is not None and flight.player.living
        return bool(flight.request.polls) and any(p.on_term == "ignore" for p in self.troupe.living())

    def close_windows(self) -> bool:
        due = [
            flight for flight in self.open_flights() if not flight.closed and flight.closes_at <= self.now_ms
        ]
        for flight in due:
            flight.closed = True
        return bool(due)

    def next_instant(self) -> float:
        windows = [flight.closes_at for flight in self.open_flights()]
        return min([math.inf, *windows, *[player.wakes_at for player in self.troupe.living()]])

    def keep_pace(self) -> None:
        """Lets as much of the oldest open window really pass as has by the scenario's clock."""
        for flight in [f for f in self.open_flights() if f.closes_at > f.opened_at][:1]:
            share = (self.now_ms - flight.opened_at) / (flight.closes_at - flight.opened_at)
            while (
                not flight.returned
                and (left := flight.sent_ms + share * flight.length_ms - self.recorder.ms) > 0
            ):
                self.traffic.listen(left)

    def let_notice(self, waiter: Flight | None = None, extra_ms: float = 0) -> None:
        """Gives the implementation time to see what has just happened, or until the waiter returns."""
        calls = PATIENT_CALLS if self.pace.patient else 1
        for _ in range(calls):
            until_ms = self.recorder.ms + (self.pace.notice_ms + extra_ms) / calls
            while (left := until_ms - self.recorder.ms) > 0 and not (waiter and waiter.returned):
                self.traffic.listen(left)
            if waiter and waiter.returned:
                return
            self.traffic.probe(next(iter(self.scenario.backlogs)))

    def count_alive(self, program: str) -> int:
        self.troupe.roll_call()
        return sum([player.program == program for player in self.troupe.living()])

    def await_stray_kills(self) -> None:
        """A wrongful kill may still be on its way. An open window is not spent on it."""
        if self.open_flights():
            return
        living = self.troupe.living()
        self.let_notice(extra_ms=_STRAY_KILL_MS)
        self.troupe.roll_call()
        # It may as well be a kill that was owed earlier, which this wait must not hide from a later step.
        if dead := [player.name for player in living if not player.living]:
            self.stray = self.stray or Failure("invariant", f"{dead[0]} died just after an `alive` step")

    def _await_kills(self) -> None:
        """A core implementation may send them just after the call has returned."""
        killers = sum([flight.returned and flight.request.verb in _KILLING for flight in self.flights])
        if self.profile == "core" and killers > self._killers_awaited and self.troupe.living():
            self.let_notice()
        self._killers_awaited = killers

    def _admit(self) -> None:
        for player in self.troupe.admit():
            starts = [self.recorder.ms - f.sent_ms for f in self.flights if f.player is player]
            self.start_times_ms += starts[:1]
            self.faults.spoil(player.program, player.directory)
            self._roll_called_at = -1

    def _is_awaited(self, flight: Flight, waited_ms: int) -> bool:
        """Whether its process will yet call. One that is killed as it starts never does."""
        player = flight.player
        assert player is not None
        if flight.returned and not flight.backgrounded:
            player.gone = True
        elif (
            flight.returned
            and waited_ms % _SEARCH_EVERY_MS == _SEARCH_EVERY_MS - 1
            and not self.troupe.is_coming(player)
        ):
            player.gone = self.loose = True
        return not player.gone

    def _record_deaths(self) -> None:
        deaths, self.troupe.deaths = self.troupe.deaths, []
        waiters = [f for f in self.traffic.in_flight.values() if f.player in deaths and f.request.polls]
        for waiter in waiters:
            self._await_verdict(waiter)
        if any(self._is_unclaimed(player) for player in deaths):
            self.let_notice()
        for player in deaths:
            self.recorder.add("ended", command=player.command, noticed=self.pace.patient)
        for flight in self.open_flights():
            if self.now_ms < flight.closes_at or self.scenario.search.ties == "processes_first":
                open_ms = shortest_window_ms(flight.request, self.profile)
                self.loose |= flight.returned or self.recorder.ms - flight.sent_ms >= open_ms
        self._roll_called_at = -1

    def _is_unclaimed(self, player: Player) -> bool:
        waited = [flight for flight in self.flights if flight.player is player][-1]
        return not waited.returned or waited.backgrounded

    def _await_verdict(self, waiter: Flight) -> None:
        """A strict wait ends with the command (W4), and any other within one interval (H4)."""
        interval_ms = waiter.request.interval_ms
        bounds = [("W4", 0)] * (self.profile == "strict") + [("H4", interval_ms)]
        died_ms, broken = self.recorder.ms, None
        for rule, extra_ms in bounds:
            self.let_notice(waiter, extra_ms + self.pace.room_ms / 3 * (not self.pace.patient))
            if not waiter.returned:
                broken = rule, self.recorder.ms - died_ms
            if self.recorder.ms - waiter.sent_ms + interval_ms > shortest_window_ms(
                waiter.request, self.profile
            ):
                break
        if broken and self.late is None:
            rule, ms = broken
            call = describe_request(waiter.request, waiter.request.what)
            message = (
                f"`{call}` was still waiting {ms:,.0f} ms after its command had died, with an interval of "
                f"{interval_ms:,} ms, while other calls were answered"
            )
            self.late = Failure("invariant", message, rule, waiter.place)
