"""A kill takes the whole tree and nothing else (H5, H6), and so does the host's death (H7)."""

import os
import shlex
import signal
import subprocess

import pytest

from backlog import Ended, Settled, Signalled
from tests.backlog.host.support import (
    AT_ONCE,
    NOBODY,
    finished,
    left_open,
    linux_only,
    lives,
    namespaces,
    root_only,
    sh,
    until,
)

pytestmark = linux_only
as_each_user = pytest.mark.parametrize(
    "user", [pytest.param(None, id="this user"), pytest.param(NOBODY, id="ordinary user", marks=root_only)]
)
TREES = {
    "child": ("{0} & {0}", 2, "halt()"),
    "own session": ("setsid {0} & {0}", 2, "halt()"),
    "daemon": ("(setsid {0} &)", 1, "release('alice')"),
    "bare daemon": ("(env -i setsid {0} >/dev/null 2>&1 &)", 1, "release('alice')"),
}


@as_each_user
@pytest.mark.parametrize(("line", "count", "call"), TREES.values(), ids=TREES)
def test_a_kill_leaves_no_survivor(hosts, sleep, user, line, count, call):
    host = hosts.start(
        f"""
        with Backlog(PollBudget(2, 20)) as table:
            sh(table, {line.format(sleep)!r})
            pause()
            table.{call}
            pause()
        """,
        user=user,
    )
    host.paused()
    sleep.wait_for(count)
    assert {process.uids().real for process in sleep.running()} == {user or os.getuid()}
    host.resume()
    host.paused()
    sleep.wait_for(0)
    host.finish()


@as_each_user
@pytest.mark.parametrize("spawner", ["FileSpawner", "PipeSpawner"])
def test_a_host_killed_with_sigkill_leaves_no_command_and_no_file(hosts, sleep, user, spawner):
    lines = [line.format(sleep) for line, _, _ in TREES.values()]
    host = hosts.start(
        f"""
        table = Backlog(AT_ONCE, spawner={spawner}())
        for line in {lines!r}:
            sh(table, line)
        assert sh(Backlog(result_limit=200), "seq 1000").stdout_path
        TempScratch().create("not-yet-spawned-into")
        pause()
        """,
        user=user,
        start_new_session=True,
    )
    host.paused()
    sleep.wait_for(6)
    assert len(hosts.scratch()) == 6
    os.killpg(host.pid, signal.SIGKILL)
    until(lambda: not sleep.running() and not hosts.scratch(), seconds=2)


def test_a_dead_host_takes_nothing_of_another_host(hosts, sleep):
    code = f"table = Backlog(AT_ONCE); sh(table, '{sleep}'); say(sh(Backlog(), 'echo $PPID').stdout); input()"
    first, second = hosts.start(code), hosts.start(code)
    watcher = int(first.hear())
    second.hear()
    sleep.wait_for(2)
    first.kill()
    until(lambda: not lives(watcher))
    assert len(sleep.running()) == 1
    assert [path.name.split("-")[1] for path in hosts.scratch()] == [str(second.pid)]


def test_a_halt_spares_other_scopes_tables_and_children_of_the_host(open_table, sleep):
    table = open_table(AT_ONCE)
    line = f"(setsid {sleep} &); {sleep}"
    sh(table, line, scope="lab/a")
    sh(table, line, scope="lab2")
    sh(open_table(AT_ONCE), line, scope="lab/a")
    with subprocess.Popen(str(sleep).split()) as bystander:
        try:
            sleep.wait_for(7)
            assert table.halt("lab") == 1
            assert finished(table).exit == Signalled()
            sleep.wait_for(5)
            assert bystander.poll() is None
        finally:
            bystander.kill()


@pytest.mark.parametrize("call", ["halt('lab')", "release('alice')", "close()"])
def test_what_a_command_leaves_behind_lives_until_it_is_asked_for(open_table, either_spawner, sleep, call):
    table = open_table(spawner=either_spawner)
    assert sh(table, f"{sleep} & echo hi") == Settled(Ended(0), "hi\n", "", lost=left_open(either_spawner))
    assert (table.standing(), table.harvest("alice"), table.halt("other"), table.release("bob")) == (
        [],
        [],
        0,
        0,
    )
    sleep.wait_for(1)
    assert not eval(f"table.{call}")
    sleep.wait_for(0)


def test_a_daemon_with_nothing_left_but_its_mark_is_found(open_table, sleep, gate):
    table = open_table(AT_ONCE)
    sh(table, f"(env -i setsid {sleep} >/dev/null 2>&1 &); {gate}")
    sleep.wait_for(1)  # it has left the session before the watcher first sees it
    gate.open()
    assert finished(table).exit == Ended(0)
    table.release("alice")
    sleep.wait_for(0)


