"""Generated threaded programs, searched with and without the skipping of private lines."""

import textwrap
import threading
from random import Random
from unittest import mock

from backlog_sim import explore
from backlog_sim.usercode.stdlib import bytecode

STATEMENTS = [
    *["seen = s.a", "s.a = seen + 1"] * 3,
    "s.b = seen",
    "s.log.append(seen)",
    "s.a = plus_one(s)",
    "other = seen",
    "seen, other = other, seen",
    "seen = 5",
    "pass",
    "pair = [seen, other]",
]
BLOCKS = ["with s.lock:\n{}", "if s.b:\n{}", "if other is None:\n{}", "try:\n{}\nfinally:\n    other = 1"]
FRAME = """
def plus_one(s):
    value = s.a + 1
    return value

def first(s, seen=0, other=0):
{}

def program():
    s = State()
    thread = threading.Thread(target=first, args=[s])
    seen = other = 1
    thread.start()
{}
    thread.join()
    return s.a, s.b, tuple(s.log), seen
"""


class State:
    def __init__(self):
        self.a, self.b, self.log, self.lock = 0, 0, [], threading.Lock()


def source_of(seed):
    random = Random(seed)

    def body():
        parts = [random.choice(STATEMENTS) for _ in range(3)]
        at = random.randrange(6)
        if at < len(parts):
            parts[at] = random.choice(BLOCKS).format(f"    {parts[at]}")
        return textwrap.indent("\n".join(parts), "    ")

    return FRAME.format(body(), body())


def compare(seed, private=bytecode._PRIVATE):
    """The reports of the search that skips lines, and of the one that skips none."""
    names = {"__name__": "generated", "threading": threading, "State": State}
    exec(source_of(seed), names)
    reports = []
    for skipped in (private, frozenset()):
        with mock.patch.object(bytecode, "_PRIVATE", skipped):
            reports.append(explore(names["program"], stdlib=True, max_executions=2_000))
    return reports
