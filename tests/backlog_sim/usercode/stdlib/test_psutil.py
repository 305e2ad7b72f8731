"""The real psutil, over the simulated /proc."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from tests.backlog_sim.usercode.stdlib.helpers import failure, outcomes


def test_a_tree_is_listed_killed_and_waited_for():
    def function(world):
        shell = subprocess.Popen("sleep 9 & (trap '' TERM; sleep 9) & wait", shell=True)
        time.sleep(1)
        tree = psutil.Process().children(recursive=True)
        names = sorted(process.name() for process in tree)
        for process in tree:
            process.terminate()
        gone, alive = psutil.wait_procs(tree, timeout=1)
        for process in alive:
            process.kill()
        assert not psutil.wait_procs(alive, timeout=1)[1]
        return *names, len(gone), gone and psutil.pid_exists(shell.pid), world.alive()

    assert outcomes(function, max_executions=20) == {("sh", "sleep", "sleep", 2, False, 0)}


def test_a_process_is_described_until_it_is_reaped():
    def function():
        child = subprocess.Popen(["sleep", "9"], cwd="/", env={"A": "b"})
        process = psutil.Process(child.pid)
        seen = process.cmdline(), process.cwd(), process.environ(), process.ppid(), process.status()
        assert seen == (["sleep", "9"], "/", {"A": "b"}, os.getpid(), "sleeping")
        process.kill()
        time.sleep(1)
        assert (process.status(), process.is_running()) == ("zombie", True)
        assert process.wait() == -signal.SIGKILL
        with pytest.raises(psutil.NoSuchProcess):
            psutil.Process(child.pid)
        assert os.stat in os.supports_fd

    assert outcomes(function, max_executions=20) == {None}
    assert os.stat in os.supports_fd


def test_a_fork_between_the_listing_and_the_kill_is_found():
    def function(world):
        shell = psutil.Process(subprocess.Popen("sleep 9; true", shell=True).pid)
        for process in [*shell.children(), shell]:
            process.kill()
        time.sleep(1)
        assert not world.alive()

    assert "starts sh>sleep" in str(failure(function))


def test_what_is_not_there_is_refused_by_name():
    text = str(failure(lambda: psutil.Process(subprocess.Popen(["sleep", "9"]).pid).open_files()))
    assert "read /proc/PID/fd" in text
