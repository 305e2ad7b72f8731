"""One table behind the protocol: a request goes in, and the fields of its reply come out."""

import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from backlog import Backlog, BacklogError, Chunk, Command, ExecTool, PollBudget
from backlog.agent import results
from backlog_sim.conformance.protocol.wire import VERSION, encode
from backlog_sim.harness.tables import poison
from backlog_sim.run.toolbox import Toolbox

Fields = dict[str, Any]
_FEATURES = ("close", "exec", "stop", "wait", "peek", "processes", "poison", "grace", "sink", "limits")


class TableVariant(NamedTuple):
    name: str = "backlog"
    table: Callable[..., Backlog] = Backlog
    tool: Callable[[Backlog, str, str], ExecTool] = ExecTool

    def hello(self, mode: str, *features: str) -> Fields:
        known = {"protocol": VERSION, "name": self.name, "profile": "strict", "mode": mode}
        return known | {"features": [*_FEATURES, *features]}


class ServedTable:
    def __init__(
        self, kind: TableVariant, opening: Fields, sink: Callable[[Chunk], object], **seams: object
    ) -> None:
        self.table = kind.table(
            PollBudget(**opening["window"]),
            sink if opening["sink"] else None,
            result_limit=opening["result_limit"],
            disk_limit=opening["disk_limit"],
            **seams,
        )
        self.tools = Toolbox(partial(kind.tool, self.table))

    def answer(self, request: Fields) -> Fields:
        try:
            return {"result": self._call(**request)}
        except BacklogError as error:
            return {"error": error.code, "detail": str(error)}
        except Exception:
            return {"error": "crash", "detail": traceback.format_exc()}

    def _call(self, op: str, owner: str = "", scope: Any = None, handle: str = "", **more: Any) -> object:
        table, grace = self.table, PollBudget(**more["grace"]) if "grace" in more else None
        calls: dict[str, Callable[[], object]] = {
            "run": lambda: results.verdict_fields(
                table.run(owner, scope, more["what"], Command(more["argv"]))
            ),
            "harvest": lambda: [results.finished_fields(row) for row in table.harvest(owner)],
            "halt": lambda: table.halt(scope, grace=grace),
            "release": lambda: table.release(owner),
            "standing": lambda: [results.standing_fields(member) for member in table.standing(scope)],
            "enrol": lambda: str(table.enrol_run(scope, more["what"])),
            "stopping": lambda: table.stopping(handle),
            "leave": lambda: table.leave(handle),
            "close": table.close,
            "exec": lambda: self._exec(owner, scope, Command(more["argv"]), more["what"]),
            "drop": lambda: self.tools.drop(owner),
            "status": lambda: self._status(scope),
            "stop": lambda: table.stop(owner, handle, grace=grace),
            "wait": lambda: results.verdict_fields(table.wait(owner, handle, PollBudget(**more["window"]))),
            "peek": lambda: results.output_fields(table.peek(owner, handle)),
            "processes": table.processes,
            "poison": lambda: poison(table),
        }
        return calls[op]()

    def _exec(self, owner: str, scope: str, command: Command, what: str) -> Fields:
        with self.tools.lend(owner, scope) as tool:
            return tool.call(command, what)

    def _status(self, scope: str | None) -> str:
        if scope is None:
            return results.status_line(self.table.standing())
        with self.tools.lend("status", scope) as tool:
            return tool.status()


def chunk_fields(chunk: Chunk) -> Fields:
    return {"run": chunk.run, "handle": str(chunk.member), "stream": chunk.stream, "data": encode(chunk.data)}
