"""A world's tables behave as the library's default spawner does, unless they name the other."""

import pytest

from backlog import Command, PollBudget, Signalled
from backlog_sim import explore


@pytest.mark.parametrize(
    ("options", "seen"), [({}, ("ab", "still_writing")), ({"spawner": "files"}, ("b", "rewritten"))]
)
def test_a_reopening_and_a_daemon_show_which_spawner_it_is(options, seen):
    def function(world):
        world.program("daemon", ["hang"])
        world.program("script", [{"out": "a"}, {"reopen": "out"}, {"out": "b"}, {"child": "daemon"}])
        result = world.backlog(**options).run("alice", "lab", "x", Command(["script"]))
        return result.stdout, result.lost

    assert explore(function).outcomes == {seen}


def test_another_name_is_refused():
    with pytest.raises(AssertionError, match="'pipes' or 'files'"):
        explore(lambda world: world.backlog(spawner="sockets"))


def test_a_timeout_races_an_exit_at_the_same_instant():
    def function(world):
        world.program("build", [{"out": "so far"}, {"sleep": 30}])
        table = world.backlog(PollBudget(5, 20))
        result = table.run("alice", "lab", "x", Command(["build"], timeout_ms=30))
        assert (result.stdout, world.now()) == ("so far", 30)
        return result.exit.number if result.exit == Signalled() else "exit", result.timed_out

    assert explore(function).outcomes == {(9, True), ("exit", False)}
