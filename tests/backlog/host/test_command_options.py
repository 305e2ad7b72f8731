"""A command's input, timeout and shell, the signal that ended it, and peeking at only what is new."""

import pickle
import signal

import pytest

from backlog import BacklogError, Command, Ended, Settled, Signalled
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