@pytest.mark.parametrize(
    "line",
    [
        "trap '' TERM; {0}",
        "{0} & kill -STOP $$",
        "exec bash -c 'ulimit -x 7; {0}; :'",
        "bash -c 'ulimit -x 7; setsid {0}; :'; :",
        "bash -c 'ulimit -x 7; {0} &'; kill -STOP $$",
    ],
    ids=[
        "ignores SIGTERM",
        "stopped",
        "root lost its mark",
        "child lost mark and session",
        "orphan lost its mark",
    ],
)
def test_a_halt_kills_an_awkward_command(open_table, sleep, line):
    table = open_table(AT_ONCE)
    sh(table, line.format(sleep))
    sleep.wait_for(1)
    table.halt()
    assert finished(table).exit == Signalled()
    sleep.wait_for(0)


def test_a_halt_catches_a_command_that_keeps_starting_daemons(open_table, sleep):
    table = open_table(AT_ONCE)
    sh(table, f"for loop in 1 2; do (for i in $(seq 400); do (setsid {sleep} &); done) & done; {sleep}")
    until(lambda: len(table.processes()["alice"]) > 20)
    table.halt()
    until(lambda: not table.processes())
    assert sleep.running() == []


def test_a_killed_shell_does_not_go_on_to_its_next_line(open_table, sleep):
    table = open_table(AT_ONCE)
    for _ in range(10):
        sh(table, f"({sleep}; echo inner); echo outer")
    sleep.wait_for(10)
    table.halt()
    rows = []
    until(lambda: rows.extend(table.harvest("alice")) or len(rows) == 10)
    assert {(row.exit, row.stdout) for row in rows} == {(Signalled(), "")}


def test_a_kill_after_the_pid_has_been_reused_spares_the_new_process(hosts, sleep):
    """In a pid namespace of its own, a host can choose the next pid."""
    code = f"""
        import subprocess
        def usurp(pid):
            while os.path.exists(f"/proc/{{pid}}"):
                time.sleep(0.01)
            with open("/proc/sys/kernel/ns_last_pid", "w") as last:
                last.write(str(pid - 1))
            usurper = subprocess.Popen(["cat"], stdin=-1, stdout=-1, start_new_session=True)
            assert usurper.pid == pid
            return usurper
        table = Backlog()
        usurpers = [usurp(int(sh(table, "setsid sh -c '{sleep} &'; echo $$").stdout))]
        slow = Backlog(AT_ONCE)
        id = sh(slow, "echo $$").id
        while not slow.peek("alice", id).stdout:
            time.sleep(0.01)
        usurpers.append(usurp(int(slow.peek("alice", id).stdout)))
        say(len(table.processes()["alice"]), table.halt(), slow.halt())
        table.close(), slow.close()
        say(*[usurper.communicate(b"alive")[0].decode() for usurper in usurpers])
    """
    wrapper = namespaces("--pid", "--fork", "--kill-child", "--mount-proc")
    assert hosts.run(code, wrapper=wrapper) == ["1 0 1", "alive alive"]


def test_a_halt_takes_a_nested_host_with_its_commands_and_files(open_table, hosts, sleep):
    inner = hosts.argv(f"sh(Backlog(PollBudget(1, 300000)), '(env -i setsid {sleep} &); {sleep}')")
    middle = hosts.argv(f"Backlog(PollBudget(1, 300000)).run('a', 'lab', 'inner', Command({inner!r}))")
    table = open_table(AT_ONCE)
    sh(table, f"TMPDIR={hosts.tmp} {shlex.join(middle)}")
    sleep.wait_for(2)
    assert {process.pid for process in sleep.running()} < set(table.processes()["alice"])
    assert len(hosts.scratch()) == 2
    table.halt()
    until(lambda: not table.processes())
    assert (sleep.running(), hosts.scratch()) == ([], [])


def test_a_nested_hosts_halt_stays_inside_it(open_table, hosts, sleep):
    inner = hosts.argv(f"table = Backlog(AT_ONCE); sh(table, '{sleep}'); say(table.halt()); table.close()")
    assert sh(open_table(), f"{sleep} & {shlex.join(inner)}") == Settled(
        Ended(0), "1\n", "", lost="still_writing"
    )
    sleep.wait_for(1)


@root_only
def test_a_daemon_that_became_another_user_is_found(open_table, sleep):
    table = open_table()
    sh(table, f"(setsid setpriv --reuid {NOBODY} {sleep} &)")
    sleep.wait_for(1)
    assert table.processes() == {"alice": [sleep.running()[0].pid]}
    table.release("alice")
    sleep.wait_for(0)


def test_without_marks_a_kill_still_takes_the_session_and_says_what_it_cannot(hosts, sleep):
    host = hosts.start(f"""
        import logging, resource
        logging.basicConfig(stream=sys.stdout)
        resource.setrlimit(10, (5, 5))
        table = Backlog()
        sh(table, "{sleep} &")
        pause()
        table.halt()
        pause()
    """)
    assert "RLIMIT_LOCKS" in host.hear()
    host.paused()
    sleep.wait_for(1)
    host.resume()
    host.paused()
    sleep.wait_for(0)
