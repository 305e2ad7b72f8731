"""A table that keeps the core rules and no others, in seams mode. It shares nothing with `backlog`.

It sleeps through whole intervals, spawns before it enters a member, calls the system with the table held,
releases only backgrounded commands, cleans up no failed start, and has no close. Two harvests
that race may send one chunk twice. Its arguments add habits:

    looks-first     a poll is a look and then a wait, so the last interval goes unseen
    looks-twice     it looks once more, before the first wait
    counts-aside    it counts ids without the lock
    enters-first    it enters the member before the spawn, and a halt passes over it until then

These are mistakes, as are those in `MISUSES`:

    racy-ids        it counts ids without the lock, with a seam call between the read and the write
    shared-buffer   all calls collect output in one buffer, with the table unlocked
"""

import base64
import json
import os
import re
import sys
from types import SimpleNamespace

HABITS = set(sys.argv[1:])
SEGMENT = re.compile(r"[^\\:\x00-\x1f\x7f-\x9f]*[^\\:\x00-\x1f\x7f-\x9f. ]")


class Refused(Exception):
    pass


class Failure(Exception):
    pass


MISUSES = {
    "random-names": ("scratch", lambda request: [request | {"name": os.urandom(8).hex()}]),
    "keeps-the-lock": ("unlock", lambda request: [{"result": {"exit_code": 0, "stdout": "", "stderr": ""}}]),
    "unlocks-twice": ("unlock", lambda request: [request, request]),
    "locks-twice": ("lock", lambda request: [request, request]),
    "wrong-argv": ("spawn", lambda request: [request | {"argv": ["sh", *request["argv"]]}]),
    "wrong-process": ("poll", lambda request: [request | {"process": "7"}]),
    "claims-no-change": ("unlock", lambda request: [request | {"changed": False}]),
    "throws": ("poll", lambda request: [{"error": "crash", "detail": "TypeError"}]),
}
"""Each replaces one seam's request with other lines."""


def ask(seam, **fields):
    requests = [{"seam": seam, **fields}]
    for at, misuse in [MISUSES[habit] for habit in HABITS & MISUSES.keys()]:
        requests = misuse(requests[0]) if at == seam else requests
    for request in requests:
        answer = yield request
    if answer.get("refused"):
        raise Refused
    return answer["value"]


def attempt(seam, **fields):
    try:
        yield from ask(seam, **fields)
    except Refused:
        return False
    return True


def covers(outer, inner):
    return outer is None or f"{inner}/".startswith(f"{outer}/")


