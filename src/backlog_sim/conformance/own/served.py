"""One table behind the protocol: a request goes in, and the fields of its reply come out."""

import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

from backlog import Backlog, BacklogError, Chunk, ExecTool, PollBudget
from backlog_sim.conformance.protocol.wire import VERSION, encode
from backlog_sim.run.dispatch import Dispatcher
from backlog_sim.spec.events import Request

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
        self, kind: TableVariant, fields: Fields, sink: Callable[[Chunk], object], **seams: object
    ) -> None:
        self.table = kind.table(
            PollBudget(**fields["window"]),
            sink if fields["sink"] else None,
            result_limit=fields["result_limit"],
            disk_limit=fields["disk_limit"],
            **seams,
        )
        self.dispatcher = Dispatcher(self.table, kind.tool)

    def answer(self, request: Fields) -> Fields:
        try:
            return {"result": self._call(**request)}
        except BacklogError as error:
            return {"error": error.code, "detail": str(error)}
        except Exception:
            return {"error": "crash", "detail": traceback.format_exc()}

    def _call(self, op: str, owner: str = "", scope: Any = None, handle: str = "", **more: Any) -> object:
        budget = more.get("grace") or more.get("window") or {}
        request = Request(op, more["table"], owner, scope, more.get("what", ""), **budget)
        return self.dispatcher.call(request, tuple(more.get("argv", ())), handle)


def chunk_fields(chunk: Chunk) -> Fields:
    return {"run": chunk.run, "handle": str(chunk.member), "stream": chunk.stream, "data": encode(chunk.data)}
