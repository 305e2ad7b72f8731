"""The table, the processes and the calls in flight after each event.

All of it follows from the events, so it can be drawn for a faulty table or one in another language, long
after the reference model has given up. A call takes effect when it first takes the table or acts on it.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from backlog_sim.engine.events import Event
from backlog_sim.harness.prefix import turn_of
from backlog_sim.scenario.errors import printable
from backlog_sim.spec.describe import describe_ending, describe_request
from backlog_sim.spec.events import Error, Request, Row
from backlog_sim.spec.model.machine import covers

Tone = Literal["busy", "good", "bad", "quiet"]


class Item(NamedTuple):
    section: Literal["members", "processes", "calls"]
    name: str
    status: str
    tone: Tone
    detail: str = ""


@dataclass
class _Member:
    request: Request
    name: str
    status: str
    id: int | None = None
    stopped_by: str = ""
    released: bool = False


@dataclass
class _Process:
    job: str
    status: str = "running"
    tone: Tone = "busy"
    alive: bool = True
    written: int = 0


@dataclass
class _ShownCall:
    request: Request
    job: str
    applied: bool = False


class TableView:
    def __init__(self) -> None:
        self._members: dict[object, _Member] = {}
        """A command by its job, and a delegated run by its table and id."""
        self._processes: dict[str, _Process] = {}
        self._calls: dict[str, _ShownCall] = {}
        self._scratch: set[str] = set()
        self._tables: list[str] = []

    def items(self) -> list[Item]:
        items = [self._member_item(member) for member in self._members.values()]
        for name, process in self._processes.items():
            facts = [f"wrote {process.written:,} bytes"] * bool(process.written)
            facts += ["has scratch files"] * (name in self._scratch)
            items.append(Item("processes", name, process.status, process.tone, ", ".join(facts)))
        for who, call in self._calls.items():
            items.append(Item("calls", who, describe_request(call.request, call.job), "quiet"))
        return [
            Item(i.section, printable(i.name), printable(i.status), i.tone, printable(i.detail))
            for i in items
        ]

    def see(self, event: Event) -> None:
        kind, who, job, data = event[:4]
        call = self._calls.get(who)
        if kind == "open":
            self._tables.append(who)
        elif kind == "call":
            self._calls[who] = _ShownCall(data, job)
        elif kind in ("lock", "scratch", "spawn", "kill", "return") and call is not None and not call.applied:
            call.applied = True
            if not (kind == "return" and isinstance(data, Error)):
                self._apply(who, call)
        if kind == "return" and call is not None:
            self._answer(self._calls.pop(who), data)
        elif event.refused:
            return
        elif kind in ("scratch", "remove", "dispose", "spawn", "kill", "wait", "poll"):
            self._seam(kind, job or (call.job if call else ""), data)
        elif kind in ("write", "fork", "exit"):
            self._process(kind, turn_of(who).name, job, data)

    def _apply(self, who: str, call: _ShownCall) -> None:
        request = call.request
        if request.verb in ("run", "exec"):
            self._members[call.job] = _Member(request, call.job, "starting")
        for member in self._members.values():
            if member.request.table != request.table:
                continue
            if request.verb == "halt" and covers(request.scope, member.request.scope or ""):
                member.stopped_by = f"{who}'s halt"
            elif request.verb == "stop" and (member.id, member.request.owner) == (request.id, request.owner):
                member.stopped_by = f"{who}'s stop"
            elif request.verb == "close" and member.request.verb == "enrol":
                member.stopped_by = f"{who}'s close"
            elif request.verb == "close" or (
                request.verb in ("release", "drop") and member.request.owner == request.owner
            ):
                member.released = True

    def _answer(self, call: _ShownCall, answer: object) -> None:
        request = call.request
        rows = [row for row in (answer if type(answer) is tuple else [answer]) if isinstance(row, Row)]
        if request.verb in ("run", "exec") and (own := self._members.get(call.job)) is not None:
            verdict = rows.pop(0) if rows else None
            if verdict is not None and verdict.ending == "running":
                own.id, own.status = verdict.id, "in the background"
            elif not (own.released and call.job in self._scratch):
                del self._members[call.job]
        gone = [request.id if row.id is None else row.id for row in rows if row.ending != "running"]
        if request.verb == "enrol" and isinstance(answer, int):
            self._members[request.table, answer] = _Member(request, request.what, "delegated run", answer)
        elif request.verb == "leave" and answer is None:
            self._members.pop((request.table, request.id), None)
        for key, member in list(self._members.items()):
            taken = member.id is not None and member.id in gone
            if member.request.table == request.table and (
                taken or (request.verb == "close" and member.released)
            ):
                del self._members[key]

    def _seam(self, kind: str, job: str, data: object) -> None:
        member = self._members.get(job)
        if kind == "scratch":
            self._scratch.add(job)
        elif kind == "spawn":
            self._processes[job] = _Process(job)
        elif kind in ("wait", "poll"):
            if member is not None and member.status == "starting":
                member.status = "in its window"
        elif kind == "kill":
            for process in self._processes.values():
                if process.job == job and process.alive:
                    process.status = f"running, {'kill' if data == 'kill' else 'SIGTERM'} sent"
        else:
            if kind == "remove":
                self._scratch.discard(job)
            # The files of a result that was put back go at once, while what it started may still be dying.
            dying = kind == "remove" and any(p.job == job and p.alive for p in self._processes.values())
            if member is not None and member.released and not dying:
                del self._members[job]

    def _process(self, kind: str, name: str, job: str, data: Any) -> None:
        process = self._processes.setdefault(name, _Process(job))
        if kind == "fork":
            self._processes[data] = _Process(job)
        elif kind == "write":
            process.written += len(data[1] or b"")
        else:
            killed = data.ending == "signalled"
            process.status = "killed" if killed else describe_ending(data.ending)
            process.tone, process.alive = "quiet" if killed else "good", False

    def _member_item(self, member: _Member) -> Item:
        request = member.request
        name = member.name if member.id is None else f"bg-{member.id} {member.name}"
        facts = [f"scope {request.scope}"] + [f"owner {request.owner}"] * bool(
            request.owner and not member.released
        )
        facts += [f"table {request.table}"] * (len(self._tables) > 1)
        facts += [f"covered by {member.stopped_by}"] * bool(member.stopped_by)
        status = "released" if member.released else member.status + ", must stop" * bool(member.stopped_by)
        tone: Tone = "bad" if member.released or member.stopped_by else "busy"
        return Item("members", name, status, tone, ", ".join(facts))
