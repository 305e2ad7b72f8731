"""Run with `pytest`. To read the race's timeline, run `pytest --runxfail`."""

import pytest
from agent_loop import Agent, FixedAgent

from backlog import Command, PollBudget

HAS_A_RACE = pytest.mark.xfail(
    reason="it can start a command after the halt", raises=AssertionError, strict=True
)


@pytest.mark.parametrize("kind", [pytest.param(Agent, marks=HAS_A_RACE), FixedAgent])
def test_nothing_runs_on_after_a_stop(backlog_world, kind):
    world = backlog_world
    world.program("build", [{"out": "built\n"}])
    world.program("server", ["hang"])
    table = world.backlog(window=PollBudget(2, 20))
    agent = kind(table, [Command(["build"]), Command(["server"])], stopped=world.event("stopped"))

    worker = world.start(agent.work)
    agent.stop()
    worker.join()
    world.settle()  # lets the kills land

    world.sometimes("the stop comes after the server has started", world.processes("server"))
    assert world.alive() == 0, "a command outlived the stop"
