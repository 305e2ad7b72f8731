"""What the plugin's tests run. `LOST_UPDATE` fails on only some schedules."""

QUICK = """\
window: {polls: 2, interval_ms: 10}
programs:
  job: [{exit: 3}]
actors:
  alice:
    - run: job
      expect: {exit_code: 3}
"""

CASES = """\
name: the exit code is passed on
rules: [W5]
cases: [{code: 3}, {code: 4}]
programs:
  job: [{exit: 3}]
actors:
  alice:
    - run: job
      expect: {exit_code: $code}
"""

HALT_RACE = """\
window: {polls: 1, interval_ms: 10}
programs:
  server: [hang]
actors:
  alice:
    - run: server
  operator:
    - halt: /
      as: reached
outcomes:
  - {reached: 0}
  - {reached: 1}
"""

ONLY_ONE_ORDER = HALT_RACE.replace("  - {reached: 0}\n", "")
NEVER_REACHED = HALT_RACE + "  - {reached: 2}\n"

PRELUDE = """\
import pytest

def order_of(world, names="ab"):
    order = []
    for actor in [world.start(order.append, name) for name in names]:
        actor.join()
    return "".join(order)

def note(text):
    with open("notes", "a") as file:
        print(text, file=file)
"""

LOST_UPDATE = """\
def test_counter(backlog_world):
    box = {"count": 0}

    def add():
        seen = box["count"]
        backlog_world.checkpoint()
        box["count"] = seen + 1

    for actor in [backlog_world.start(add), backlog_world.start(add)]:
        actor.join()
    assert box["count"] == 2
"""
