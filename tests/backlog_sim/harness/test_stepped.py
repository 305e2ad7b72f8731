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
    with SteppedLauncher() as puppets, open(tmp_path / "out", "ab") as out:

        def start(name="p", stdout=out):
            started.append(subprocess.Popen(puppets.argv(name), stdout=stdout, env={}))
            return puppets.expect(name), started[-1]

        yield start
    for process in started:
        assert process.poll() is not None


def test_a_step_is_done_by_the_time_it_is_confirmed(start, tmp_path):
    puppet, process = start()
    puppet.write("out", b"x" * 1_000_000)
    assert (tmp_path / "out").stat().st_size == 1_000_000
    puppet.reopen("out")
    puppet.write("out", b"\xff")
    assert (tmp_path / "out").read_bytes() == b"\xff"
    puppet.exit(7)
    assert (puppet.pid, process.poll()) == (process.pid, 7)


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
    puppet, process = start()
    puppet.hold_term()
    assert not puppet.has_term()
    process.terminate()
    puppet.on_term(action)
    assert puppet.has_term()
    puppet.take_term()
    assert process.poll() == code


def test_a_killed_puppet_confirms_nothing(start):
    puppet, process = start()
    assert (puppet.alive(), puppet.wait_dead(0)) == (True, False)
    process.kill()
    assert not puppet.alive()
    with pytest.raises(Gone):
        puppet.write("out", b"late")


def test_a_failed_write_is_reported_and_the_puppet_lives(start):
    puppet, process = start(stdout=subprocess.PIPE)
    process.stdout.close()
    with pytest.raises(BrokenPipeError):
        puppet.write("out", b"nobody reads")
    assert puppet.alive()


def test_the_socket_is_private_and_goes_at_close_however_deep_the_directory(tmp_path):
    deep = tmp_path / ("d" * 120)
    deep.mkdir()
    with SteppedLauncher(str(deep)) as puppets:
        directory = Path(puppets.argv("p")[-2]).parent
        assert stat.S_IMODE(directory.stat().st_mode) == 0o700
        assert puppets.arrival(0) is None
    assert not directory.exists()


def test_puppets_die_with_a_harness_that_is_killed():
    harness = """
import shutil, subprocess, sys
from backlog_sim.harness.stepped import Puppets
puppets = Puppets()
subprocess.Popen(puppets.argv("p"))
parent = puppets.expect("p")
pids = parent.pid, parent.child("kid").pid
shutil.rmtree(puppets._directory)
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
