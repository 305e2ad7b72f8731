import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from backlog_sim.harness.stepped import Gone, SteppedLauncher, eventually


@pytest.fixture
def start(tmp_path):
    started = []
    with SteppedLauncher() as launcher, open(tmp_path / "out", "ab") as out:

        def start(name="p", stdout=out):
            started.append(subprocess.Popen(launcher.argv(name), stdout=stdout, env={}))
            return launcher.expect(name), started[-1]

        yield start
    for process in started:
        assert process.poll() is not None


def test_a_step_is_done_by_the_time_it_is_confirmed(start, tmp_path):
    stepped, process = start()
    stepped.write("out", b"x" * 1_000_000)
    assert (tmp_path / "out").stat().st_size == 1_000_000
    stepped.reopen("out")
    stepped.write("out", b"\xff")
    assert (tmp_path / "out").read_bytes() == b"\xff"
    stepped.exit(7)
    assert (stepped.pid, process.poll()) == (process.pid, 7)


def test_a_child_outlives_its_parent_and_shares_its_output(start, tmp_path):
    parent, _ = start()
    parent.on_term("ignore")
    child = parent.child("kid")
    parent.exit(0)
    child.write("out", b"still here")
    assert (tmp_path / "out").read_bytes() == b"still here"
    os.kill(child.pid, signal.SIGTERM)
    assert child.wait_dead()


@pytest.mark.parametrize(("action", "code"), [(None, -signal.SIGTERM), (3, 3), ("ignore", None)])
def test_a_held_sigterm_lands_when_it_is_taken(start, action, code):
    stepped, process = start()
    stepped.hold_term()
    assert not stepped.has_term()
    process.terminate()
    stepped.on_term(action)
    assert stepped.has_term()
    stepped.take_term()
    assert process.poll() == code


def test_a_killed_stepped_process_confirms_nothing(start):
    stepped, process = start()
    assert (stepped.alive(), stepped.wait_dead(0)) == (True, False)
    process.kill()
    assert not stepped.alive()
    with pytest.raises(Gone):
        stepped.write("out", b"late")


def test_a_failed_write_is_reported_and_the_stepped_process_lives(start):
    stepped, process = start(stdout=subprocess.PIPE)
    process.stdout.close()
    with pytest.raises(BrokenPipeError):
        stepped.write("out", b"nobody reads")
    assert stepped.alive()


def test_the_socket_is_private_and_goes_at_close_however_deep_the_directory(tmp_path):
    deep = tmp_path / ("d" * 120)
    deep.mkdir()
    with SteppedLauncher(str(deep)) as launcher:
        directory = Path(launcher.argv("p")[-2]).parent
        assert stat.S_IMODE(directory.stat().st_mode) == 0o700
        assert launcher.arrival(0) is None
    assert not directory.exists()


def test_stepped_processes_die_with_a_harness_that_is_killed():
    harness = """
import shutil, subprocess, sys
from backlog_sim.harness.stepped import SteppedLauncher
launcher = SteppedLauncher()
subprocess.Popen(launcher.argv("p"))
parent = launcher.expect("p")
pids = parent.pid, parent.child("kid").pid
shutil.rmtree(launcher._directory)
print(*pids, flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", harness], stdin=-1, stdout=-1) as host:
        processes = [psutil.Process(int(pid)) for pid in host.stdout.readline().split()]
        host.kill()
    assert len(processes) == 2
    assert eventually(lambda: all(map(_is_dead, processes)))


def _is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
