"""The hosts that people have: odd settings, threads, forks, other users, and many descriptors."""

import errno
import os
import pty
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from backlog import BacklogError, Command, Ended, PollBudget
from tests.backlog.host.support import (
    AT_ONCE,
    NOBODY,
    linux_only,
    namespaces,
    python_for_others,
    root_only,
    sh,
    until,
)


def test_a_command_sees_the_hosts_directory_environment_and_umask_as_they_are_now(
    open_table, tmp_path, monkeypatch
):
    table = open_table()
    sh(table, "true")
    (tmp_path / "mine").write_text("#!/bin/sh\npwd -P; echo $LATE; umask")
    (tmp_path / "mine").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LATE", "é")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    umask = os.umask(0o027)
    try:
        result = table.run("alice", "lab", "mine", Command(["mine"]))
    finally:
        os.umask(umask)
    assert result.stdout.split() == [str(tmp_path.resolve()), "é", "0027"]


def test_a_relative_directory_starts_from_the_hosts_even_after_a_rename(open_table, tmp_path, monkeypatch):
    (tmp_path / "old/sub").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "old")
    (tmp_path / "old").rename(tmp_path / "new")
    assert sh(open_table(), "pwd -P", cwd="sub").stdout == f"{tmp_path.resolve()}/new/sub\n"


def test_a_given_environment_is_the_whole_of_it_and_its_path_is_searched(open_table):
    table = open_table()
    assert table.run("alice", "lab", "env", Command(["env"], env={"A": "b"})).stdout == "A=b\n"
    with pytest.raises(BacklogError, match="E_TOOL_UNAVAILABLE"):
        table.run("alice", "lab", "env", Command(["env"], env={"PATH": "/nowhere"}))


def test_long_arguments_arrive_whole_from_many_threads(open_table):
    table = open_table()

    def echo(number):
        words = [f"{number}" * 10 ** (number % 6)] * 3
        return table.run("alice", "lab", "echo", Command(["echo", *words])).stdout.split() == words

    with ThreadPoolExecutor(5) as pool:
        assert all(pool.map(echo, range(10)))


@pytest.mark.parametrize(
    ("command", "code", "named"),
    [
        (Command(["no-such-program"]), "E_TOOL_UNAVAILABLE", "no-such-program"),
        (Command([""]), "E_TOOL_UNAVAILABLE", os.strerror(errno.ENOENT)),
        (Command([__file__]), "E_TOOL_UNAVAILABLE", os.strerror(errno.EACCES)),
        (Command(["true"], cwd="/no/such/directory"), "E_TOOL_UNAVAILABLE", "/no/such/directory"),
        (Command(["true", "x" * 10_000_000]), "E_TOOL_UNAVAILABLE", os.strerror(errno.E2BIG)),
        (Command(["echo", "\ud800"]), "E_INVALID_ARGS", r"\ud800"),
    ],
    ids=["missing", "empty", "not executable", "bad directory", "too long", "not encodable"],
)
def test_a_command_that_cannot_start_says_why_and_leaves_nothing(
    open_table, scratch_root, command, code, named
):
    table = open_table(AT_ONCE)
    with pytest.raises(BacklogError) as caught:
        table.run("alice", "lab", "doomed", command)
    assert caught.value.code == code
    assert named in caught.value.subject
    assert (table.standing(), list(scratch_root.iterdir())) == ([], [])
    assert sh(table, "true").id == 2


def test_a_command_outlives_the_thread_that_first_used_the_table(hosts, sleep):
    host = hosts.start(f"""
        table = Backlog(AT_ONCE)
        thread = threading.Thread(target=sh, args=(table, "{sleep}"))
        thread.start(), thread.join()
        later = sh(Backlog(), "sleep 0.1; echo later").stdout.strip()
        say(later, table.harvest("alice"), threading.active_count())
        pause()
    """)
    assert host.hear() == "later [] 1"
    sleep.wait_for(1)


