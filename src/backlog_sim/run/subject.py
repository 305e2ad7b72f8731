"""The table under test, as a scenario sees it: requests go in, and JSON results come out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Protocol

from backlog import Backlog, BacklogError, Command, ExecTool, MemberId, PollBudget
from backlog.agent import Run, results
from backlog_sim.engine.tasks import Interrupted
from backlog_sim.harness.machine import Machine
from backlog_sim.harness.seams import FakeSeams
from backlog_sim.harness.tables import TableSpec, open_table, poison
from backlog_sim.run.toolbox import Toolbox
from backlog_sim.scenario.types import Step
from backlog_sim.spec.events import Profile, Request


class Subject(Protocol):
    def perform(self, request: Request, program: str) -> Any:
        """Makes the call on the running actor. `program` is what a `run` or an `exec` starts."""


@lru_cache(maxsize=1024)
def command_of(program: str) -> Command:
    return Command([program])


def budget_of(request: Request) -> PollBudget | None:
    return None if request.polls is None else PollBudget(request.polls, request.interval_ms)


class LocalTable:
    """`backlog` itself, or a subclass of it."""

    def __init__(
        self,
        seams: FakeSeams,
        spec: TableSpec,
        table: Callable[..., Backlog] = Backlog,
        tool: Callable[[Backlog, str, str], ExecTool] = ExecTool,
    ) -> None:
        self.table = open_table(table, seams, spec)
        if spec.asyncio:
            from backlog_sim.harness.loop import awaited  # asyncio takes long to import

            self._front, tool = awaited(self.table, seams, spec.name)
        else:
            self._front = self.table
        self._tools = Toolbox(partial(tool, self.table))
        seams.scheduler.on_teardown(self._tools.forget)

    def perform(self, request: Request, program: str) -> Any:
        try:
            return self._perform(request, program)
        except BacklogError as error:
            return {"error": error.code}
        except Interrupted:
            return {"error": "interrupted"}

    def _perform(self, request: Request, program: str) -> Any:
        table, owner, scope, id = self._front, request.owner or "", request.scope, MemberId(request.id or 0)
        match request.verb:
            case "run":
                return results.verdict_fields(
                    table.run(owner, scope or "", request.what, command_of(program))
                )
            case "close":
                return table.close()
            case "halt":
                return table.halt(scope, grace=budget_of(request))
            case "harvest":
                return [results.finished_fields(row) for row in table.harvest(owner)]
            case "release":
                return table.release(owner)
            case "exec":
                with self._tools.lend(owner, scope or "") as tool:
                    return tool.call(command_of(program), request.what)
            case "drop":
                return self._tools.drop(owner)
            case "standing":
                return [results.standing_fields(member) for member in table.standing(scope)]
            case "status" if scope is None:
                return results.status_line(table.standing())
            case "status":
                with self._tools.lend("status", scope or "") as tool:
                    return tool.status()
            case "enrol":
                return str(table.enrol_run(scope or "", request.what))
            case "stopping":
                return table.stopping(id)
            case "leave":
                return table.leave(id)
            case "stop":
                return table.stop(owner, id, grace=budget_of(request))
            case "wait":
                return results.verdict_fields(table.wait(owner, id, budget_of(request)))
            case "peek":
                return results.output_fields(table.peek(owner, id))
            case "processes":
                return {name: len(pids) for name, pids in table.processes().items()}
            case "poison":
                return poison(self.table)
        raise NotImplementedError(request.verb)


@dataclass(frozen=True)
class Backend:
    """What a scenario is played against."""

    subject: Callable[[FakeSeams, TableSpec], Subject] = LocalTable
    seams: Callable[[Machine, str, int], FakeSeams] = FakeSeams
    """Given the machine, the host's name and its pid."""
    driver: Callable[..., Run] = Run
    profile: Profile = "strict"
    reduce: bool = True
    """Whether the subject keeps its shared state in footprints and fingerprints."""
    closes: bool = True
    """Whether its tables have `close`, with which each execution then ends."""
    reaches_all: bool = True
    """Whether it must reach every outcome and fire every fault. Another implementation need not."""
    observer: Callable[[Step, Any], object] | None = None
    """Is given each step's result, which is then not held against `expect`."""
