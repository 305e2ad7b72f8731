"""The real `Backlog` on the simulated machine, with each call and return made an event for the checks."""

from collections.abc import Callable
from typing import Any, TypeVar

from backlog import Backlog, BacklogError, Chunk, Command, MemberId, PollBudget
from backlog.agent import results
from backlog.names import check_id, check_owner, check_scope, check_what
from backlog.seams import Sink
from backlog.values import Finished, Output, Standing, Verdict
from backlog.waits import Waits, drive
from backlog_sim.engine.tasks import Abort, Interrupted
from backlog_sim.harness.seams import FakeSeams
from backlog_sim.harness.tables import TableSpec, open_table
from backlog_sim.spec.answers import answer_of
from backlog_sim.spec.events import Error, Request
from backlog_sim.usercode.errors import ends_the_test, is_failed_check
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.shared import Shared

T = TypeVar("T")

_AS_JSON: dict[str, Callable[[Any], object]] = {
    "run": results.verdict_fields,
    "wait": results.verdict_fields,
    "peek": results.output_fields,
    "harvest": lambda rows: [results.finished_fields(row) for row in rows],
    "standing": lambda members: [results.standing_fields(member) for member in members],
    "processes": lambda pids: {owner: len(own) for owner, own in pids.items()},
    "enrol": str,
}


class SimulatedBacklog(Backlog):
    """A call with bad arguments raises before it is an event, since it never comes to the table."""

    _scene: UserExecution
    _seams: FakeSeams
    _spec: TableSpec
    _jobs: Shared

    def run(self, owner: str, scope: str, what: str, command: Command) -> Verdict:
        waits = self._run(owner, scope, what, command)
        request = self._request("run", self._spec.window, owner=owner, scope=scope, what=what)
        return self._drive(request, waits, command)

    def harvest(self, owner: str, *, skip: MemberId | str | None = None) -> list[Finished]:
        check_owner(owner)
        request = self._request("harvest", owner=owner, id=None if skip is None else int(check_id(skip)))
        return self._call(request, lambda: Backlog.harvest(self, owner, skip=skip))

    def wait(self, owner: str, id: MemberId | str, window: PollBudget | None = None) -> Verdict:
        waits = self._wait(owner, id, window)
        request = self._request("wait", window or self._spec.window, owner=owner, id=int(check_id(id)))
        return self._drive(request, waits)

    def peek(self, owner: str, id: MemberId | str) -> Output:
        check_owner(owner)
        request = self._request("peek", owner=owner, id=int(check_id(id)))
        return self._call(request, lambda: Backlog.peek(self, owner, id))

    def stop(self, owner: str, id: MemberId | str, *, grace: PollBudget | None = None) -> bool:
        waits = self._stop(owner, id, grace)
        return self._drive(self._request("stop", grace, owner=owner, id=int(check_id(id))), waits)

    def halt(self, scope: str | None = None, *, grace: PollBudget | None = None) -> int:
        waits = self._halt(scope, grace)
        return self._drive(self._request("halt", grace, scope=scope), waits)

    def release(self, owner: str) -> int:
        """A tool's finalizer calls this, perhaps long after its execution, and has nobody to raise to."""
        if not isinstance(owner, str) or self._scene.scheduler.verdict.over:
            return 0
        try:
            return self._call(self._request("release", owner=owner), lambda: Backlog.release(self, owner))
        except Abort:
            return 0

    def standing(self, scope: str | None = None) -> list[Standing]:
        if scope is not None:
            check_scope(scope)
        return self._call(self._request("standing", scope=scope), lambda: Backlog.standing(self, scope))

    def processes(self) -> dict[str, list[int]]:
        return self._call(self._request("processes"), super().processes)

    def enrol_run(self, scope: str, what: str) -> MemberId:
        check_scope(scope)
        check_what(what)
        request = self._request("enrol", scope=scope, what=what)
        return self._call(request, lambda: Backlog.enrol_run(self, scope, what))

    def stopping(self, id: MemberId | str) -> bool:
        return self._call(self._request("stopping", id=int(check_id(id))), lambda: Backlog.stopping(self, id))

    def leave(self, id: MemberId | str) -> None:
        self._call(self._request("leave", id=int(check_id(id))), lambda: Backlog.leave(self, id))

    def close(self) -> None:
        if not self._scene.ended:
            self._call(self._request("close"), super().close)

    def _request(self, verb: str, budget: PollBudget | None = None, **fields: Any) -> Request:
        if budget is not None:
            fields.update(polls=budget.polls, interval_ms=budget.interval_ms)
        return Request(verb, self._spec.name, **fields)

    def _drive(self, request: Request, waits: Waits[T], command: Command | None = None) -> T:
        return self._call(request, lambda: drive(waits, self._poller), command)

    def _call(self, request: Request, act: Callable[[], T], command: Command | None = None) -> T:
        scene, machine = self._scene, self._seams.machine
        actor = scene.enter()
        # An actor that was started on this method has no code of theirs, before the call or after it.
        back = scene.resume if actor.fresh or actor is scene.closer else scene.leave
        job = program = ""
        if command is not None:
            self._jobs.write()
            program = self._program_of(command)
            job = scene.name(program, "job")
        machine.begin(request, job, program)
        try:
            result = act()
        except (BacklogError, Interrupted) as error:
            machine.end(Error(error.code if isinstance(error, BacklogError) else "interrupted"))
            back()
            raise
        except BaseException as error:
            if isinstance(error, Abort):
                raise
            (scene.scheduler.escape if ends_the_test(error) else scene.crash)(error)
        as_json = _AS_JSON.get(request.verb)
        machine.end(answer_of(request.verb, result if as_json is None else as_json(result)))
        back()
        return result

    def _caught(self, error: BaseException, *, reported: bool) -> None:
        if ends_the_test(error) and not isinstance(error, Abort):
            self._scene.scheduler.escape(error)
        if is_failed_check(error) or not reported:
            self._scene.crash(error)

    def _program_of(self, command: Command) -> str:
        """The whole line if a program has that name, or else `argv[0]`."""
        line = str(command)
        known = line in self._seams.machine.processes.programs
        return line if known or command.argv[:-1] == ("/bin/sh", "-c") else command.argv[0]


def new_table(
    scene: UserExecution, seams: FakeSeams, spec: TableSpec, jobs: Shared, sinks: list[Sink]
) -> SimulatedBacklog:
    def sink(chunk: Chunk) -> None:
        seams.sink(chunk)
        scene.resume()
        try:
            for theirs in sinks:
                theirs(chunk)
        except BaseException as error:  # the table logs it and goes on (L5), which must not hide a verdict
            table._caught(error, reported=not isinstance(error, Exception))
            raise

    table = open_table(SimulatedBacklog, seams, spec, sink)
    table._scene, table._seams, table._spec, table._jobs = scene, seams, spec, jobs
    # A tool's finalizer holds the table, so the table must not go on holding the tool.
    scene.scheduler.on_teardown(sinks.clear)
    return table
