"""Ctrl-C, signal handlers and finalizers, wherever they strike (W7, R3, R4)."""

import signal

import psutil
import pytest

from tests.backlog.host.support import until


def test_ctrl_c_in_the_window_takes_the_command_down_and_leaves_the_table_usable(hosts, sleep):
    host = hosts.start(f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        table = Backlog(PollBudget(1, 600000))
        try:
            sh(table, "setsid {sleep} & {sleep}")
        except KeyboardInterrupt:
            say(table.standing(), os.listdir("tmp"), sh(table, "echo usable").stdout.strip())
        pause()
    """)
    sleep.wait_for(2)
    host.send_signal(signal.SIGINT)
    assert host.hear() == "[] [] usable"
    sleep.wait_for(0)


def test_ctrl_c_in_a_later_wait_leaves_the_command_in_the_background(hosts, sleep):
    code = f"""
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with Backlog(AT_ONCE) as table:
            sh(table, "{sleep}")
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                table.wait("alice", 1, PollBudget(1, 600000))
            except KeyboardInterrupt:
                say(len(table.standing()), list(table.processes()))
    """
    assert hosts.run(code) == ["1 ['alice']"]


@pytest.mark.parametrize("spawner", ["FileSpawner", "PipeSpawner"])
def test_ctrl_c_at_any_moment_of_a_start_leaves_no_process_member_file_or_descriptor(hosts, sleep, spawner):
    host = hosts.start(f"""
        import warnings
        warnings.simplefilter("ignore", ResourceWarning)  # what Ctrl-C makes the collector close
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        table = Backlog(PollBudget(1, 2000), spawner={spawner}())
        command = Command("{sleep}".split())
        for microseconds in [*range(500, 30000, 1500), *range(1, 1500, 3)]:  # a first start, then spawns
            try:
                signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
                id = table.run("alice", "lab", "sleep", command).id
                table.stop("alice", id), table.wait("alice", id)  # a finalizer swallowed the Ctrl-C
            except KeyboardInterrupt:
                pass
        say(table.standing(), os.listdir("tmp"), sh(table, "echo usable").stdout.strip())
        pause()
    """)
    assert host.hear() == "[] [] usable"
    sleep.wait_for(0)
    assert [file.path for file in psutil.Process(host.pid).open_files() if "memfd" not in file.path] == []


def test_a_signal_handler_may_release_and_halt_in_the_middle_of_any_call(hosts, sleep):
    host = hosts.start(f"""
        table, victims = Backlog(), Backlog(AT_ONCE)
        def handle(*_):
            table.release("bob"), table.halt("elsewhere"), victims.release("alice")
            signal.setitimer(signal.ITIMER_REAL, 0.0007)
        signal.signal(signal.SIGALRM, handle)
        handle()
        for number in range(150):
            sh(victims, "{sleep}")
            sh(table, "{sleep} &", owner="bob")
            assert sh(table, f"echo {{number}}") == Settled(Ended(0), f"{{number}}\\n", "")
            victims.harvest("alice"), table.harvest("alice")
            say(number)
        pause()
    """)
    for number in range(150):  # a hang is one silent round: on a busy machine the whole takes long
        assert host.hear() == str(number)
    host.paused()
    sleep.wait_for(0)
    host.kill()
    until(lambda: not hosts.scratch())