def test_input_is_empty_and_the_hosts_terminal_is_out_of_reach(hosts):
    master, terminal = pty.openpty()
    with open(master, "wb", buffering=0) as keyboard, open(terminal, "rb") as stdin:
        keyboard.write(b"keystroke\n")
        code = """
            import fcntl, termios
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            with Backlog() as table:
                say(sh(table, "cat") == Settled(Ended(0), "", ""))
                say("/dev/tty" in sh(table, "read x </dev/tty").stderr)
            say(input())
        """
        assert hosts.run(code, stdin=stdin, start_new_session=True) == ["True", "True", "keystroke"]


def test_a_host_that_ignores_sigchld_still_gets_the_exit_code(hosts):
    code = "signal.signal(signal.SIGCHLD, signal.SIG_IGN); say(sh(Backlog(), 'exit 3').exit)"
    assert hosts.run(code) == ["Ended(code=3)"]


@linux_only
def test_a_command_inherits_no_ignored_or_blocked_signal_and_no_descriptor(hosts):
    said = hosts.run("""
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGWINCH:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGUSR1])
        os.set_inheritable(os.dup(1), True)
        table = Backlog(spawner=PipeSpawner())
        sh(table, "sleep 300 &")
        masks = table.run("alice", "lab", "masks", Command(["grep", "^Sig[BI]", "/proc/self/status"]))
        say(*[int(mask, 16) & 0x7FFF_FFFF for mask in masks.stdout.split()[1::2]])
        say(*sh(table, "ls /proc/$$/fd").stdout.split())
        table.close()
    """)
    assert said == ["0 0", "0 1 2"]


def test_a_host_with_no_standard_streams_and_a_socket_timeout_works(hosts):
    code = """
        import socket
        socket.setdefaulttimeout(0)
        out = os.dup(1)
        os.closerange(0, 3)
        os.write(out, sh(Backlog(), "cat; echo fine").stdout.encode())
    """
    assert hosts.run(code) == ["fine"]


def test_limits_and_niceness_set_after_first_use_reach_commands_and_spare_older_ones(hosts, sleep):
    host = hosts.start(f"""
        import resource
        table, older = Backlog(), Backlog(AT_ONCE)
        sh(older, "echo kept; {sleep}")
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
        say(*sh(table, "ulimit -Sn; ulimit -Hn").stdout.split())
        say(os.nice(1) == int(sh(table, "nice").stdout))
        pause()
        say(older.peek("alice", 1).stdout.strip())
        pause()
    """)
    assert [host.hear(), host.hear()] == ["200 300", "True"]
    host.paused()
    sleep.wait_for(1)
    host.resume()
    assert host.hear() == "kept"
    host.kill()
    until(lambda: not sleep.running() and not hosts.scratch())


@root_only
def test_a_host_that_drops_root_never_again_runs_a_command_as_root(hosts, sleep):
    code = f"""
        table = Backlog()
        sh(Backlog(AT_ONCE), "true")
        say(sh(table, "{sleep} & id -u").stdout.strip())
        os.setgroups([]), os.setgid({NOBODY}), os.setuid({NOBODY})
        say(*sh(table, "{sleep} & id -u; id -G").stdout.split())
        pause()
    """
    host = hosts.start(code, python=python_for_others())
    assert [host.hear(), host.hear()] == ["0", f"{NOBODY} {NOBODY}"]
    sleep.wait_for(2)
    host.kill()
    until(lambda: not sleep.running() and not hosts.scratch())


def test_descriptors_above_1024_are_no_obstacle(hosts):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
        for _ in range(1500):
            os.dup(0)
        say(sh(Backlog(), "sleep 0.05; echo high").stdout.strip())
    """
    assert hosts.run(code) == ["high"]


@linux_only
def test_a_thousand_commands_fit_under_a_soft_limit_of_1024_descriptors(hosts, sleep):
    host = hosts.start(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 4096))
        with Backlog(AT_ONCE) as table:
            for _ in range(1000):
                table.run("alice", "lab", "sleep", Command("{sleep}".split()))
            say(len(os.listdir("/proc/self/fd")) < 50, len(table.processes()["alice"]), table.halt())
    """)
    assert host.finish() == ["True 1000 1000"]
    assert (sleep.running(), hosts.scratch()) == ([], [])


