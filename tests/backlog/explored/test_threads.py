"""The table and `Run` on real threads, with a switch possible between any two of their lines."""

import os
import signal
import sys
import threading
import time

import pytest

from backlog import Backgrounded, Backlog, BacklogError, Command, Ended, ExecTool, Settled, Signalled
from backlog.agent import Reply, Run, ToolCall
from backlog.calls import LEFT
from tests.backlog.explored.seams import ECHO, HANG, NO_WINDOW, WINDOW, Host, search

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the seams use pidfds")
KILLED = Settled(Signalled(), "", "")


def race(*calls):
    """What each returns, or the code of the error that it raises."""
    answers = [None] * len(calls)

    def make(index):
        try:
            answers[index] = calls[index]()
        except BacklogError as error:
            answers[index] = error.code

    threads = [threading.Thread(target=make, args=[index]) for index in range(1, len(calls))]
    for thread in threads:
        thread.start()
    make(0)
    for thread in threads:
        thread.join()
    return answers


def on_a_table(window=WINDOW, sink=None):
    """Searches a function of a table and its host, and checks that a close then leaves nothing."""

    def searched(function):
        def execution():
            host = Host()
            with Backlog(window, sink, **host.seams) as table:
                outcome = function(table, host)
            assert table.standing() == []
            host.assert_nothing_is_left()
            return outcome

        return search(execution)

    return searched


def test_a_halt_kills_just_what_it_counts():
    @on_a_table()
    def counts(table, host):
        def halt():
            existed = bool(host.children)
            return existed, table.halt("lab")

        verdict, (existed, count) = race(lambda: table.run("a", "lab", "x", HANG), halt)
        assert count >= existed  # H3
        assert verdict == KILLED if count else isinstance(verdict, Backgrounded)  # H4
        assert len(host.living()) == 1 - count  # H1
        return count

    assert counts == {0, 1}


def test_a_release_reaches_into_the_window():
    @on_a_table()
    def counts(table, host):
        verdict, count, rows = race(
            lambda: table.run("a", "lab", "x", HANG), lambda: table.release("a"), lambda: table.harvest("b")
        )
        assert verdict == LEFT if count else isinstance(verdict, Backgrounded)  # R2
        assert len(host.living()) == 1 - count
        assert rows == table.harvest("a") == []  # R1
        assert len(table.standing()) == 1 - count  # O4
        return count

    assert counts == {0, 1}


def test_a_result_is_delivered_once():
    @on_a_table(NO_WINDOW)
    def winners(table, host):
        id = table.run("a", "lab", "x", ECHO).id
        waited, harvested, other = race(
            lambda: table.wait("a", id, WINDOW), lambda: table.harvest("a"), lambda: table.harvest("b")
        )
        results = harvested + [waited] * (waited not in (LEFT, "E_INVALID_ARGS"))
        assert [(each.exit, each.stdout, each.lost) for each in results] == [(Ended(0), "hi\n", None)]  # O3
        assert other == []  # O2
        return "harvest" if harvested else "wait"

    assert winners == {"harvest", "wait"}


def test_racing_harvests_send_each_chunk_once():
    chunks = []

    @on_a_table(NO_WINDOW, chunks.append)
    def previews(table, host):
        chunks.clear()
        table.run("a", "lab", "x", Command.shell("echo a; echo b; exec sleep 300"))
        race(lambda: table.harvest("a"), lambda: table.harvest("a"))
        time.sleep(1)
        table.harvest("a")
        return b"".join([chunk.data for chunk in chunks])

    assert previews == {b"a\nb\n"}  # L4, L5


def test_a_close_leaves_nothing_of_a_run_that_it_meets():
    @on_a_table()
    def verdicts(table, host):
        verdict, *_ = race(lambda: table.run("a", "lab", "x", HANG), table.close, table.halt)
        host.assert_nothing_is_left()
        return verdict

    assert {LEFT, "E_STORAGE_FATAL"} <= verdicts <= {LEFT, "E_STORAGE_FATAL", KILLED}  # R5


def test_a_stopped_command_is_collected_as_usual():
    @on_a_table(NO_WINDOW)
    def endings(table, host):
        id = table.run("a", "lab", "x", ECHO).id
        stopped, rows = race(lambda: table.stop("a", id), lambda: table.harvest("a"))
        assert stopped is True or (stopped == "E_INVALID_ARGS" and rows)  # C1
        assert not host.living()
        [row] = rows + table.harvest("a")  # C2
        return row.exit

    assert endings == {Ended(0), Signalled()}


def test_a_tool_that_is_closed_during_a_call_leaves_no_command():
    @on_a_table()
    def living(table, host):
        tool = ExecTool(table, "a", "lab")
        race(lambda: tool.call(HANG), tool.close)
        return len(host.living())

    assert living == {0}  # R4


def test_a_halt_from_a_signal_handler_is_carried_out(monkeypatch):
    monkeypatch.setenv("BACKLOG_EXPLORED", os.environ.get("BACKLOG_EXPLORED", "300"))  # few come in a hold

    @on_a_table(NO_WINDOW)
    def counts(table, host):
        counted = []
        table.run("a", "lab", "x", HANG)
        signal.signal(signal.SIGUSR1, lambda *_: counted.append(table.halt()))
        race(lambda: table.harvest("a"), lambda: os.kill(os.getpid(), signal.SIGUSR1))
        assert not host.living()  # R4
        return counted[0]

    assert counts == {0, 1}


def test_a_halt_stops_a_run_and_the_run_that_it_delegates():
    @on_a_table()
    def ends(table, host):
        journals, prompts, halted = {"parent": [], "child": []}, [], []

        def make(owner, call, parent=None):
            def model(prompt):
                prompts.append((owner, bool(halted)))
                return Reply("done") if prompt.turns else Reply("", [call])

            shell = ExecTool(table, owner, "lab")
            tools = {**shell.tools(), "delegate": lambda _: make("child", sleep, root).drive().how}
            return Run(shell, "x", model=model, tools=tools, journal=journals[owner].append, parent=parent)

        sleep = ToolCall("exec", {"shell": "exec sleep 300"})
        root = make("parent", ToolCall("delegate"))
        root.enrol()
        frozen, _ = race(root.drive, lambda: halted.append(table.halt("lab")))
        assert frozen.how == "cancelled"  # D2
        assert sum(late for _, late in prompts) <= 1  # D4: only one that had passed its safe point
        for journal in filter(None, journals.values()):
            kinds = [entry["kind"] for entry in journal]
            calls = ["tool_called", "tool_result"] * kinds.count("tool_called")
            assert kinds == [*calls, "cancel_received", "handoff_written", "run_frozen"]  # D5, D6
        assert not host.living()
        assert all(member.kind == "command" for member in table.standing())  # D3
        return bool(journals["child"]), len(host.children)

    assert ends >= {(False, 0), (True, 0), (True, 1)}
