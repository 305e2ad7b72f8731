"""Generated threaded programs, searched with and without the reductions."""

import contextlib
import re
import textwrap
import threading
import time
from itertools import islice
from random import Random
from typing import NamedTuple
from unittest import mock

from backlog_sim.engine.bounded import BoundedSearch
from backlog_sim.usercode.settings import Settings
from backlog_sim.usercode.stdlib import bytecode
from backlog_sim.usercode.stdlib.program import StdlibProgram
from backlog_sim.usercode.watchdog import watching

THEMES = {
    "attributes": ["seen = s.a", "s.a = seen + 1", "s.b = seen", "other = s.b", "s.a += 1", "s.new = seen"],
    "lists": [
        "s.log.append(seen)",
        "seen = len(s.log)",
        "s.log[0] = seen + 2",
        "other = s.log[-1]",
        "s.log = [7]",
    ],
    "dicts": ["s.d['a'] = seen", "s.d[seen] = 1", "seen = 'a' in s.d", "other = len(s.d)", "s.d.pop('a', 0)"],
    "variables": ["cell = seen + 1", "seen = cell", "total += 1", "other = total", "names['total'] = 5"],
    "aliases": [
        "seen = s.a",
        "s.a = 3",
        "view['a'] = 4",
        "other = view['a']",
        "setattr(s, 'a', 6)",
        "seen = s.twin",
    ],
    "locks": [
        "seen = s.lock.locked()",
        "other = attempt(s.lock)",
        "with s.lock: s.b += 1",
        "other = s.b",
        "with s.rlock: seen = s.b",
    ],
    "calls": ["s.a = plus_one(s)", "s.bump(seen)", "seen = s.following", "s.bump = int", "seen = s.a"],
    "lifetimes": [
        "held = s.thing",
        "s.thing = None",
        "held = None",
        "seen = len(s.log)",
        "other = s.thing is None",
    ],
    "waits": [
        "s.event.set()",
        "seen = s.event.wait(0.01)",
        "time.sleep(0.001)",
        "s.a = seen + 1",
        "other = s.a",
    ],
}
PRIVATE = ["other = seen", "seen, other = other, seen", "pass"]
BLOCKS = [
    *[
        "with s.lock:\n{}",
        "with s.lock:\n{}",
        "with s.rlock:\n{}",
        "if s.b:\n{}",
        "if not s.a:\n{}",
        "if other is None:\n{}",
    ],
    *["try:\n{}\nfinally:\n    other = 1", "for _ in (1, 2):\n{}"],
]
FRAME = """
def plus_one(s):
    value = s.a + 1
    return value

def attempt(lock):
    return lock.acquire(timeout=0.002) and not lock.release()

class Thing:
    def __del__(self):
        self.log.append("gone")

class State(Base):
    @property
    def following(self):
        return self.a + 1

    def bump(self, by):
        self.a = self.a + by + 1

def program():
    global total
    s, cell, total, got = State(Thing()), 0, 0, [None, None]
    view, v0, v1, v2 = vars(s), 0, 0, 0

    def first(seen=0, other=0, v0=0, v1=0, v2=0, v3=0):
        global total
        nonlocal cell
{}
        got[0] = seen, other, v0, v1, v2, v3

    def second(seen=2, other=None, v0=0, v1=0):
        global total
        nonlocal cell
{}
        got[1] = seen, other, v0, v1

    one, two, seen, other = threading.Thread(target=first), threading.Thread(target=second), 1, 1
{}
    return s.a, s.b, *s.log, *s.d.items(), *vars(s), *got, cell, total, seen, other, v0, v1, v2
"""


class Base:
    twin = property(lambda self: self.a)

    def __init__(self, thing):
        self.a, self.b, self.log, self.d, self.thing = 0, 0, [0], {}, thing
        self.lock, self.rlock, self.event = threading.Lock(), threading.RLock(), threading.Event()
        thing.log = self.log


def source_of(seed):
    """Two threads that each take statements from the same two themes. One of them may be the first thread."""
    random = Random(seed)
    themes = [list(THEMES)[seed % len(THEMES)], random.choice(list(THEMES))]
    statements = [*THEMES[themes[0]] * 3, *THEMES[themes[1]], *PRIVATE]

    def body(count, indent):
        # Each reading is kept in a variable of its own, so that it shows in the outcome.
        parts = [
            re.sub("^(seen|other) = ", rf"\1 = v{n} = ", random.choice(statements)) for n in range(count)
        ]
        for at in {random.randrange(2 * count) for _ in range(2)} & set(range(count)):
            parts[at] = random.choice(BLOCKS).format(f"    {parts[at]}")
        return textwrap.indent("\n".join(parts), " " * indent)

    main = f"    one.start()\n{body(3, 4)}\n    one.join()"
    if random.random() < 0.3:
        main = "    one.start(); two.start(); one.join(); two.join()"
    return FRAME.format(body(4, 8), body(2, 8), main)


class Searched(NamedTuple):
    outcomes: list[set]
    """Those reached with up to 0, 1, 2… preemptions, for each bound that was completed."""
    executions: list[int]
    done: bool


def search(function, budget, private=None, sleep=True):
    """A failure, such as a deadlock, counts as an outcome."""
    private = bytecode._PRIVATE if private is None else private
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(bytecode, "_PRIVATE", private))
        settings = Settings(stdlib=True, lines={__name__: False})
        program = StdlibProgram(function, settings, stack.enter_context(watching(5)))
        stack.enter_context(program.installed())
        bounded = BoundedSearch(program, program.foresee if sleep else lambda _: None)
        bounded.by_preemptions, reached, outcomes, executions = True, set(), [], []
        for execution in islice(bounded, budget):
            reached.add(execution.failure.kind if execution.failure else execution.outcome)
            while len(outcomes) <= min(bounded.bound, 30):
                outcomes.append(set(reached))
                executions.append(program.executions)
        assert not bounded.diverged
        return Searched(outcomes, executions, bounded.done)


def compare(seed, budget, private=None):
    """The reduced search and the plain one."""
    names = {"__name__": "generated", "threading": threading, "time": time, "Base": Base}
    exec(source_of(seed), names)
    names["names"] = names
    return search(names["program"], budget, private), search(names["program"], budget, frozenset(), False)


def agree(reduced, plain):
    """Under every bound that both completed."""
    return all(ours == theirs for ours, theirs in zip(reduced.outcomes, plain.outcomes, strict=False))


def always(*_):
    """Stands in for a check of the reduction. It is here since this module's lines are no points."""
    return True
