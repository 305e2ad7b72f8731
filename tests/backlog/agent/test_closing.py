"""A tool that is closed while another thread is calling it."""

import pytest

from backlog import BacklogError, Command, ExecTool, PollBudget
from backlog_sim import explore


def close_during_a_call(world, polls=1):
    world.program("server", ["hang"])
    table = world.backlog(window=PollBudget(polls, 20))
    tool = ExecTool(table, "alice", "lab")

    def call():
        try:
            result = tool.call(Command(["server"]))
        except BacklogError as error:
            return error.code
        assert "background" not in result
        return result["outcome"]

    caller = world.start(call)
    if world.choose(["as it starts", "as its window closes"]) == "as its window closes":
        world.sleep(polls * 20)
    tool.close()
    return table, caller


@pytest.mark.parametrize("polls", [0, 1])
def test_it_leaves_nothing_behind_on_any_schedule(polls):
    def function(world):
        table, caller = close_during_a_call(world, polls)
        outcome = caller.join()
        world.sleep(100)  # a killed process takes a moment to die
        assert not world.alive()
        table.harvest("bob")
        assert table.standing() == []
        return outcome

    report = explore(function)
    assert report.exhaustive
    assert report.outcomes == {"E_INVALID_ARGS", "unknown", "backgrounded"}


def test_it_spares_the_commands_of_the_owners_next_tool():
    def function(world):
        world.program("next", ["hang"])
        table, caller = close_during_a_call(world)
        with ExecTool(table, "alice", "lab") as successor:
            assert successor.call(Command(["next"]))["outcome"] == "backgrounded"
            caller.join()
            assert (world.alive("server"), world.alive("next")) == (0, 1)

    assert explore(function).exhaustive


def test_it_leaves_the_results_of_the_owners_next_tool():
    def function(world):
        world.program("next", [{"sleep": 20}])
        table, caller = close_during_a_call(world)
        with ExecTool(table, "alice", "lab") as successor:
            backgrounded = "handle" in successor.call(Command(["next"]))
            caller.join()
            world.settle()
            rows = successor.invoke("exec_status").get("background", [])
            assert [row["what"] for row in rows].count("next") == backgrounded
            return backgrounded

    assert explore(function).outcomes == {False, True}


def test_no_command_outlives_the_close_by_any_time():
    def function(world):
        world.program("server", ["hang"])
        tool = ExecTool(world.backlog(window=PollBudget(3, 20)), "alice", "lab")
        world.start(tool.invoke, "exec", {"argv": ["server"]})
        world.checkpoint()
        tool.close()
        world.settle()
        assert (world.now(), world.alive()) == (0, 0)

    assert explore(function).exhaustive
