"""Release, poisoning and close, on real processes (R1 to R5)."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from backlog import BacklogError, Command, ExecTool, Settled, Unknown
from backlog.host import FileReader, FileSpawner, ThreadLock
from backlog.table import Table
from tests.backlog.host.support import AT_ONCE, FOR_EVER, PATIENCE_S, sh, until

LEFT = Settled(Unknown("left_the_table"), "", "")


def test_a_released_command_dies_unread(open_table, scratch_root, sleep):
    reads = []

    class Reader(FileReader):
        def read(self, *args):
            reads.append(args)
            return super().read(*args)

    table = open_table(AT_ONCE, reader=Reader())
    sh(table, f"echo secret; {sleep}")
    sleep.wait_for(1)
    assert (table.release("alice"), table.release("alice"), len(table.standing())) == (1, 0, 1)
    sleep.wait_for(0)
    rows = []
    until(lambda: rows.extend(table.harvest("alice")) or not table.standing())
    assert (rows, reads, list(scratch_root.iterdir())) == ([], [], [])


@pytest.mark.parametrize("end", [lambda table: table.release("alice"), lambda table: table.close()])
def test_a_call_in_its_window_is_told_that_its_command_left(open_table, sleep, end):
    table = open_table(FOR_EVER)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(sh, table, f"echo secret; {sleep}")
        sleep.wait_for(1)
        end(table)
        assert call.result(PATIENCE_S) == LEFT
    sleep.wait_for(0)


def test_a_close_during_the_spawn_leaves_the_cleaning_up_to_the_call(open_table, scratch_root, sleep):
    class Spawner(FileSpawner):
        def spawn(self, *args):
            process = super().spawn(*args)
            sleep.wait_for(1)
            table.close()
            return process

    table = open_table(spawner=Spawner())
    assert sh(table, str(sleep)) == LEFT
    assert (sleep.running(), list(scratch_root.iterdir())) == ([], [])


def test_close_reaps_removes_repeats_and_refuses_new_members(open_table, scratch_root, sleep):
    table = open_table(AT_ONCE)
    sh(table, f"{sleep} & {sleep}")
    sleep.wait_for(2)
    pids = table.processes()["alice"]
    table.close()
    assert not any(map(psutil.pid_exists, pids))
    assert list(scratch_root.iterdir()) == []
    table.close()
    for call in lambda: sh(table, "true"), lambda: table.enrol_run("lab", "late"):
        with pytest.raises(BacklogError, match="E_STORAGE_FATAL"):
            call()


def raiser(error):
    def transition(*_):
        raise error

    return transition


def test_a_poisoned_table_refuses_all_but_release_and_close(open_table, monkeypatch, sleep):
    table = open_table(AT_ONCE)
    sh(table, str(sleep), owner="alice")
    sh(table, str(sleep), owner="bob")
    sleep.wait_for(2)
    monkeypatch.setattr(Table, "enrol", raiser(MemoryError()))
    calls = [lambda: table.enrol_run("lab", "x"), table.halt, table.standing, table.processes]
    for call in [*calls, lambda: table.harvest("bob"), lambda: sh(table, "true"), lambda: table.stopping(1)]:
        with pytest.raises(BacklogError, match="E_STORAGE_FATAL"):
            call()
    assert table.release("alice") == 1
    sleep.wait_for(1)
    table.close()
    assert sleep.running() == []


def test_ctrl_c_does_not_poison_the_table(open_table, monkeypatch):
    table = open_table()
    monkeypatch.setattr(Table, "enrol", raiser(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        table.enrol_run("lab", "x")
    assert sh(table, "echo usable").stdout == "usable\n"


@pytest.mark.parametrize("end", [lambda table: table.release("alice"), lambda table: table.halt()])
def test_a_release_or_halt_that_interrupts_a_transition_runs_at_the_unlock(
    open_table, monkeypatch, sleep, end
):
    table, counts = open_table(AT_ONCE), []
    sh(table, str(sleep))
    sleep.wait_for(1)
    monkeypatch.setattr(Table, "leave", lambda *_: counts.append((end(table), len(sleep.running()))))
    table.leave(99)
    assert counts == [(0, 1)]
    sleep.wait_for(0)


@pytest.mark.parametrize("end", [lambda tools: tools[0].close(), list.clear], ids=["closed", "dropped"])
def test_a_tool_that_goes_releases_its_run(open_table, sleep, end):
    tools = [ExecTool(open_table(AT_ONCE), "alice", "lab")]
    tools[0].call(Command.shell(str(sleep)))
    sleep.wait_for(1)
    end(tools)
    sleep.wait_for(0)


def test_the_lock_knows_which_thread_holds_it():
    lock = ThreadLock()
    with ThreadPoolExecutor() as pool, lock:
        assert (lock.held_by_caller(), pool.submit(lock.held_by_caller).result()) == (True, False)
    assert not lock.held_by_caller()
