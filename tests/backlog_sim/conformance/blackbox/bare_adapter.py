"""A table with no seams and only the core calls, and its black-box adapter. It shares nothing with `backlog`.

It picks its own scratch directory, spawns before it enters a member, and looks before it waits.

    --slow       each of its steps is held up at random, as on an overloaded machine
    --blind      its looks find nothing, as if each command started late
    --unhurried  a halt sends its kills a moment after it has returned
    --spiteful   each command is killed a second after it starts
    --deaf       a harvest never returns
    --chatty     a harvest sends chunks for ever, without a pause
    --dripping   the same, with pauses
    --inherit    commands get the adapter's stdin
    --boastful   it claims the strict profile, though anyone can enter its directories
"""

import itertools
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

SEGMENT = re.compile(r"[^\\:\x00-\x1f\x7f-\x9f]*[^\\:\x00-\x1f\x7f-\x9f. ]")
NUMBERS, CHANCE = itertools.count(), random.Random(0)
STDIN = None if "--inherit" in sys.argv else subprocess.DEVNULL


def dawdle():
    if "--slow" in sys.argv:
        time.sleep(CHANCE.choice([0, 0, 0.02, 0.15]))


class Table:
    def __init__(self, window):
        self.window, self.number = window, next(NUMBERS)
        self.lock, self.ids, self.members = threading.Lock(), itertools.count(1), {}

    def run(self, owner, scope, what, argv):
        id = next(self.ids)
        home = Path(tempfile.gettempdir(), f"bare-{os.getpid()}-{self.number}-{id}")
        home.mkdir()
        home.chmod(0o755)
        with open(home / "out", "wb") as out, open(home / "err", "wb") as err:
            try:
                process = subprocess.Popen(argv, stdin=STDIN, stdout=out, stderr=err)
            except OSError:
                return {"error": "E_TOOL_UNAVAILABLE"}
        if "--spiteful" in sys.argv:
            threading.Timer(1, process.kill).start()
        dawdle()
        member = self.enter(
            id, scope, what, "command", process=process, home=home, owner=owner, claim="window"
        )
        for _ in range(self.window["polls"]):
            with self.lock:
                if process.poll() is not None and "--blind" not in sys.argv:
                    return self.collect(member)
            time.sleep(self.window["interval_ms"] / 1000)
            dawdle()
        with self.lock:
            member.claim = "run"
        return {"outcome": "backgrounded", **member.name}

    def enter(self, id, scope, what, kind, **fields):
        name = {"handle": f"bg-{id}", "what": what}
        member = SimpleNamespace(id=id, name=name, scope=scope, kind=kind, marked=False, **fields)
        with self.lock:
            self.members[id] = member
        return member

    def collect(self, member):
        code = self.members.pop(member.id).process.returncode
        out, err = [(member.home / name).read_bytes().decode(errors="replace") for name in ("out", "err")]
        shutil.rmtree(member.home)
        return ({"outcome": "signalled"} if code < 0 else {"exit_code": code}) | {
            "stdout": out,
            "stderr": err,
        }

    def under(self, scope):
        return [
            m for _, m in sorted(self.members.items()) if not scope or f"{m.scope}/".startswith(f"{scope}/")
        ]

    def harvest(self, owner):
        if "--deaf" in sys.argv:
            threading.Event().wait()
        while {"--chatty", "--dripping"} & set(sys.argv):
            chunk = {"table": "main", "run": owner, "handle": "bg-9", "stream": "out", "data": "dXAK"}
            print(json.dumps({"chunk": chunk}), flush=True)
            if "--dripping" in sys.argv:
                time.sleep(0.005)
        mine = [m for m in self.under(None) if (m.owner, m.claim) in ((owner, "run"), (None, "nobody"))]
        rows = [(m.owner, m.name | self.collect(m)) for m in mine if m.process.poll() is not None]
        return [row for whose, row in rows if whose]

    def halt(self, scope):
        for member in (reached := self.under(scope)):
            member.marked = True
            if member.process and "--unhurried" in sys.argv:
                threading.Timer(0.05, member.process.kill).start()
            elif member.process:
                member.process.kill()
        return len(reached)

    def release(self, owner):
        for member in (mine := [m for m in self.under(None) if (m.owner, m.claim) == (owner, "run")]):
            member.owner, member.claim = None, "nobody"
            member.process.kill()
        return len(mine)

    def standing(self, scope):
        return [m.name | {"scope": m.scope, "kind": m.kind} for m in self.under(scope)]

    def enrol(self, scope, what):
        return self.enter(next(self.ids), scope, what, "run", process=None, owner=None, claim=None).name[
            "handle"
        ]

    def stopping(self, handle):
        return any(m.marked for m in self.under(None) if (m.name["handle"], m.kind) == (handle, "run"))

    def leave(self, handle):
        self.members.pop(int(handle[3:]), None)


TABLES, WRITING = {}, threading.Lock()


def answer(op, table=None, **fields):
    if op == "hello" and "--boastful" in sys.argv:
        return {"protocol": 1, "name": "bare", "profile": "strict", "mode": "blackbox", "features": ["close"]}
    if op == "close":
        TABLES[table].halt(None)
        return None
    if op == "hello":
        return {"protocol": 1, "name": "bare", "profile": "core", "mode": "blackbox"}
    if op == "reset":
        return TABLES.clear()
    if op == "open":
        return TABLES.update({table: Table(fields["window"])})
    if fields.get("scope") is not None and not all(map(SEGMENT.fullmatch, fields["scope"].split("/"))):
        return {"error": "E_INVALID_ARGS"}
    if op in ("run", "enrol"):
        return getattr(TABLES[table], op)(**fields)
    with TABLES[table].lock:
        return getattr(TABLES[table], op)(**fields)


def serve(id, **request):
    dawdle()
    result = answer(**request)
    dawdle()
    reply = result if isinstance(result, dict) and "error" in result else {"result": result}
    with WRITING:
        print(json.dumps({"id": id, **reply}), flush=True)


if __name__ == "__main__":
    for line in sys.stdin:
        threading.Thread(target=serve, kwargs=json.loads(line), daemon=True).start()
