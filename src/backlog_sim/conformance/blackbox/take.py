"""One real run of a scenario's steps."""

import math
import os
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from backlog_sim.conformance.blackbox.faults import Faults
from backlog_sim.conformance.blackbox.pace import Pace, floods
from backlog_sim.conformance.blackbox.stage import Stage
from backlog_sim.conformance.blackbox.traffic import Flight
from backlog_sim.conformance.calls import open_fields
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.conformance.protocol.calls import broken_tool_rule
from backlog_sim.engine.failure import Failed, Failure
from backlog_sim.harness.stepped import Puppets
from backlog_sim.harness.tables import TableSpec
from backlog_sim.run.compiled import FINALLY, CompiledStep, cues_of, literal_id
from backlog_sim.run.expectations import check_result, match_outcome
from backlog_sim.scenario.types import Scenario, Step
from backlog_sim.spec.answers import id_of
from backlog_sim.spec.events import WINDOWED, Request

UNSEEN = object()
"""The answer to a question that cannot be asked from outside."""


@dataclass
class _Actor:
    name: str
    cues: deque[CompiledStep]
    wakes_at: float = 0
    flight: Flight | None = None


class Take:
    def __init__(self, adapter: AdapterProcess, scenario: Scenario, puppets: Puppets, pace: Pace) -> None:
        self.adapter, self.scenario, self.pace = adapter, scenario, pace
        self.core = adapter.hello.profile == "core"
        self.window = pace.window(scenario, self.core)
        self.root = None
        if adapter.hello.has("scratch_root"):
            self.root = os.path.realpath(tempfile.mkdtemp(dir=adapter.directory))
        self.faults = Faults(scenario, self.root)
        self.stage = Stage(adapter, scenario, puppets, pace, self.faults)
        self.results: dict[str, Any] = {}
        self.unmet: Failure | None = None
        """The first thing that is not as the file expects. The take goes on, for the model to see it all."""
        self.broken: Failure | None = None
        """A rule that was broken, whatever the timing, in a way that a history does not show."""
        self.unseen: set[str] = set()
        self._ids: dict[tuple[bool, str, str], int] = {}

    @property
    def exact(self) -> bool:
        """Whether it is known to have been one of the scenario's schedules."""
        stage = self.stage
        return self.pace.patient and not (stage.loose or stage.troupe.faltered or stage.traffic.confused)

    def play(self) -> None:
        scenario, stage = self.scenario, self.stage
        self.adapter.ask("reset")
        for name in scenario.backlogs:
            fields = open_fields(
                TableSpec(name, self.window, scenario.sink, scenario.result_limit, scenario.disk_limit)
            )
            self.adapter.ask("open", **fields, **({} if self.root is None else {"scratch_root": self.root}))
            limit = scenario.result_limit if self.adapter.hello.has("limits") else None
            stage.recorder.add("open", table=name, window=fields["window"], result_limit=limit)
        cues = cues_of(scenario)
        last = _Actor(FINALLY, deque(cues.pop(FINALLY)))
        actors = [_Actor(name, deque(some)) for name, some in cues.items()]
        if self._perform(actors) and self._perform([last]) and UNSEEN not in self.results.values():
            self._hold(match_outcome, scenario, self.results)
        for name in scenario.backlogs:
            self._send(Flight(Request("close" if self.adapter.hello.has("close") else "halt", name), None))
            stage.calm()
        for player in stage.troupe.players.values():
            if player.stdin_inode == self.adapter.stdin_inode:
                message = f"{player.name} has the adapter's stdin, and a command's stdin must be empty"
                self.broken = self.broken or Failure("invariant", message, "S1")
        if not self.core and (left := self._directories()):
            message = f"after `close`, a scratch directory is still there: {min(left)}"
            self.broken = self.broken or Failure("invariant", message, "R5")

    def _perform(self, actors: Sequence[_Actor]) -> bool:
        """False if they wait for something that will not happen."""
        stage = self.stage
        while True:
            stage.calm()
            if stage.troupe.act(stage.now_ms) or stage.close_windows():
                continue
            for actor in actors:
                if actor.flight is not None and actor.flight not in stage.open_flights():
                    self._finish(actor, actor.flight)
            ready = [actor for actor in actors if self._is_ready(actor)]
            # Calls go last, and all at once, so that they race.
            for actor in [a for a in ready if a.cues[0].request is None] or ready:
                self._begin(actor)
            if ready:
                continue
            if not any(actor.cues or actor.wakes_at > stage.now_ms for actor in actors):
                return True
            instant = min([stage.next_instant(), *[a.wakes_at for a in actors if a.wakes_at > stage.now_ms]])
            if instant == math.inf:
                step = next(actor.cues[0].step for actor in actors if actor.cues)
                self.unmet = self.unmet or Failure("deadlock", "this step waits for ever", place=step.place)
                return False
            stage.now_ms = instant
            if self.scenario.sink:
                stage.keep_pace()

    def _is_ready(self, actor: _Actor) -> bool:
        if not actor.cues or actor.flight is not None or actor.wakes_at > self.stage.now_ms:
            return False
        step = actor.cues[0].step
        players = [p for p in self.stage.troupe.players.values() if p.program == step.arg and p.puppet]
        if step.verb == "until_ended":
            return any(player.gone for player in players)
        return step.verb != "until_spawned" or bool(players)

    def _begin(self, actor: _Actor) -> None:
        stage, (step, _, request, job, _) = self.stage, actor.cues[0]
        if request is None:
            actor.cues.popleft()
            if step.verb == "sleep":
                actor.wakes_at = stage.now_ms + step.arg
            elif step.expect is not None or step.name is not None:
                self._judge(step, self._ask(step))
            return
        stage.loose |= bool(stage.open_flights())
        flight = actor.flight = Flight(request, step.place, stage.now_ms, stage.now_ms)
        if step.verb in ("stop", "wait", "peek", "stopping", "leave"):
            key = step.verb in ("stopping", "leave"), step.backlog, step.arg
            request = request._replace(id=self._ids.get(key) or literal_id(step.arg))
        if request.polls is not None:
            flight.closes_at += request.polls * request.interval_ms
            real = self.pace.stretched(step.budget, self.scenario, self.core) if step.budget else self.window
            request = request._replace(polls=real.polls, interval_ms=real.interval_ms)
            stage.keep_pace()
        flight.request = request
        if step.verb == "wait":
            started = stage.traffic.commands.get((step.backlog, request.id or 0))
            flight.player = started.player if started and started.request.owner == request.owner else None
        elif step.budget is not None:
            stage.troupe.expect_term()
            stage.loose |= stage.is_parked(flight)
        self._send(flight, actor.name, step.arg if job else "", job)
        if step.verb not in ("run", "exec") and stage.is_parked(flight):
            stage.let_notice(flight)

    def _send(self, flight: Flight, actor: str = "", program: str = "", job: str = "") -> None:
        stage, argv = self.stage, []
        flight.number = next(stage.traffic.numbers)
        refused = list(self.faults.strike(actor, program)) if job else []
        if "spawn" in refused:
            argv = [os.path.join(self.adapter.directory, "no such program")]
        elif job:
            flight.player = stage.troupe.cast(job, program, flight.number, stage.now_ms)
            argv = stage.troupe.puppets.argv(job)
        stage.flights.append(flight)
        stage.traffic.send(flight, argv)
        for seam in refused:
            stage.recorder.add("refused", command=flight.number, seam=seam)
            stage.loose |= seam != "spawn"  # an implementation that holds its files open does not notice

    def _finish(self, actor: _Actor, flight: Flight) -> None:
        step, result, actor.flight = actor.cues.popleft().step, flight.result, None
        self.faults.mend()
        if (broken := broken_tool_rule(step.verb, result, self.stage.profile)) is not None:
            self.broken = self.broken or replace(broken, place=step.place)
        if step.verb == "enrol" and isinstance(result, str):
            self._ids[True, step.backlog, step.arg] = id_of(result)
        elif step.verb in ("run", "exec") and flight.backgrounded:
            self._ids[False, step.backlog, step.arg] = id_of(result["handle"])
        elif step.verb not in WINDOWED and flight.request.polls is not None:
            # A process may have had no turn in which to act on its SIGTERM.
            self.stage.loose |= flight.returned_ms - flight.sent_ms >= flight.length_ms / 2
        self._judge(step, None if step.verb == "poison" else result)

    def _judge(self, step: Step, result: Any) -> None:
        if step.name is not None:
            self.results[step.name] = result
        if result is UNSEEN:
            self.unseen.add(step.verb)
        else:
            self._hold(check_result, step, result, bool(self.scenario.outcomes))

    def _hold(self, check: Callable[..., object], *arguments: object) -> None:
        try:
            check(*arguments)
        except Failed as failed:
            self.unmet = self.unmet or failed.failure

    def _ask(self, step: Step) -> Any:
        stage = self.stage
        if step.verb == "alive":
            if count := stage.count_alive(step.arg):
                self._judge(step, count)
                stage.await_stray_kills()
            return stage.count_alive(step.arg)
        if step.verb == "scratch" and (self.root or any(p.directory for p in stage.troupe.players.values())):
            stage.loose |= bool(stage.open_flights())
            return len(self._directories())
        if step.verb == "streamed" and not floods(self.scenario):
            stage.loose = True  # it depends on where the polls really fell
            chunks = [chunk for player, chunk in stage.traffic.chunks if player.program == step.arg]
            chunks = [chunk for chunk in chunks if not step.owner_given or chunk.run == step.owner]
            return {
                stream: b"".join([c.data for c in chunks if c.stream == stream]).decode(errors="replace")
                for stream in ("out", "err")
            }
        return UNSEEN

    def _directories(self) -> set[str]:
        found = {p.directory for p in self.stage.troupe.players.values() if os.path.isdir(p.directory)}
        under_root = os.walk(self.root) if self.root else ()
        return found | {path for path, _, files in under_root if "out" in files}
