"""Seams mode: each call runs on a greenlet, which is suspended at every seam request."""

import errno
import json
import logging
from collections.abc import Mapping, Sequence
from io import BufferedIOBase
from typing import Any, BinaryIO

from greenlet import GreenletExit, getcurrent, greenlet

from backlog import Backlog, Chunk, Command, Ended, Signalled
from backlog.seams import Exit, Identity, Piece, Process
from backlog.values import Stream
from backlog_sim.conformance.own.served import Fields, ServedTable, TableVariant, chunk_fields
from backlog_sim.conformance.protocol.wire import decode, line_of
from backlog_sim.harness.tables import state_of


class _Interrupted(KeyboardInterrupt):
    pass


class _Handle(str):
    seams: "_Seams"

    def look(self) -> Exit | None:
        found = self.seams.ask("poll", process=self)
        if found is None:
            return None
        ending = Signalled() if found["exit_code"] is None else Ended(found["exit_code"])
        return Exit(ending, found["survivors"], found["over_disk_limit"])

    def dispose(self) -> None:
        self.seams.ask("dispose", process=self)


class _Seams:
    """Every seam of one table."""

    table: Backlog

    def __init__(self, identity: Fields) -> None:
        self.dropped = False
        self._identity = Identity(identity["pid"], identity["number"], identity["nonce"])
        self._server = getcurrent()
        self._holder: greenlet | None = None

    def ask(self, seam: str, **fields: object) -> Any:
        if self.dropped:
            raise GreenletExit
        answer = self._server.switch({"seam": seam, **fields})
        if answer.get("refused"):
            raise OSError(errno.EIO, "refused by the harness")
        if answer.get("interrupted"):
            raise _Interrupted
        return answer["value"]

    def __enter__(self) -> None:
        self.ask("lock")
        self._holder, self._found = getcurrent(), state_of(self.table)

    def __exit__(self, *_: object) -> None:
        self._holder = None
        self.ask("unlock", changed=state_of(self.table) != self._found)

    def held_by_caller(self) -> bool:
        return self._holder is getcurrent()

    def spawn(self, command: Command, directory: str, disk_limit: int) -> Process:
        handle = _Handle(self.ask("spawn", argv=command.argv, directory=directory, disk_limit=disk_limit))
        handle.seams = self
        return handle

    def kill(self, processes: Sequence[Process], *, gently: bool = False) -> Mapping[Process, OSError]:
        refused = {}
        for process in processes:
            try:
                self.ask("kill", process=process, signal="term" if gently else "kill")
            except OSError as error:
                refused[process] = error
        return refused

    def pids(self, processes: Sequence[Process]) -> Sequence[Sequence[int]]:
        return [self.ask("pids", process=process) for process in processes]

    def wait(self, process: Process | None, interval_ms: int) -> None:
        self.ask("wait", ms=interval_ms, process=process)

    def read(self, directory: str, stream: Stream, offset: int, limit: int) -> Piece:
        piece = self.ask("read", directory=directory, stream=stream, offset=offset, limit=limit)
        return Piece(decode(piece["data"]), piece["size"], piece["rewritten"])

    def sink(self, chunk: Chunk) -> None:
        self.ask("sink", **chunk_fields(chunk))

    def identify(self) -> Identity:
        return self._identity

    def create(self, name: str) -> str:
        return str(self.ask("scratch", name=name))

    def keep(self, directory: str, stream: Stream) -> str:
        return str(self.ask("keep", directory=directory, stream=stream))

    def remove(self, directory: str) -> None:
        self.ask("remove", directory=directory)


class SeamsServer:
    def __init__(self, kind: TableVariant) -> None:
        self._kind = kind
        self._tables: dict[str, tuple[ServedTable, _Seams]] = {}
        self._calls: dict[int, greenlet] = {}

    def handle(self, request: Fields) -> Fields:
        """The reply to a request, without its id."""
        id = request["id"]
        match request["op"]:
            case "resume":
                pass
            case "hello":
                return {"result": self._kind.hello("seams", "interrupt", "dispose")}
            case "reset":
                self.reset()
                return {"result": None}
            case "open":
                seams = _Seams(request["identity"])
                roles = dict.fromkeys(("spawner", "poller", "reader", "scratch", "lock"), seams)
                served = ServedTable(self._kind, request, seams.sink, **roles)
                seams.table = served.table
                self._tables[request["table"]] = served, seams
                return {"result": None}
            case _:
                self._calls[id] = greenlet(self._call)
        reply: Fields = self._calls[id].switch(request)
        if "seam" not in reply:
            del self._calls[id]
        return reply

    def reset(self) -> None:
        for served, seams in self._tables.values():
            seams.dropped = True
            served.dispatcher.forget()
        for call in self._calls.values():
            call.throw()
        self._tables, self._calls = {}, {}

    def _call(self, request: Fields) -> Fields:
        try:
            return self._tables[request["table"]][0].answer(request)
        except _Interrupted:
            return {"error": "interrupted"}


def serve(kind: TableVariant, requests: BufferedIOBase, replies: BinaryIO) -> None:
    logging.getLogger("backlog").disabled = True  # it would log each refusal of each execution
    server, rest = SeamsServer(kind), b""
    while block := requests.read1():
        *lines, rest = (rest + block).split(b"\n")
        for request in map(json.loads, lines):
            replies.write(line_of({"id": request["id"], **server.handle(request)}))
        replies.flush()
    server.reset()