def test_a_host_that_is_out_of_descriptors_can_still_halt(hosts, sleep):
    code = f"""
        import contextlib, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024))
        table = Backlog(AT_ONCE)
        sh(table, "setsid {sleep} & {sleep}")
        pause()
        with contextlib.suppress(OSError):
            while True:
                os.dup(0)
        say(table.halt())
        pause()
    """
    host = hosts.start(code)
    host.paused()
    sleep.wait_for(2)
    host.resume()
    assert host.hear() == "1"
    sleep.wait_for(0)


def test_a_forked_child_cannot_use_or_harm_an_inherited_table_but_can_make_its_own(hosts, sleep):
    host = hosts.start(f"""
        table = Backlog(AT_ONCE)
        tool = ExecTool(table, "alice", "lab")
        tool.call(Command.shell("echo mine; {sleep}"))
        if not os.fork():
            say(table.release("alice"), table.close(), tool.close())
            for call in table.halt, table.standing, lambda: table.harvest("alice"), lambda: sh(table, "true"):
                try:
                    call()
                except BacklogError as error:
                    say(error.code)
            say(sh(Backlog(), "echo $PPID").stdout.strip())
            sys.exit()
        os.wait()
        pause()
        say(table.peek("alice", 1).stdout.strip(), sh(Backlog(), "echo $PPID").stdout.strip())
    """)
    assert [host.hear() for _ in range(5)] == ["0 None None", *["E_STORAGE_FATAL"] * 4]
    childs_watcher = host.hear()
    host.paused()
    sleep.wait_for(1)
    host.resume()
    text, watcher = host.hear().split()
    assert text == "mine"
    assert watcher != childs_watcher


@pytest.mark.parametrize(
    "fork",
    [
        pytest.param("os.fork()", id="by Python"),
        pytest.param("ctypes.PyDLL(None).fork()", id="by C", marks=linux_only),
    ],
)
def test_a_forked_child_does_not_delay_the_cleaning_up(hosts, sleep, fork):
    host = hosts.start(f"""
        import ctypes
        table = Backlog(AT_ONCE)
        sh(table, "{sleep}")
        if not {fork}:
            pause()
            os._exit(0)
        signal.pause()
    """)
    host.paused()
    sleep.wait_for(1)
    host.send_signal(signal.SIGKILL)
    until(lambda: not sleep.running() and not hosts.scratch(), seconds=2)


def test_a_host_that_becomes_another_program_is_cleaned_up_after(hosts, sleep):
    host = hosts.start(f"table = Backlog(AT_ONCE); sh(table, '{sleep}'); pause(); os.execvp('cat', ['cat'])")
    host.paused()
    sleep.wait_for(1)
    host.resume()
    until(lambda: not sleep.running() and not hosts.scratch())
    assert host.poll() is None


def test_an_exit_handler_can_still_run_a_command(hosts):
    code = """
        import atexit
        atexit.register(lambda: say(sh(table, "echo last").stdout.strip()))
        table = Backlog()
        sh(table, "true")
    """
    assert hosts.run(code) == ["last"]


def test_importing_the_library_loads_no_real_seam_and_other_systems_are_refused_clearly():
    code = """if True:
        import sys, backlog
        print({"backlog.host", "psutil", "subprocess", "socket"} & set(sys.modules))
        sys.platform = "win32"
        try:
            backlog.Backlog()
        except backlog.BacklogError as error:
            print(error.code, error.subject)
    """
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said.splitlines() == ["set()", "E_TOOL_UNAVAILABLE this system is win32"]


@linux_only
@pytest.mark.parametrize("options", [[], ["--files"], ["--faults"]], ids=["pipes", "files", "faults"])
def test_a_short_soak_loses_nothing_and_leaves_nothing(open_table, options):
    if "--faults" in options:
        namespaces("--mount")
    soak = Path(__file__).parents[3] / "benchmarks/soak.py"
    command = Command([sys.executable, soak, "--commands", "400", "--most-seconds", "60", *options])
    result = open_table(PollBudget(4000, 20)).run("alice", "lab", "soak", command)
    assert (result.exit, result.stderr) == (Ended(0), ""), result.stdout
