"""Black-box mode: real processes, and a thread for each call."""

import itertools
import json
import threading
from functools import partial
from typing import BinaryIO

from backlog import Chunk
from backlog.host import FileSpawner, TempScratch
from backlog_sim.conformance.own.served import Fields, ServedTable, TableVariant, chunk_fields
from backlog_sim.conformance.protocol.wire import line_of
from backlog_sim.harness.script import Spawner


def serve(kind: TableVariant, requests: BinaryIO, replies: BinaryIO, spawner: Spawner) -> None:
    tables: dict[str, ServedTable] = {}
    writing = threading.Lock()
    tickets = itertools.count()
    stalled: dict[int, threading.Event] = {}

    def send(message: Fields) -> None:
        with writing:
            replies.write(line_of(message))
            replies.flush()

    def sink(table: str, stalls: bool, chunk: Chunk) -> None:
        fields = {"table": table, **chunk_fields(chunk)}
        if stalls:
            resumed = stalled[ticket := next(tickets)] = threading.Event()
            send({"chunk": fields | {"ticket": ticket}})
            resumed.wait()
        else:
            send({"chunk": fields})

    def call(served: ServedTable, request: Fields) -> None:
        send({"id": request["id"], **served.answer(request)})

    def reset() -> None:
        while tables:
            tables.popitem()[1].table.close()

    for request in map(json.loads, requests):
        match request["op"]:
            case "hello":
                send({"id": request["id"], "result": kind.hello("blackbox", "scratch_root", "stall_sink")})
            case "reset":
                reset()
                send({"id": request["id"], "result": None})
            case "open":
                name, scratch = request["table"], TempScratch(request.get("scratch_root"))
                to_harness = partial(sink, name, request.get("stall_sink", False))
                chosen = FileSpawner() if spawner == "files" else None
                tables[name] = ServedTable(kind, request, to_harness, scratch=scratch, spawner=chosen)
                send({"id": request["id"], "result": None})
            case "resume_sink":
                stalled.pop(request["ticket"]).set()
                send({"id": request["id"], "result": None})
            case _:
                threading.Thread(target=call, args=(tables[request["table"]], request), daemon=True).start()
    reset()