class Table:
    def __init__(self, window, sink, identity, **_):
        self.window, self.sink = window, sink
        self.prefix = f"{identity['pid']}.{identity['number']}"
        self.members = {}
        self.count = 0
        self.buffer = {}
        self.poisoned = False

    def lock(self, anyway=False):
        yield from ask("lock")
        if self.poisoned and not anyway:
            yield from ask("unlock")
            raise Failure("E_STORAGE_FATAL")

    def locked(self, action):
        yield from self.lock()
        result = action()
        yield from ask("unlock")
        return result

    def mint(self):
        self.count += 1
        return self.count

    def enter(self, member):
        self.members[member.id] = member

    def listed(self):
        return [self.members[id] for id in sorted(self.members)]

    def start(self, member, argv):
        if "racy-ids" in HABITS:
            member.id = self.count + 1
        else:
            member.id = self.mint() if "counts-aside" in HABITS else (yield from self.locked(self.mint))
        if "enters-first" in HABITS:
            yield from self.locked(lambda: self.enter(member))
        code = "E_STORAGE_FATAL"
        try:
            member.directory = yield from ask("scratch", name=f"{self.prefix}.{member.id}")
            code = "E_TOOL_UNAVAILABLE"
            process = yield from ask("spawn", argv=argv, directory=member.directory)
        except Refused:
            if "enters-first" in HABITS:
                yield from self.locked(lambda: self.members.pop(member.id))
            raise Failure(code) from None
        if "racy-ids" in HABITS:
            self.count = member.id
        yield from self.lock()
        member.process = process
        self.enter(member)
        yield from ask("unlock")

    def run(self, owner, scope, what, argv):
        member = new_member(scope, what, "command", owner)
        yield from self.start(member, argv)
        poll = ["look", "wait"] if "looks-first" in HABITS else ["wait", "look"]
        for step in ["look"] * ("looks-twice" in HABITS and self.window["polls"] > 0) + poll * self.window[
            "polls"
        ]:
            if step == "wait":
                yield from ask("wait", ms=self.window["interval_ms"])
                continue
            yield from self.lock()
            if ending := (yield from self.look(member)):
                del self.members[member.id]
            yield from ask("unlock")
            if ending:
                return ending | (yield from self.collect(member))
            yield from self.send((yield from self.preview(member)))
        yield from self.locked(lambda: setattr(member, "backgrounded", True))
        return {"outcome": "backgrounded", "handle": f"bg-{member.id}", "what": what, "detail": "Go on."}

    def look(self, member):
        try:
            found = yield from ask("poll", process=member.process)
        except Refused:
            return {"outcome": "unknown", "why": "wait_refused", "detail": "No answer."}
        if found and found["exit_code"] is None:
            return {"outcome": "signalled", "detail": "Killed."}
        return found and {"exit_code": found["exit_code"]}

    def collect(self, member):
        texts = self.buffer if "shared-buffer" in HABITS else {}
        for stream in ("err", "out"):
            try:
                piece = yield from ask("read", directory=member.directory, stream=stream, offset=0)
            except Refused:
                piece = {"data": ""}
            texts[f"std{stream}"] = base64.b64decode(piece["data"]).decode(errors="replace")
        yield from attempt("remove", directory=member.directory)
        return texts

    def preview(self, member):
        chunks = []
        for stream in ("err", "out") * self.sink:
            where = {"directory": member.directory, "stream": stream, "offset": member.offsets[stream]}
            try:
                data = (yield from ask("read", **where, limit=self.window["interval_ms"] * 32))["data"]
            except Refused:
                continue
            member.offsets[stream] += len(base64.b64decode(data))
            chunks += [
                {"run": member.owner, "handle": f"bg-{member.id}", "stream": stream, "data": data}
            ] * bool(data)
        return chunks

    def send(self, chunks):
        for chunk in chunks:
            if not (yield from attempt("sink", **chunk)):
                raise Failure("crash")

    def harvest(self, owner, skip=None):
        ended, running, rows = [], [], []
        yield from self.lock()
        for member in self.listed():
            if member.backgrounded and member.owner in (owner, None) and f"bg-{member.id}" != skip:
                if ending := (yield from self.look(member)):
                    ended.append((self.members.pop(member.id), ending))
                elif member.owner:
                    running.append(member)
        yield from ask("unlock")
        for member in running:
            yield from self.send((yield from self.preview(member)))
        for member, ending in ended:
            if member.owner is None:
                yield from attempt("remove", directory=member.directory)
            else:
                name = {"handle": f"bg-{member.id}", "what": member.what}
                rows.append(name | ending | (yield from self.collect(member)))
        return rows

    def exec(self, owner, **command):
        verdict = yield from self.run(owner, **command)
        return verdict | {"background": (yield from self.harvest(owner, verdict.get("handle"))) or None}

    def halt(self, scope):
        reached = 0
        yield from self.lock()
        for member in reversed(self.listed()):
            if covers(scope, member.scope) and member.kind == "run":
                member.stopping = True
                reached += 1
            elif covers(scope, member.scope) and member.process:
                reached += yield from attempt("kill", process=member.process)
        yield from ask("unlock")
        return reached

    def release(self, owner):
        yield from self.lock(anyway=True)
        owned = [member for member in self.listed() if member.backgrounded and member.owner == owner]
        for member in owned:
            member.owner = None
            yield from attempt("kill", process=member.process)
        yield from ask("unlock")
        return len(owned)

    def drop(self, owner):
        yield from self.release(owner)

    def standing(self, scope):
        members = yield from self.locked(self.listed)
        rows = [{"handle": f"bg-{m.id}", "scope": m.scope, "what": m.what, "kind": m.kind} for m in members]
        return [row for row in rows if covers(scope, row["scope"])]

    def status(self, scope):
        rows = yield from self.standing(scope)
        return "backlog: " + ("; ".join("{handle} {what} ({kind})".format(**row) for row in rows) or "none")

    def enrol(self, scope, what):
        member = new_member(scope, what, "run")
        yield from self.lock()
        member.id = self.mint()
        self.enter(member)
        yield from ask("unlock")
        return f"bg-{member.id}"

    def stopping(self, handle):
        return (yield from self.locked(lambda: getattr(self.members.get(int(handle[3:])), "stopping", False)))

    def leave(self, handle):
        yield from self.locked(lambda: self.members.pop(int(handle[3:]), None))

    def poison(self):
        yield from self.locked(lambda: setattr(self, "poisoned", True))


def new_member(scope, what, kind, owner=None):
    fresh = {"process": None, "backgrounded": False, "stopping": False, "offsets": {"out": 0, "err": 0}}
    return SimpleNamespace(scope=scope, what=what, kind=kind, owner=owner, **fresh)


def call(table, op, **arguments):
    scope = arguments.get("scope")
    if scope is not None and not all(map(SEGMENT.fullmatch, scope.split("/"))):
        raise Failure("E_INVALID_ARGS")
    return (yield from getattr(table, op)(**arguments))


def main():
    tables, calls = {}, {}
    for line in sys.stdin:
        request = json.loads(line)
        id, op, reply = request.pop("id"), request["op"], {}
        if op == "hello":
            hello = {"protocol": 1, "name": "core table", "profile": "core", "mode": "seams"}
            reply = {"result": hello | {"features": ["exec", "sink", "poison"]}}
        elif op == "reset":
            tables, calls = {}, {}
        elif op == "open":
            tables[request["table"]] = Table(**request)
        else:
            if op != "resume":
                calls[id], request = call(tables[request.pop("table")], **request), None
            try:
                reply = calls[id].send(request)
            except StopIteration as done:
                reply = {"result": done.value}
            except Failure as failure:
                reply = {"error": failure.args[0]}
        print(json.dumps({"id": id, **reply}), flush=True)


if __name__ == "__main__":
    main()
