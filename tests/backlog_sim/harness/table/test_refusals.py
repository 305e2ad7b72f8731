"""What the table says when it refuses. A model reads these words in its tool's result."""

import errno
from unittest.mock import patch

import pytest

from backlog import Backlog, BacklogError, Command, PollBudget, host
from backlog_sim import explore
from backlog_sim.harness.seams import FakeSeams
from backlog_sim.run.subject import Backend, LocalTable
from tests.backlog_sim.playing import backend_of, passes

BUILD = Command(["build"])
SEAMS = {
    "spawner": "PipeSpawner",
    "poller": "ExitPoller",
    "reader": "FileReader",
    "scratch": "TempScratch",
    "lock": "ThreadLock",
}


def refusal(call, *args, **options):
    with pytest.raises(BacklogError) as raised:
        call(*args, **options)
    return str(raised.value)


def test_a_bad_argument_is_named_with_what_to_give():
    def calls(world):
        table = world.backlog()
        budget = "E_INVALID_ARGS: cannot use the wait: 5. Give a PollBudget(polls, interval_ms)."
        assert refusal(table.wait, "alice", 1, 5) == refusal(table.halt, grace=5) == budget
        assert refusal(table.run, "alice", "lab", "x", "make") == (
            "E_INVALID_ARGS: cannot run: 'make'. Give a Command([...]) or a Command.shell('...')."
        )
        assert refusal(Backlog, sink=5) == (
            "E_INVALID_ARGS: cannot use the sink: 5. Give a callable that takes a Chunk."
        )
        assert "use result_limit: 1." in refusal(world.backlog, result_limit=1)
        assert "use disk_limit: 0." in refusal(world.backlog, disk_limit=0)
        world.backlog(disk_limit=1)
        assert Backlog.release(table, ["no name"]) == 0

    explore(calls)


def test_a_handle_that_is_not_the_owners_gets_one_answer_from_every_call():
    def calls(world):
        table = world.backlog()
        for call, action in ((table.wait, "wait for"), (table.peek, "peek at"), (table.stop, "stop")):
            assert refusal(call, "alice", "bg-7") == (
                f"E_INVALID_ARGS: cannot {action} the command: bg-7. "
                "This run has no such command in the background. Its result may have been delivered already."
            )

    explore(calls)


def test_a_command_that_cannot_start_says_why():
    def calls(world):
        world.program("build", [])
        table = world.backlog(PollBudget(0, 20))
        cause = "[Errno 5] refused by an injected fault"
        assert refusal(table.run, "alice", "lab", "x", BUILD) == (
            f"E_STORAGE_FATAL: cannot make a scratch directory: {cause}. "
            "Check that this user can write there, set TMPDIR to another directory, "
            "or give the Backlog scratch=TempScratch(directory)."
        )
        assert refusal(table.run, "alice", "lab", "x", BUILD) == (
            f"E_TOOL_UNAVAILABLE: cannot start the command: 'build' ({cause}). "
            "Check the program's path, and that it may be run."
        )
        table.close()
        assert refusal(table.run, "alice", "lab", "x", BUILD) == (
            "E_STORAGE_FATAL: cannot use the table: it is closed. Make a new Backlog."
        )

    explore(calls, faults=[{"at": "scratch", "nth": 1}, {"at": "spawn"}])


def test_a_command_that_is_too_long_is_not_blamed_on_a_missing_program():
    def calls(world):
        assert refusal(world.backlog().run, "alice", "lab", "x", BUILD).endswith(
            "Shorten the command or its environment. Pass long text as input, or in a file."
        )

    with patch.object(FakeSeams, "start", side_effect=OSError(errno.E2BIG, "Argument list too long")):
        explore(calls)


QUICK = "{programs: {build: [{out: built}]}, actors: {alice: [{run: build, expect: {stdout: built}}]}}"


def test_only_a_seam_that_is_left_out_is_the_hosts():
    for left_out, name in SEAMS.items():

        def table(*args, left_out=left_out, name=name, **seams):
            fake = seams.pop(left_out)
            with patch.multiple(host, **dict.fromkeys(SEAMS.values()) | {name: lambda: fake}):
                return Backlog(*args, **seams)

        passes(QUICK, backend=backend_of(table))


def test_a_table_with_every_seam_given_does_not_load_the_hosts():
    def table(*args, **seams):
        with (
            patch.dict("sys.modules", {"backlog.host": None}),
            patch.dict(vars(__import__("backlog"))) as names,
        ):
            del names["host"]
            return Backlog(*args, **seams)

    passes(QUICK, backend=backend_of(table))


def test_the_default_limits_are_a_mebibyte_and_a_gibibyte():
    made = []

    def table(*args, result_limit, disk_limit, **seams):
        made.append(Backlog(*args, **seams))
        return made[-1]

    passes(QUICK, backend=backend_of(table))
    assert (made[0]._calls.result_limit, made[0]._calls.disk_limit) == (2**20, 2**30)


def test_a_forked_child_neither_releases_nor_closes():
    class Forked(LocalTable):
        def perform(self, request, program):
            if request.verb == "standing":
                with patch("os.getpid", return_value=-1), patch("backlog.backlog.log") as log:
                    assert (self.table.release("alice"), self.table.close()) == (0, None)
                assert not log.method_calls
            return super().perform(request, program)

    text = """
        window: {polls: 0}
        programs: {server: [hang]}
        actors: {alice: [{run: server}, {standing: /}, settle, {alive: server, expect: 1}]}
    """
    passes(text, backend=Backend(Forked))
