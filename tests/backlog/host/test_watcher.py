"""The watcher keeps out of the host's way, and the host copes without it."""

import gc
import os
import select
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from backlog import BacklogError, Command, Ended, Settled, Signalled, Unknown
from backlog.host import ExitPoller, FileSpawner, TempScratch
from tests.backlog.host.support import (
    AT_ONCE,
    FOR_EVER,
    PATIENCE_S,
    finished,
    linux_only,
    lives,
    sh,
    until,
)


def watcher_of(table):
    return psutil.Process(int(sh(table, "echo $PPID", owner="probe").stdout))


def kill_and_wait(watcher):
    watcher.kill()
    until(lambda: not lives(watcher.pid))


def is_readable(fd, seconds=0):
    poll = select.poll()
    poll.register(fd, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


@pytest.fixture
def spawn(tmp_path):
    return lambda line: FileSpawner().spawn(Command.shell(line), TempScratch(tmp_path).create("x"), 1 << 20)


@linux_only
def test_the_watcher_is_no_child_holds_nothing_of_the_hosts_and_ends_with_it(hosts, sleep):
    host = hosts.start(f"""
        os.set_inheritable(os.dup(1), True)
        table = Backlog()
        say(sh(table, "{sleep} & echo $PPID").stdout.strip())
        pause()
    """)
    watcher = psutil.Process(int(host.hear()))
    assert psutil.Process(host.pid).children() == []
    assert (watcher.cwd(), watcher.num_threads()) == ("/", 1)
    assert os.getsid(watcher.pid) != os.getsid(host.pid)
    host.paused()
    os.kill(watcher.pid, signal.SIGSTOP)
    try:
        host.finish()  # its pipes reach their end while the watcher still exists
    finally:
        watcher.resume()
    until(lambda: not lives(watcher.pid))
    assert sleep.running() == []


def test_the_watcher_shrugs_off_signals_meant_for_others(open_table):
    table = open_table()
    line = "for name in HUP INT QUIT TERM USR1 PIPE; do kill -$name $PPID; done; echo $PPID"
    assert int(sh(table, line).stdout) == watcher_of(table).pid


def test_when_the_watcher_dies_a_waiting_call_gives_up_and_kills_and_the_next_works(open_table, sleep):
    table = open_table(FOR_EVER)
    watcher = watcher_of(table)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(sh, table, f"echo so far; setsid {sleep} & {sleep}")
        sleep.wait_for(2)
        until(table.processes)
        watcher_of(table)  # by its answer, it has drained what was written before
        watcher.kill()
        assert call.result(PATIENCE_S) == Settled(Unknown("wait_refused"), "so far\n", "", lost="unreadable")
    sleep.wait_for(0)
    assert watcher_of(table).pid != watcher.pid


@linux_only
def test_a_kill_needs_no_watcher(open_table, sleep):
    table = open_table()
    sh(table, f"(env -i setsid {sleep} &)")
    sleep.wait_for(1)
    kill_and_wait(watcher_of(table))
    table.release("alice")
    sleep.wait_for(0)


def test_a_halt_and_a_harvest_do_not_wait_for_a_busy_watcher(open_table, sleep):
    table, watcher = open_table(AT_ONCE), watcher_of(open_table())
    sh(table, f"{sleep} & {sleep}")
    sleep.wait_for(2)
    watcher.suspend()
    try:
        assert (table.harvest("alice"), table.halt()) == ([], 1)
        sleep.wait_for(0)
    finally:
        watcher.resume()
    assert finished(table).exit == Signalled()


def test_a_result_that_was_known_survives_the_watcher(open_table, spawn):
    process = spawn("exit 4")
    until(process.look)
    kill_and_wait(watcher_of(open_table()))
    assert process.look() == (Ended(4), False, False)


def test_a_new_watcher_takes_over_the_scratch_directories(hosts):
    host = hosts.start("""
        table = Backlog(result_limit=200)
        sh(table, "seq 1000")
        say(sh(table, "echo $PPID").stdout.strip())
        pause()
        sh(Backlog(scratch=TempScratch("tmp/elsewhere")), "true")
        os.rmdir("tmp/elsewhere")
        pause()
    """)
    watcher = psutil.Process(int(host.hear()))
    host.paused()
    kill_and_wait(watcher)
    host.resume()
    host.paused()
    assert len(hosts.scratch()) == 1
    host.kill()
    until(lambda: not hosts.scratch())


@pytest.mark.parametrize(("python", "cause"), [("/no/python", "No such file"), ("false", "did not answer")])
def test_a_watcher_that_cannot_start_is_not_blamed_on_the_command(hosts, python, cause):
    said = hosts.run(f"""
        table = Backlog()
        real, sys.executable = sys.executable, {python!r}
        try:
            sh(table, "true")
        except BacklogError as error:
            say(error.code, error.subject)
        sys.executable = real
        say(table.standing(), os.listdir("tmp"), sh(table, "true").exit)
    """)
    assert said[0].startswith("E_STORAGE_FATAL")
    assert cause in said[0]
    assert said[1] == "[] [] Ended(code=0)"


@linux_only
def test_a_watcher_that_is_out_of_descriptors_refuses_new_commands_and_keeps_the_old(hosts, sleep):
    code = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (150, 150))
        with Backlog(AT_ONCE) as table:
            try:
                while True:
                    sh(table, "{sleep}")
            except BacklogError as error:
                say(error.code, "Too many open files" in error.subject, table.harvest("alice"))
        say(sh(Backlog(), "true").exit)
    """
    assert hosts.run(code) == ["E_STORAGE_FATAL True []", "Ended(code=0)"]


def test_a_command_that_cannot_open_its_files_is_a_storage_error(tmp_path):
    with pytest.raises(BacklogError, match="E_STORAGE_FATAL"):
        FileSpawner().spawn(Command(["true"]), str(tmp_path / "gone"), 100)


def test_a_handle_that_is_dropped_takes_its_tree_along(spawn, sleep):
    process = spawn(str(sleep))
    sleep.wait_for(1)
    del process
    gc.collect()
    sleep.wait_for(0)


def test_a_disposed_handle_neither_kills_nor_takes_on_a_later_commands_ending(spawn, sleep, gate):
    old = spawn(f"{sleep} & {gate}; exit 1")
    old.dispose()
    old.dispose()
    later = [spawn("exit 2"), spawn("exit 3")]
    assert [until(process.look).ending for process in later] == [Ended(2), Ended(3)]
    assert FileSpawner().kill([old]) == {}
    gate.open()
    ExitPoller().wait(old, 300)
    assert old.look() is None
    assert [process.look().ending for process in later] == [Ended(2), Ended(3)]
    sleep.wait_for(1)


def test_every_watch_becomes_readable_at_the_end_even_after_a_dispose(spawn, gate):
    process, poller = spawn(str(gate)), ExitPoller()
    with poller.watch(process) as first, poller.watch(process) as second:
        process.dispose()
        assert not is_readable(first)
        assert not is_readable(second)
        gate.open()
        assert is_readable(first, PATIENCE_S)
        assert is_readable(second, PATIENCE_S)
    with poller.watch(process) as late:
        assert is_readable(late, PATIENCE_S)


def test_waiting_again_and_again_leaks_no_descriptor_in_the_watcher(open_table, spawn, sleep):
    table, process, poller = open_table(), spawn(str(sleep)), ExitPoller()
    watcher = watcher_of(table)
    before = watcher.num_fds()
    with poller.watch(process):
        for _ in range(50):
            with poller.watch(process), poller.watch(process):
                pass
    watcher_of(table)
    until(lambda: watcher.num_fds() < before + 5)
    FileSpawner().kill([process])


def test_the_poller_also_wakes_for_another_spawners_process():
    class Foreign:
        looks = 0

        def look(self):
            self.looks += 1
            return "ended" if self.looks > 3 else None

    process, poller = Foreign(), ExitPoller()
    with poller.watch(process) as fd:
        assert not is_readable(fd)
    poller.wait(process, 600_000)
    assert process.looks == 4
    with poller.watch(process) as fd:
        assert is_readable(fd)


@linux_only
def test_the_watcher_holds_no_copy_of_a_secret_for_commands_to_read(hosts):
    said = hosts.run("""
        os.environ["LOADED_LATE"] = "secret"
        os.environ["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "/no/libraries")
        seen = Backlog().run("alice", "lab", "look", Command.shell("cat /proc/$PPID/environ", env={})).stdout
        say("LOADED_LATE" in seen, "LD_LIBRARY_PATH" in seen)
    """)
    assert said == ["False True"]


@linux_only
@pytest.mark.parametrize("replacements", [1, 2])
def test_trees_of_a_dead_watcher_die_with_the_host_once_another_has_started(hosts, sleep, replacements):
    host = hosts.start(f"""
        table = Backlog()
        sh(table, "(env -i setsid {sleep} >/dev/null 2>&1 &)")
        while True:
            say(sh(table, "echo $PPID", owner="probe").stdout.strip())
            sys.stdin.readline()
    """)
    for _ in range(replacements):
        kill_and_wait(psutil.Process(int(host.hear())))
        host.resume()
    host.hear()
    sleep.wait_for(1)
    host.kill()
    sleep.wait_for(0)


def test_a_stopped_watcher_is_continued_by_whatever_needs_it(open_table):
    table, background = open_table(FOR_EVER), open_table(AT_ONCE)
    watcher = watcher_of(table)
    try:
        watcher.suspend()
        assert sh(table, "echo started").stdout == "started\n"
        assert len(sh(table, "kill -STOP $PPID; head -c 500000 /dev/zero").stdout) == 500_000
        sh(background, "kill -STOP $PPID; echo harvested")
        assert finished(background).stdout == "harvested\n"
    finally:
        watcher.resume()


def test_a_watcher_that_cannot_be_continued_costs_one_error_and_is_replaced(hosts, sleep):
    host = hosts.start(f"""
        from backlog.host import link
        table = Backlog()
        say(sh(table, "{sleep} >/dev/null 2>&1 & echo $PPID").stdout.strip())
        pause()
        link.Link.rouse = lambda self: not self.is_lost()  # as under a debugger, or on a disk that hangs
        patience, link.PATIENCE_MS = link.PATIENCE_MS, 300
        try:
            sh(table, "{sleep}")
        except BacklogError as error:
            say(error.code, error.subject, table.standing())
        link.PATIENCE_MS = patience
        say(sh(table, "echo next").stdout.strip())
        pause()
    """)
    watcher = psutil.Process(int(host.hear()))
    host.paused()
    watcher.suspend()
    try:
        host.resume()
        assert [host.hear(), host.hear()] == ["E_STORAGE_FATAL it has not answered for 0.3 s []", "next"]
        sleep.wait_for(1)
        host.kill()
        until(lambda: not sleep.running() and not hosts.scratch())
    finally:
        watcher.resume()
    until(lambda: not lives(watcher.pid))
    assert sleep.running() == []


def test_a_watcher_that_reads_no_request_blocks_no_call_for_ever(hosts):
    said = hosts.run("""
        from backlog.host import inherited, link, watchers, wire
        ours = watchers.this_host().link(inherited.current())
        link.Link.rouse, link.PATIENCE_MS = lambda self: True, 200
        os.kill(ours.pid, signal.SIGSTOP)
        try:
            while ours.doom([1]):  # until the socket is full
                pass
            ours.ask((wire.NOTIFY, 1))
        except TimeoutError as error:
            say(error)
        finally:
            os.kill(ours.pid, signal.SIGCONT)
    """)
    assert said == ["it has not answered for 0.2 s"]
