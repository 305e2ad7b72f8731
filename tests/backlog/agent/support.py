"""Shared by the tests of the agent's side, which run real commands."""

import time

import psutil

from backlog import Command, PollBudget

SHORT = PollBudget(2, 5)
LONG = PollBudget(3000, 20)
HANG = Command(["sleep", "300"])


def until(condition):
    for _ in range(4000):
        if value := condition():
            return value
        time.sleep(0.005)
    raise AssertionError("the condition never held")


def gated(gate, then="echo done"):
    """A command that goes on once the file exists."""
    return Command.shell(f"until [ -e '{gate}' ]; do sleep 0.01; done; {then}")


def dead(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def ended(table, id):
    """Waits for a backgrounded command's end, and leaves its result in the table."""
    until(table._calls.table.members[id].process.look)
