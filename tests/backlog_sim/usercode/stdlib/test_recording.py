"""Programs that are run for real once, and replayed."""

import os
import subprocess
import sys
import time
from subprocess import PIPE

import psutil
import pytest

from backlog_sim import explore
from backlog_sim.usercode.stdlib import recording
from tests.backlog_sim.usercode.stdlib.helpers import failure, outcomes


def python(code):
    """The import is one that the simulation refuses."""
    return [sys.executable, "-Sc", f"import resource, os, sys, time\n{code}"]


def test_it_runs_once_and_is_replayed(tmp_path):
    code = "open('runs', 'a').write('x'); print(1, flush=True); time.sleep(0.3); sys.exit('two')"

    def function():
        started = time.monotonic()
        done = subprocess.run(python(code), capture_output=True, cwd=tmp_path)
        return done.returncode, done.stdout, done.stderr, time.monotonic() - started >= 0.3

    report = explore(function, stdlib=True, record=["python"], max_executions=10, stuck_after=0.2)
    assert (report.executions, report.outcomes) == (10, {(1, b"1\n", b"two\n", True)})
    assert (tmp_path / "runs").read_text() == "x"
    assert "was recorded" in report.notes[0]


def test_a_host_that_is_held_up_after_the_spawn_does_not_shorten_the_recording(monkeypatch, tmp_path):
    def held_up(*args, **options):
        child = subprocess.Popen(*args, **options)
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        return child

    monkeypatch.setattr(recording, "Popen", held_up)
    run = recording.Run(sys.executable, tuple(python("time.sleep(0.1)")), str(tmp_path), (), b"", True, False)
    recorded = recording.record(run, bool)
    assert recorded.returncode == 0
    assert recorded.end_ms >= 100


def test_each_input_has_its_own_recording():
    def function():
        return subprocess.check_output("printf 'b\\na\\n' | sort; echo c | sort", shell=True)

    assert outcomes(function, record=["sort"], max_executions=10) == {b"a\nb\nc\n"}


def test_an_open_stdin_does_not_hold_it_up():
    def function():
        with subprocess.Popen(python("os.kill(os.getpid(), 15)"), stdin=PIPE) as child:
            return child.wait()

    assert outcomes(function, record=True, max_executions=3) == {-15}


def test_a_program_that_is_not_listed_is_refused():
    assert "record=['uname']" in str(failure(lambda: subprocess.run(["uname"]), record=["sort"]))


def test_python_that_can_be_simulated_is_not_recorded():
    report = explore(lambda: subprocess.call([sys.executable, "-c", "import os"]), stdlib=True, record=True)
    assert (report.outcomes, report.notes) == ({0}, ())


@pytest.mark.parametrize(
    ("code", "said"), [("time.sleep(20)", "ran for"), ("while 1: print('x' * 9999)", "wrote over")]
)
def test_a_run_is_bounded(monkeypatch, code, said):
    monkeypatch.setattr(recording, "MOST_SECONDS", 0.2 if "sleep" in code else 10)
    assert said in " ".join(str(failure(lambda: subprocess.run(python(code)), record=True)).split())


def test_what_it_leaves_behind_is_killed():
    code = "import subprocess; print(subprocess.Popen(['sleep', '20'], process_group=0).pid)"
    (pid,) = outcomes(lambda: int(subprocess.check_output(python(code))), record=True, max_executions=1)
    deadline = time.monotonic() + 5
    with pytest.raises(psutil.NoSuchProcess):  # noqa: PT012
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
        raise psutil.NoSuchProcess(pid)


def test_a_name_alone_is_no_list():
    with pytest.raises(ValueError, match="`record` must be"):
        explore(lambda: None, stdlib=True, record="ls")
