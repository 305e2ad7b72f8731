"""A table behind an adapter, as the scheduler sees it: each seam request is made on the simulated machine.

The assumption in `dialogue.py` is checked, though not proved: a call with the same past as in an earlier
execution must say the same, and a search with several actors that passes goes on for `seams.SECOND_LOOK`
executions in which no two orders are merged.
"""

from collections.abc import Hashable
from typing import Any, NoReturn

from backlog import Chunk, Ended, MemberId
from backlog.values import STREAMS
from backlog_sim.conformance.dialogue import Dialogue, Point
from backlog_sim.conformance.protocol import messages as said
from backlog_sim.conformance.protocol.calls import broken_tool_rule, call_fields, open_fields, rows_of
from backlog_sim.conformance.protocol.reader import AdapterError, excerpt
from backlog_sim.conformance.protocol.wire import encode
from backlog_sim.engine.failure import Failed, Failure, Kind
from backlog_sim.engine.registry import WRITES
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Interrupted
from backlog_sim.harness.lock import TableLock
from backlog_sim.harness.seams import FakeHandle, FakeSeams
from backlog_sim.harness.tables import TableSpec, announce
from backlog_sim.spec.answers import id_of
from backlog_sim.spec.events import Request

MOST_REQUESTS = 20_000
"""For one call, and `_FOR_EACH_POLL` more for each poll that it is given."""
_FOR_EACH_POLL = 100
_UNBOUNDED = 1 << 62


class Lost(BaseException):
    """Carries an `AdapterError` past the scheduler, which would take it for a failure to shrink."""

    def __init__(self, error: AdapterError) -> None:
        self.error = error


class Foreign:
    """Makes the `ForeignTable`s of one search, which share one dialogue."""

    def __init__(
        self, dialogue: Dialogue, hello: said.Hello, merging: bool = True, assuming: bool = True
    ) -> None:
        """Without `merging`, the search takes no two orders of the adapter's steps for alike. Without
        `assuming`, a reply need only be the same after the same whole exchange."""
        self.dialogue = dialogue
        self.hello = hello
        self._merging = merging
        self._assuming = assuming
        self._exchange = 0
        self._scheduler: Scheduler | None = None
        self._latest = dialogue.start

    def __call__(self, seams: FakeSeams, spec: TableSpec) -> "ForeignTable":
        if seams.scheduler is not self._scheduler:
            self._scheduler, self._latest, self._exchange = seams.scheduler, self.dialogue.start, 0
            self._only_reply({"op": "reset"})
        pid, number, nonce = seams.identify()
        identity = {"pid": pid, "number": number, "nonce": nonce}
        self._only_reply({"op": "open", **open_fields(spec), "identity": identity})
        return ForeignTable(self, seams, spec)

    def say(self, before: Point, key: Hashable, caller: str, fields: Any) -> Point:
        """`key` tells this line from all others that could follow `before`. `fields()` spells it."""
        dialogue, scheduler = self.dialogue, self._scheduler
        assert scheduler is not None
        if not self._assuming:
            key = key, self._latest
        try:
            point = before.after.get(key)
            if point is None:
                point = dialogue.ask(before, key, dialogue.id_of(caller), fields())
            else:
                dialogue.repeat(point)
        except AdapterError as error:
            raise Lost(error) from None
        self._latest = point
        if not self._merging and scheduler.state.tracking:
            self._exchange = scheduler.state.codes[self._exchange, point]
            scheduler.state.touch("adapter", WRITES)
            scheduler.state.store("adapter", self._exchange)
        return point

    def _only_reply(self, fields: dict[str, Any]) -> None:
        point = self.say(self.dialogue.start, (fields["op"], fields.get("table")), "", lambda: fields)
        if not isinstance(point.message, said.Reply):
            message = f"the adapter made a seam request in `{fields['op']}`, which must only reply"
            raise Lost(AdapterError(message, excerpt(point.reply)))


