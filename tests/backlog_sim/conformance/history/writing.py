"""Short ways to write a history."""

import base64

from backlog_sim.conformance.history.judge import judge
from backlog_sim.conformance.history.read import read_objects

END = {"event": "end"}


def opening(profile="strict", watched=False, polls=3):
    return [
        {"format": "backlog-history", "version": 1, "profile": profile, "watched": watched},
        {"event": "open", "window": {"polls": polls, "interval_ms": 20}},
    ]


def call(id, op, **fields):
    return {"event": "call", "id": id, "op": op, **fields}


def back(id, result=None, **fields):
    return {"event": "return", "id": id, "result": result, **fields}


def run(id, owner="alice", scope="lab", **fields):
    return call(id, "run", owner=owner, scope=scope, what=f"job{id}", **fields)


def backgrounded(id, member=None):
    return {"outcome": "backgrounded", "handle": f"bg-{member or id}", "what": f"job{id}"}


def started(id, **fields):
    return [run(id, **fields), back(id, backgrounded(id))]


def asked(id, op, result, **fields):
    return [call(id, op, **fields), back(id, result)]


def settled(code=0, stdout=""):
    ending = {"outcome": "signalled"} if code is None else {"exit_code": code}
    return {**ending, "stdout": stdout, "stderr": ""}


def row(id, code=0, stdout=""):
    return {"handle": f"bg-{id}", "what": f"job{id}", **settled(code, stdout)}


def seen(event, command, data=None, **fields):
    return {
        "event": event,
        "command": command,
        "data": None if data is None else base64.b64encode(data).decode(),
        **fields,
    }


def verdict(*lines, work=None, **header):
    """The first of the lines is line 3."""
    return judge(read_objects(enumerate([*opening(**header), *lines, END], 1)), work)
