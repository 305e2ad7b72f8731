"""A command's input, timeout and shell, the signal that ended it, and peeking at only what is new."""

import os
import pickle
import signal
from enum import Enum, IntEnum
from unittest.mock import patch

import pytest

from backlog import BacklogError, Command, Ended, ExecTool, Settled, Signalled
from backlog.seams import Exit
from tests.backlog.host.support import AT_ONCE, FOR_EVER, finished, sh, until


@pytest.mark.parametrize(
    ("given", "count"),
    [(None, 0), ("", 0), ("é\n", 3), (b"\0\xff", 2), ("x" * 3_000_000, 3_000_000)],
    ids=range(5),
)
def test_input_arrives_whole_and_reaches_no_later_command(open_table, either_spawner, given, count):
    table = open_table(spawner=either_spawner)
    assert int(sh(table, "wc -c", input=given).stdout) == count
    assert sh(table, "true", input=given) == sh(table, "cat") == Settled(Ended(0), "", "")


def test_a_timeout_kills_the_tree_though_nobody_calls_and_keeps_the_output(open_table, either_spawner, sleep):
    table = open_table(AT_ONCE, spawner=either_spawner)
    id = sh(table, f"echo so far; setsid {sleep} & {sleep}", timeout_ms=1000).id
    until(lambda: table.peek("alice", id).stdout)
    until(lambda: not table.processes())
    row = finished(table)
    assert (row.exit, row.timed_out, row.stdout, row.lost) == (Signalled(), True, "so far\n", None)
    assert sleep.running() == []


def test_a_timeout_wakes_the_waiting_call(open_table, sleep):
    assert sh(open_table(FOR_EVER), str(sleep), timeout_ms=1).timed_out


def test_a_command_that_ends_in_time_has_not_timed_out(open_table):
    assert sh(open_table(), "exit 3", timeout_ms=10**30) == Settled(Ended(3), "", "")


def test_the_signal_is_told_and_makes_no_difference_to_equality(open_table):
    exit = sh(open_table(), "kill -USR1 $$").exit
    assert (exit, exit.number, repr(exit), hash(exit)) == (
        Signalled(),
        signal.SIGUSR1,
        "Signalled()",
        hash(Signalled()),
    )


def test_another_shell_can_be_chosen(open_table):
    assert sh(open_table(), "cat <(echo $0)", shell="bash").stdout == "bash\n"


def test_a_command_keeps_its_options_through_pickle_and_its_input_out_of_its_repr():
    command = Command.shell("cat", "/", {"A": "b"}, input="secret", timeout_ms=5)
    assert pickle.loads(pickle.dumps(command)) == command
    assert "secret" not in repr(command)


@pytest.mark.parametrize(
    "bad", [{"input": 3}, {"input": "\ud800"}, {"timeout_ms": 0}, {"timeout_ms": 1.5}, {"shell": 3}]
)
def test_a_bad_option_is_refused(bad):
    with pytest.raises(BacklogError, match="E_INVALID_ARGS"):
        Command.shell("true", **bad)


def test_a_peek_from_an_earlier_end_gives_what_is_new_and_splits_no_character(open_table, gate, sleep):
    table = open_table(AT_ONCE, result_limit=200)
    id = sh(table, rf"printf 'old\342\200'; {gate}; printf '\224new'; seq 1000 >&2; {sleep}").id
    until(lambda: table.peek("alice", id).stdout)
    first = table.peek("alice", id)
    gate.open()
    sleep.wait_for(1)
    until(lambda: table.peek("alice", id).stderr.endswith("1000\n"))
    second = table.peek("alice", id, start=first.end)
    assert (second.stdout, "bytes left out" in second.stderr) == ("—new", True)
    third = table.peek("alice", id, start=second.end)
    assert (third.stdout, third.stderr, third.end) == ("", "", second.end)
    for bad in (0, (1,), (-1, 0), ("1", 0)):
        with pytest.raises(BacklogError, match="E_INVALID_ARGS"):
            table.peek("alice", id, start=bad)


def test_input_is_a_pipe_so_reopening_it_repeats_nothing(open_table):
    line = "test -p /dev/stdin && read first && cat /dev/stdin"
    assert sh(open_table(), line, input="1\n2\n").stdout == "2\n"


def test_members_of_enums_serve_as_names_and_numbers(open_table, sleep):
    owner, limit = Enum("Who", {"ALICE": "alice"}, type=str).ALICE, IntEnum("Limit", {"BIG": 600_000}).BIG
    table = open_table(AT_ONCE, disk_limit=limit)
    sh(table, "echo hi", owner, timeout_ms=limit)
    assert finished(table, owner).stdout == "hi\n"
    with ExecTool(table, owner, "lab") as tool:
        tool.call(Command.shell(str(sleep)))
        sleep.wait_for(1)
    sleep.wait_for(0)


def test_the_environment_is_current_after_a_command_under_an_empty_one(open_table, monkeypatch):
    table = open_table()
    sh(table, "true")
    with patch.dict(os.environ, clear=True):
        assert sh(table, "echo $HOME").stdout == "\n"
    monkeypatch.setenv("LATE", "set")
    assert sh(table, "echo $LATE").stdout == "set\n"


def test_an_exit_keeps_its_attributes_when_a_field_is_replaced():
    exit = Exit(Ended(0), still_writing=True)._replace(survivors=True)
    assert (exit, exit.still_writing) == ((Ended(0), True, False), True)