class ForeignTable:
    def __init__(self, foreign: Foreign, seams: FakeSeams, spec: TableSpec) -> None:
        self._foreign = foreign
        self._seams = seams
        self._scheduler = seams.scheduler
        self._spec = spec
        self._lock = TableLock(seams.machine, spec.name)
        self._state: Point | None = None
        """Stands for the table's state: the point at which the last lock section that changed it ended."""
        self._handles: dict[str, FakeHandle] = {}
        self._kept: dict[str, tuple[str, str]] = {}
        """The job and stream of each path that `keep` has given."""
        self._jobs: dict[str, str] = {}
        """The job of each handle that a verdict has given."""
        announce(seams.scheduler, spec)
        self._scheduler.state.store(("table", spec.name), None)
        if not foreign.hello.has("dispose"):
            self._scheduler.on_finish(self._dispose_all, first=True)

    def perform(self, request: Request, program: str) -> Any:
        foreign, caller = self._foreign, self._seams.machine.call.caller
        point = foreign.say(
            foreign.dialogue.start,
            (caller, request, program),
            caller,
            lambda: {"op": request.verb, **call_fields(request, [program])},
        )
        most = MOST_REQUESTS + _FOR_EACH_POLL * (request.polls or 0)
        for _ in range(most):
            self._scheduler.state.remember(point)
            if isinstance(point.message, said.Reply):
                return self._result(point, point.message)
            point = self._resume(point, caller, program)
        message = f"the adapter floods: `{request.verb}` has not returned after {most:,} seam requests"
        raise Lost(AdapterError(message, f"The last was {excerpt(point.reply)}"))

    def _resume(self, point: Point, caller: str, program: str) -> Point:
        try:
            value = self._serve(point, program)
        except (OSError, Interrupted) as error:
            how = "refused" if isinstance(error, OSError) else "interrupted"
            return self._foreign.say(point, how, caller, lambda: {"op": "resume", how: True})
        key = value, self._state if type(point.message) is said.Lock else None
        return self._foreign.say(point, key, caller, lambda: {"op": "resume", "value": _spelt(point, value)})

    def _serve(self, point: Point, program: str) -> Hashable:
        seams = self._seams
        match asked := point.message:
            case said.Lock():
                self._lock.__enter__()
            case said.Unlock():
                self._unlock(point, asked.changed is not False)
            case said.Wait():
                seams.wait(None if asked.process is None else self._handle(asked.process), asked.ms)
            case said.OnProcess(seam="poll"):
                return self._handle(asked.process).look()
            case said.OnProcess(seam="pids"):
                return tuple(seams.pids([self._handle(asked.process)])[0])
            case said.OnProcess():
                self._handle(asked.process).dispose()
            case said.Read():
                limit = _UNBOUNDED if asked.limit is None else asked.limit
                return seams.read(asked.directory, asked.stream, asked.offset, limit)
            case said.Scratch():
                return seams.create(asked.name)
            case said.Remove():
                seams.remove(asked.directory)
            case said.Keep():
                path = seams.keep(asked.directory, asked.stream)
                self._kept[path] = seams.machine.job_of[asked.directory], asked.stream
                return path
            case said.Spawn():
                return self._spawn(asked, program)
            case said.Kill():
                process = self._handle(asked.process)
                if refusals := seams.kill([process], gently=asked.signal == "term"):
                    raise refusals[process]
            case said.Sink():
                self._sink(asked)
            case _:
                self._blame("sent a `chunk` line, where seams mode has the `sink` request")
        return None

    def _unlock(self, point: Point, changed: bool) -> None:
        if not self._lock.held_by_caller():
            self._blame("unlocked a table that it does not hold")
        if changed:
            self._state = point
            self._scheduler.state.store(("table", self._spec.name), point)
            self._lock.changed()
        self._lock.__exit__()

    def _spawn(self, asked: said.Spawn, program: str) -> str:
        if not program or asked.argv != [program]:
            self._blame(
                f"spawned {excerpt(str(asked.argv))}, which it was not asked to run", "invariant", "W1"
            )
        handle = self._seams.spawn(None, asked.directory, asked.disk_limit or _UNBOUNDED)
        self._handles[str(handle)] = handle
        return str(handle)

    def _sink(self, asked: said.Sink) -> None:
        if not self._spec.sink:
            self._blame("sent a chunk, although the table has no sink", "invariant", "L1")
        try:
            self._seams.sink(Chunk(asked.run, MemberId(id_of(asked.handle)), asked.stream, asked.data))
        except RuntimeError as error:
            raise OSError from error

    def _handle(self, process: str) -> FakeHandle:
        if process not in self._handles:
            self._blame(f"named the process {excerpt(repr(process))}, which no `spawn` of its table gave")
        return self._handles[process]

    def _result(self, point: Point, reply: said.Reply) -> Any:
        if reply.error == "crash":
            lines = (reply.detail or "").splitlines()[-20:]
            self._blame(f"crashed in `{point.op}`", "crash", None, *map(excerpt, lines))
        if self._lock.held_by_caller():
            self._blame(f"returned from `{point.op}` with the table still locked")
        if failure := broken_tool_rule(point.op, point.result, self._foreign.hello.profile):
            raise Failed(failure)
        self._check_paths(point.op, point.result)
        return point.result

    def _check_paths(self, op: str, result: Any) -> None:
        call = self._seams.machine.call
        for row in rows_of(op, result):
            if row is result and call.job and "handle" in row:
                self._jobs[row["handle"]] = call.job
            job = self._jobs.get(row.get("handle", f"bg-{call.request.id}"))
            job = call.job if row is result and call.job else job
            for stream in STREAMS:
                if (path := row.get(f"std{stream}_path")) is None:
                    continue
                whose, which = self._kept.get(path, (None, None))
                if which != stream or job not in (None, whose):
                    truth = f"the std{which} of {whose}" if whose else "no path that `keep` gave"
                    self._blame(f"got a `std{stream}_path` that is {truth}", "invariant", "S5")

    def _blame(self, did: str, kind: Kind = "adapter", rule: str | None = None, *details: str) -> NoReturn:
        actor = self._scheduler.actor
        raise Failed(Failure(kind, f"{actor.name} {did}", rule, actor.place, details=details))

    def _dispose_all(self) -> None:
        for handle in self._handles.values():
            handle.tree.disposed = True


def _spelt(point: Point, value: Any) -> object:
    """An answer as the protocol has it."""
    if isinstance(point.message, said.Read):
        return {"data": encode(value.data), "size": value.size, "rewritten": value.rewritten}
    if value is not None and isinstance(point.message, said.OnProcess) and point.message.seam == "poll":
        code = value.ending.code if isinstance(value.ending, Ended) else None
        return {"exit_code": code, "survivors": value.survivors, "over_disk_limit": value.over_disk_limit}
    return value
