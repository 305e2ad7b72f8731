"""The table tells the monitor what a snapshot cannot show."""

import pytest

from backlog import Command, Settled, Signalled
from tests.backlog.agent.support import HANG, LONG, SHORT


@pytest.mark.parametrize(
    ("cause", "end"),
    [
        ("halted", lambda table: table.halt()),
        ("stopped", lambda table: table.stop("alice", 1)),
        ("released", lambda table: table.release("alice")),
        ("closed", lambda table: table.close()),
    ],
)
def test_an_observer_hears_the_cause_of_a_kill_while_the_command_still_runs(open_table, cause, end):
    table, heard = open_table(SHORT), []
    table._calls.observers = (lambda member, event: heard.append((event, member.process.look())),)
    table.run("alice", "lab", "hang", HANG)
    end(table)
    table.close()
    assert heard[:2] == [("started", None), (cause, None)]
    assert (heard[-1][0], heard[-1][1].ending) == ("discarding", Signalled())


def test_an_observer_can_read_the_output_before_it_goes_and_then_hears_the_result(open_table):
    table, heard = open_table(LONG), []

    def observe(member, event):
        read = table._calls.reader.read
        heard.append(event if isinstance(event, Settled) else read(member.directory, "out", 0, 99).data)

    table._calls.observers = (observe,)
    verdict = table.run("alice", "lab", "greet", Command(["echo", "hello"]))
    assert heard[1:] == [b"hello\n", verdict]
