"""The window, on real processes (W1 to W5, H4, O2)."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from freezegun import freeze_time

from backlog import Backgrounded, Ended, Finished, PollBudget, Settled, Signalled
from tests.backlog.host.support import AT_ONCE, FOR_EVER, PATIENCE_S, finished, sh, until


def test_a_quick_command_wakes_its_caller_and_gets_no_handle(open_table, either_spawner, scratch_root):
    table = open_table(FOR_EVER, spawner=either_spawner)
    assert sh(table, "echo out; echo err >&2; exit 3") == Settled(Ended(3), "out\n", "err\n")
    assert (table.standing(), table.harvest("alice"), list(scratch_root.iterdir())) == ([], [], [])


def test_a_slow_command_runs_on_and_only_its_owner_gets_the_result_once(open_table, gate):
    table, line = open_table(PollBudget(2, 5)), f"{gate}; echo late"
    assert sh(table, line) == Backgrounded(1, line)
    assert table.harvest("alice") == []
    gate.open()
    until(lambda: not table.processes())
    assert table.harvest("bob") == []
    assert finished(table) == Finished(1, line, Ended(0), "late\n", "")
    assert table.harvest("alice") == []


def test_a_hung_command_is_halted_from_another_thread_and_its_call_returns(open_table, sleep):
    table = open_table(FOR_EVER)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(sh, table, f"echo before; {sleep}")
        sleep.wait_for(1)
        assert table.halt("lab") == 1
        assert call.result(PATIENCE_S) == Settled(Signalled(), "before\n", "")


def test_another_commands_end_does_not_cut_a_wait_short(open_table, gate):
    table = open_table(FOR_EVER)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(sh, table, f"(true &); {gate}; echo done")
        until(table.processes)
        sh(table, "true")
        gate.open()
        assert call.result(PATIENCE_S) == Settled(Ended(0), "done\n", "")


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("kill -9 $$", Signalled()),
        ("kill 0", Signalled()),
        ("exit 137", Ended(137)),
        ("exit 255", Ended(255)),
    ],
)
def test_no_number_stands_for_a_signal(open_table, line, ending):
    assert sh(open_table(), line).exit == ending


def test_racing_harvests_deliver_each_result_once(open_table):
    table = open_table(AT_ONCE)
    for number in range(40):
        sh(table, f"echo {number}")
    rows = []

    def harvest(_):
        until(lambda: rows.extend(table.harvest("alice")) or not table.standing())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(harvest, range(4)))
    assert sorted(int(row.stdout) for row in rows) == list(range(40))


def test_a_frozen_clock_changes_nothing(open_table, either_spawner, sleep):
    with freeze_time("2020-01-01"):
        assert sh(open_table(FOR_EVER, spawner=either_spawner), "echo quick").stdout == "quick\n"
        table = open_table(PollBudget(3, 5), spawner=either_spawner, disk_limit=100)
        assert isinstance(sh(table, f"trap '' TERM; setsid {sleep} & {sleep}"), Backgrounded)
        sleep.wait_for(2)
        assert table.halt(grace=PollBudget(2, 5)) == 1
        assert finished(table).exit == Signalled()
        sh(table, f"sleep 0.05; seq 100; {sleep}")
        assert until(lambda: not table.processes())
        table.close()
        sleep.wait_for(0)


def test_the_first_command_of_a_host_works_under_a_frozen_clock(hosts):
    code = """
        import freezegun
        with freezegun.freeze_time("2020-01-01"), Backlog(PollBudget(3, 5)) as table:
            say(type(sh(table, "sleep 300")).__name__)
    """
    assert hosts.run(code) == ["Backgrounded"]


def test_two_tables_in_each_of_two_xdist_workers_keep_their_output_apart(pytester, monkeypatch):
    """All four commands are bg-1, and each waits until all have written."""
    pytester.makepyfile("""
        import os
        from backlog import Backlog, Command, PollBudget

        def test_tables(worker_id):
            with Backlog(PollBudget(0)) as first, Backlog(PollBudget(0)) as second:
                tables = {f"{worker_id}-first": first, f"{worker_id}-second": second}
                for name, table in tables.items():
                    line = f"echo {name}; touch met/{name}; "
                    line += "until [ $(ls met | wc -l) = 4 ]; do sleep 0.01; done"
                    assert table.run("alice", "lab", name, Command.shell(line)).id == 1
                for name, table in tables.items():
                    assert table.wait("alice", 1, PollBudget(1000, 20)).stdout == name + "\\n"
    """)
    pytester.mkdir("met")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.runpytest_subprocess("-p", "xdist.plugin", "-n", "2", "--dist", "each").assert_outcomes(passed=2)
