"""One attempt at a scenario: a real run of its steps, against the adapter."""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from backlog_sim.conformance.blackbox.channel import SentCall
from backlog_sim.conformance.blackbox.synchronizer import Synchronizer
from backlog_sim.conformance.blackbox.timing import Timing, floods
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.conformance.protocol.calls import broken_tool_rule, open_fields
from backlog_sim.engine.failure import Failed, Failure
from backlog_sim.harness.stepped import SteppedLauncher
from backlog_sim.run.compiled import (
    BY_ID,
    CompiledStep,
    compile_steps,
    id_key,
    id_keys,
    literal_id,
    table_specs,
)
from backlog_sim.run.expectations import check_result, match_outcome, must_retry
from backlog_sim.scenario.forms import FINALLY
from backlog_sim.scenario.match import is_error, with_handle_names
from backlog_sim.scenario.types import Scenario, Step
from backlog_sim.spec.answers import id_of
from backlog_sim.spec.events import WINDOWED, Request

UNSEEN = object()
"""The answer to a question that cannot be asked from outside."""


@dataclass
class _Actor:
    name: str
    steps: deque[CompiledStep]
    wakes_at: float = 0
    call: SentCall | None = None
    retries: int = 0


class Attempt:
    def __init__(
        self, adapter: AdapterProcess, scenario: Scenario, launcher: SteppedLauncher, timing: Timing
    ) -> None:
        self.adapter, self.scenario, self.timing = adapter, scenario, timing
        self.core = adapter.hello.profile == "core"
        self.window = timing.window(scenario, self.core)
        self.sync = Synchronizer(adapter, scenario, launcher, timing)
        self.root = self.sync.scratch.root
        self.results: dict[str, Any] = {}
        self.unmet: Failure | None = None
        """The first unmet expectation. The attempt goes on, so that the model sees the whole history."""
        self.broken: Failure | None = None
        """A rule that was broken, whatever the timing, in a way that a history does not show."""
        self.unseen: set[str] = set()
        """The verbs of the questions whose answer was `UNSEEN`."""
        self.unfired = False
        """Whether some fault did not come about."""
        self._failed_starts: list[tuple[SentCall, set[str]]] = []
        """Each call that could not start its command, and the directories that appeared during it."""
        self._paths_before: set[str] = set()
        self._ids: dict[tuple[str, str, str], int] = {}

    @property
    def exact(self) -> bool:
        """Whether the real order of events is known to be one that the scenario allows."""
        sync = self.sync
        return self.timing.patient and not (
            sync.order_uncertain
            or sync.processes.step_refused
            or sync.channel.ambiguous_chunk
            or sync.stalls.in_sink  # the chunk came at a real poll, and not at the scenario's
        )

    def run(self) -> None:
        scenario, sync = self.scenario, self.sync
        self.adapter.ask("reset")
        for spec in table_specs(scenario):
            fields = open_fields(spec._replace(window=self.window))
            more = {"scratch_root": self.root, "stall_sink": sync.stalls.in_sink}
            self.adapter.ask("open", **fields, **{key: value for key, value in more.items() if value})
            limit = scenario.result_limit if self.adapter.hello.has("limits") else None
            sync.recorder.add("open", table=spec.name, window=fields["window"], result_limit=limit)
        by_actor = compile_steps(scenario)
        last = _Actor(FINALLY, deque(by_actor.pop(FINALLY)))
        actors = [_Actor(name, deque(some)) for name, some in by_actor.items()]
        if self._run_actors(actors) and self._run_actors([last]) and UNSEEN not in self.results.values():
            self._check(match_outcome, scenario, self.results)
        self.unfired = bool(sync.stalls.unfired) or sync.refusals.unstaged
        sync.stalls.end(math.inf)
        self._check_failed_starts()
        for name in scenario.backlogs:
            self._send(SentCall(Request("close" if self.adapter.hello.has("close") else "halt", name), None))
            sync.await_quiescence()
        sync.channel.drain()
        self.broken = self.broken or sync.exposed
        for process in sync.processes.by_name.values():
            if process.stdin_inode == self.adapter.stdin_inode:
                message = f"{process.name} has the adapter's stdin, and a command's stdin must be empty"
                self.broken = self.broken or Failure("invariant", message, "S1")
        if not self.core and (left := sync.scratch.directories()):
            message = f"after `close`, a scratch directory is still there: {os.path.basename(min(left))}"
            of_no_command = any(map(_could_not_start, sync.calls)) and not left & sync.scratch.used
            self.broken = self.broken or Failure("invariant", message, "W6" if of_no_command else "R5")

    def _check_failed_starts(self) -> None:
        """Left to the end, as only a later command may show which of the new directories are members'."""
        for call, appeared in self._failed_starts:
            if appeared & self.sync.scratch.unused():
                message = f"`{call.request.what}` could not start, and its scratch directory is left behind"
                self.broken = self.broken or Failure("invariant", message, "W6", call.place)

    def _run_actors(self, actors: Sequence[_Actor]) -> bool:
        """Runs the actors to their ends. False if one waits for something that will never happen."""
        sync = self.sync
        while True:
            sync.await_quiescence()
            sync.refusals.restore()
            if sync.stalls.end(sync.now_ms) or sync.processes.act(sync.now_ms) or sync.close_windows():
                continue
            for actor in actors:
                if actor.call is not None and actor.call not in sync.open_calls():
                    self._finish(actor, actor.call)
            ready = [actor for actor in actors if self._is_ready(actor)]
            # Calls go last, and all at once, so that they race.
            for actor in [a for a in ready if a.steps[0].request is None] or ready:
                self._begin(actor)
            if ready:
                continue
            if not any(actor.steps or actor.wakes_at > sync.now_ms for actor in actors):
                return True
            instant = min([sync.next_instant(), *[a.wakes_at for a in actors if a.wakes_at > sync.now_ms]])
            if instant == math.inf:
                step = next(actor.steps[0].step for actor in actors if actor.steps)
                self.unmet = self.unmet or Failure("deadlock", "this step waits for ever", place=step.place)
                return False
            sync.advance_to(instant)

    def _is_ready(self, actor: _Actor) -> bool:
        if not actor.steps or actor.call is not None or actor.wakes_at > self.sync.now_ms:
            return False
        step = actor.steps[0].step
        started = [p for p in self.sync.processes.by_name.values() if p.program == step.arg and p.stepped]
        if step.verb == "until_backgrounded":
            return any(("command", table, step.arg) in self._ids for table in self.scenario.backlogs)
        if step.verb == "until_ended":
            return any(process.gone for process in started)
        return step.verb != "until_spawned" or bool(started)

    def _begin(self, actor: _Actor) -> None:
        sync, (step, _, request, job, *_) = self.sync, actor.steps[0]
        if request is None:
            if step.until is not None and self._retries(actor, sync.count_alive(step.arg)):
                return
            actor.steps.popleft()
            if step.verb == "sleep":
                actor.wakes_at = sync.now_ms + step.arg
            elif step.expect is not None or step.name is not None:
                self._judge(step, self._ask(step))
            return
        sync.order_uncertain |= not all(map(sync.stalls.holds, sync.open_calls()))
        call = actor.call = SentCall(request, step.place, sync.now_ms, sync.now_ms, actor=actor.name)
        if step.verb in BY_ID:
            request = request._replace(id=self._ids.get(id_key(step)) or literal_id(step.arg))
        if request.polls is not None:
            call.closes_at += request.polls * request.interval_ms
            real = (
                self.timing.stretched(step.budget, self.scenario, self.core) if step.budget else self.window
            )
            request = request._replace(polls=real.polls, interval_ms=real.interval_ms)
            sync.catch_up_real_time()
        call.request = request
        if step.verb == "wait":
            started = sync.channel.commands.get((step.backlog, request.id or 0))
            call.process = started.process if started and started.request.owner == request.owner else None
        elif step.budget is not None:
            sync.processes.expect_term()
            sync.order_uncertain |= sync.is_parked(call)
        self._send(call, step.arg if job else "", job)
        if step.verb not in ("run", "exec") and sync.is_parked(call):
            sync.let_notice(call)

    def _send(self, call: SentCall, program: str = "", job: str = "") -> None:
        sync, argv = self.sync, []
        call.number = next(sync.channel.numbers)
        refused = list(sync.refusals.inject(call.actor, program)) if job else []
        if refused:
            self._paths_before = sync.scratch.new_paths()
        for process in sync.processes.by_name.values():
            if sync.refusals.hide_output(call.actor, process.program, process.directory):
                sync.recorder.add("refused", command=process.command, seam="read")
                sync.order_uncertain = True  # an implementation that holds its files open does not notice
        if "spawn" in refused:
            argv = [os.path.join(self.adapter.directory, "no such program")]
        elif job:
            call.process = sync.processes.add(job, program, call.number, sync.now_ms)
            argv = sync.stalls.before_spawn(call, program, sync.now_ms) + sync.processes.launcher.argv(job)
        sync.calls.append(call)
        sync.channel.send(call, argv)
        sync.await_spawn(call)
        for seam in refused:
            sync.recorder.add("refused", command=call.number, seam=seam)
            # An implementation that holds its files open does not notice.
            sync.order_uncertain |= seam != "spawn"

    def _finish(self, actor: _Actor, call: SentCall) -> None:
        step, result, actor.call = actor.steps[0].step, call.result, None
        if _could_not_start(call) and not self.core and len(self.scenario.actors) == 1:
            self._failed_starts.append((call, self.sync.scratch.new_paths() - self._paths_before))
        if (broken := broken_tool_rule(step.verb, result, self.sync.profile)) is not None:
            self.broken = self.broken or replace(broken, place=step.place)
        if step.verb == "enrol" and isinstance(result, str):
            self._ids |= dict.fromkeys(id_keys(step, ""), id_of(result))
        elif step.verb in ("run", "exec") and call.backgrounded:
            self._ids |= dict.fromkeys(id_keys(step, step.arg), id_of(result["handle"]))
        elif step.verb not in WINDOWED and call.request.polls is not None:
            # A process may have had no turn in which to act on its SIGTERM.
            self.sync.order_uncertain |= call.returned_ms - call.sent_ms >= call.length_ms / 2
        result = None if step.verb == "poison" else with_handle_names(result, self.results)
        if not self._retries(actor, result):
            actor.steps.popleft()
            self._judge(step, result)

    def _retries(self, actor: _Actor, result: Any) -> bool:
        """If the actor's step has to be made again, has it sleep until then."""
        step, retries, actor.retries = actor.steps[0].step, actor.retries, 0
        if not self._check(must_retry, step, result, retries):
            return False
        actor.retries, actor.wakes_at = retries + 1, self.sync.now_ms + step.retry.interval_ms
        return True

    def _judge(self, step: Step, result: Any) -> None:
        if step.name is not None:
            self.results[step.name] = result
        if result is UNSEEN:
            self.unseen.add(step.verb)
        else:
            self._check(check_result, step, result, bool(self.scenario.outcomes))

    def _check(self, check: Callable[..., object], *arguments: object) -> object:
        try:
            return check(*arguments)
        except Failed as failed:
            self.unmet = self.unmet or failed.failure
            return None

    def _ask(self, step: Step) -> Any:
        sync = self.sync
        if step.verb == "alive":
            if count := sync.count_alive(step.arg):
                self._judge(step, count)
                sync.await_stray_kills()
            return sync.count_alive(step.arg)
        if step.verb == "scratch" and (self.root or sync.scratch.used):
            sync.order_uncertain |= bool(sync.open_calls())
            return len(sync.scratch.directories())
        if (step.verb, step.arg) == ("calls", "read") and sync.reads_watched and step.name is None:
            return sync.scratch.files_read()  # only 0 is ever expected of another implementation
        if step.verb == "streamed" and not floods(self.scenario):
            sync.order_uncertain = True  # it depends on where the polls really fell
            chunks = [chunk for process, chunk in sync.channel.chunks if process.program == step.arg]
            chunks = [chunk for chunk in chunks if not step.owner_given or chunk.run == step.owner]
            return {
                stream: b"".join([c.data for c in chunks if c.stream == stream]).decode(errors="replace")
                for stream in ("out", "err")
            }
        return UNSEEN


def _could_not_start(call: SentCall) -> bool:
    return call.request.verb in ("run", "exec") and call.process is None and is_error(call.result)
