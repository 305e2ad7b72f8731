"""The real `Backlog` on the simulated machine, with each call and return made an event for the checks."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar

from backlog import Backlog, BacklogError, Chunk, Command
from backlog.agent import results
from backlog.names import check_id
from backlog.recipient import Recipient
from backlog.seams import Sink
from backlog_sim.engine.tasks import Abort, Interrupted
from backlog_sim.harness.seams import FakeSeams
from backlog_sim.harness.tables import TableSpec, open_table
from backlog_sim.spec.answers import answer_of
from backlog_sim.spec.events import WINDOWED, Error, Request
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
    """Its public methods are the library's own, wrapped by `_checked` below."""

    _execution: UserExecution
    _seams: FakeSeams
    _spec: TableSpec
    _jobs: Shared

    def _call(self, verb: str, given: Callable[[], dict[str, Any]], act: Callable[[], T]) -> T:
        """The call is an event from its first seam call on. One with bad arguments never gets that far."""
        execution, machine = self._execution, self._seams.machine
        actor = execution.enter()
        # An actor that was started on this method has no code of theirs, before the call or after it.
        back = execution.resume if actor.fresh or actor is execution.closer else execution.leave
        begun = False

        def begin() -> None:
            nonlocal begun
            begun = True
            self._begin(verb, given())

        def end(answer: Hashable) -> None:
            machine.beginning = None
            if begun:
                machine.end(answer)
                back()

        machine.beginning = begin
        try:
            result = act()
        except (BacklogError, Interrupted) as error:
            end(Error(error.code if isinstance(error, BacklogError) else "interrupted"))
            raise
        except BaseException as error:
            machine.beginning = None
            if isinstance(error, Abort) or not begun:
                raise
            (execution.scheduler.escape if ends_the_test(error) else execution.crash)(error)
        as_json = _AS_JSON.get(verb)
        end(answer_of(verb, result if as_json is None else as_json(result)))
        return result

    def _begin(self, verb: str, given: dict[str, Any]) -> None:
        fields: dict[str, Any] = {
            name: str(given[name]) for name in ("owner", "scope", "what") if given.get(name) is not None
        }
        if verb == "run" and isinstance(given["owner"], Recipient) and given["owner"].has_left is not None:
            fields["id"] = 0
        if (id := given.get("id", given.get("skip"))) is not None:
            fields["id"] = int(check_id(id))
        if budget := given.get("window") or given.get("grace") or (verb in WINDOWED and self._spec.window):
            fields.update(polls=budget.polls, interval_ms=budget.interval_ms)
        if "start" in given:
            fields["start"] = tuple(given["start"])
        job = program = ""
        if "command" in given:
            self._jobs.write()
            program = self._program_of(given["command"])
            job = self._execution.name(program, "job")
        self._seams.machine.begin(Request(verb, self._spec.name, **fields), job, program)

    def _caught(self, error: BaseException, *, reported: bool) -> None:
        if ends_the_test(error) and not isinstance(error, Abort):
            self._execution.scheduler.escape(error)
        if is_failed_check(error) or not reported:
            self._execution.crash(error)

    def _program_of(self, command: Command) -> str:
        """The whole line if a program has that name, or else `argv[0]`."""
        line = str(command)
        known = line in self._seams.machine.processes.programs
        return line if known or command.argv[:-1] == ("/bin/sh", "-c") else command.argv[0]


def _checked(name: str) -> Callable[..., Any]:
    def method(table: SimulatedBacklog, *args: Any, **kwargs: Any) -> Any:
        own, execution = getattr(Backlog, name), table._execution
        # A tool's finalizer releases, perhaps long after its execution, and has nobody to raise to.
        if (name == "release" and execution.scheduler.verdict.over) or (name == "close" and execution.ended):
            return 0 if name == "release" else None
        with suppress(*[Abort] * (name == "release")), execution.unswitched():
            return table._call(
                name.removesuffix("_run"),
                lambda: dict(zip(own.__code__.co_varnames[1:], args, strict=False), **kwargs),
                lambda: own(table, *args, **kwargs),
            )
        return 0

    return wraps(getattr(Backlog, name))(method)


for _name in [name for name in vars(Backlog) if not name.startswith("_")]:
    setattr(SimulatedBacklog, _name, _checked(_name))


def new_table(
    execution: UserExecution, seams: FakeSeams, spec: TableSpec, jobs: Shared, sinks: list[Sink]
) -> SimulatedBacklog:
    def sink(chunk: Chunk) -> None:
        seams.sink(chunk)
        execution.resume()
        try:
            for theirs in sinks:
                theirs(chunk)
        except BaseException as error:  # the table logs it and goes on (L5), which must not hide a verdict
            table._caught(error, reported=not isinstance(error, Exception))
            raise

    table = open_table(SimulatedBacklog, seams, spec, sink)
    table._execution, table._seams, table._spec, table._jobs = execution, seams, spec, jobs
    # A tool's finalizer holds the table, so the table must not go on holding the tool.
    execution.scheduler.on_teardown(sinks.clear)
    return table
