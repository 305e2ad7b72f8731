"""Black-box mode: real processes that write to files, as in the protocol, and a thread for each call."""

import json
import threading
from functools import partial
from typing import BinaryIO

from backlog import Chunk
from backlog.host import FileSpawner, TempScratch
from backlog_sim.conformance.own.served import Fields, ServedTable, TableVariant, chunk_fields
from backlog_sim.conformance.protocol.wire import line_of


def serve(kind: TableVariant, requests: BinaryIO, replies: BinaryIO) -> None:
    tables: dict[str, ServedTable] = {}
    writing = threading.Lock()

    def send(message: Fields) -> None:
        with writing:
            replies.write(line_of(message))
            replies.flush()

    def sink(table: str, chunk: Chunk) -> None:
        send({"chunk": {"table": table, **chunk_fields(chunk)}})

    def call(served: ServedTable, request: Fields) -> None:
        send({"id": request["id"], **served.answer(request)})

    def reset() -> None:
        while tables:
            tables.popitem()[1].table.close()

    for request in map(json.loads, requests):
        match request["op"]:
            case "hello":
                send({"id": request["id"], "result": kind.hello("blackbox", "scratch_root")})
            case "reset":
                reset()
                send({"id": request["id"], "result": None})
            case "open":
                name, scratch = request["table"], TempScratch(request.get("scratch_root"))
                tables[name] = ServedTable(
                    kind, request, partial(sink, name), scratch=scratch, spawner=FileSpawner()
                )
                send({"id": request["id"], "result": None})
            case _:
                threading.Thread(target=call, args=(tables[request["table"]], request), daemon=True).start()
    reset()
