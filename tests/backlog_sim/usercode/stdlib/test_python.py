"""Python as a simulated program, held to the real interpreter."""

import json
import os
import random
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from subprocess import PIPE
from unittest import mock

import pytest

from backlog_sim import explore
from tests.backlog_sim.usercode.stdlib.helpers import failure, outcomes

ENV = {"PATH": os.path.dirname(sys.executable) + ":/usr/bin:/bin", "LANG": "C.UTF-8", "A": "b"}
CODES = [
    "import sys; print(sys.argv, __name__, input('? '), sys.stdin.read()); sys.exit(3)",
    "import sys; print('out'); print('err', file=sys.stderr); sys.exit('bye')",
    "import os; print('lost'); os.write(1, b'kept'); os._exit(7)",
    "import os; print('x' * 9000); os._exit(0)",
    "class Mine(Exception): pass\ndef f(): raise Mine('no')\ntry: 1 / 0\nfinally: f()",
    "class Last:\n def __del__(self): print('finalized')\nlast = Last()",
    "import fcntl, os; r, w = os.pipe(); print(fcntl.fcntl(w, 1031, 5000)); os.set_blocking(w, False)\n"
    "print(os.write(w, bytes(9999)))",
    "import subprocess; subprocess.run(['true'], executable='/no/such')",
    "import os; os.posix_spawn('/bin/true', ['true'], {'a=b': 'c'})",
    "import subprocess; subprocess.run(['true'], env={'a': '\\0'})",
    "def (",
    "import no_such_module",
    "raise KeyboardInterrupt",
    "import os; os.kill(os.getpid(), 15); os.write(1, b'late')",
    "import os; os.close(1); print('x')",
    "import os, subprocess; os.environ['B'] = 'c'; os.mkdir('d'); os.chdir('d')\n"
    "subprocess.run('echo $A$B; pwd', shell=True); os.chdir('..'); os.rmdir('d')",
    "import os, pathlib; f = open('f', 'w+'); f.write('abc'); f.seek(1); print(f.fileno(), f.read())\n"
    "open('f', 'a').write('d'); print(pathlib.Path('f').read_text()); open('gone')",
    "import atexit, threading, time; atexit.register(print, 'last')\n"
    "threading.Thread(target=time.sleep, args=(99,), daemon=True).start()\n"
    "threading.Timer(0.1, lambda: print(threading.current_thread().name) or 1 / 0).start()",
    "import os, signal as s; s.signal(14, lambda *a: os._exit(4)); s.setitimer(0, 0.05); s.pause()",
    "import subprocess, sys; print(subprocess.check_output([sys.executable, '-c', 'print(1)']))",
    "from os.path import *; import time; print(basename('a/b'), time.strptime('2001', '%Y')[0])",
    "import logging; logging.basicConfig(level=10); logging.getLogger('a').debug('b %s', 1)",
    "import optparse, sys; print(optparse.OptionParser().parse_args()[1], 'optparse' in sys.modules)",
    "import tempfile\nwith tempfile.TemporaryFile() as f: f.write(b'a'); f.seek(0); print(f.read())",
]


def agree(function):
    assert outcomes(function, max_executions=4, max_lag_ms=0) == {function()}


def run(command, cwd, **options):
    done = subprocess.run(
        command, input=b"a\nb\n", stdout=PIPE, stderr=subprocess.STDOUT, cwd=cwd, env=ENV, **options
    )
    # Source lines in a traceback differ between Pythons, and so does the line in `subprocess` that raises.
    return done.returncode, re.sub(rb'(?m)^(    |  File "/).*\n', b"", done.stdout)


@pytest.mark.parametrize("code", CODES, ids=range(len(CODES)))
def test_code_does_what_it_really_does(code, tmp_path):
    agree(lambda: run([sys.executable, "-S", "-c", code, "-x"], tmp_path))


@pytest.mark.parametrize(
    "line",
    [
        f"python3 -uSc {shlex.quote(CODES[1])}; echo $?",
        "python -I -B script.py a | cat; ./script.py b",
        "echo 'print(6 * 7)' | python -E -; python --version; python gone.py",
    ],
)
def test_command_lines_do_what_they_really_do(line, tmp_path):
    script = tmp_path / "script.py"
    script.write_text("#!/usr/bin/env python3\nimport sys\nprint(sys.argv, __file__)")
    script.chmod(0o755)
    agree(lambda: run(line, tmp_path, shell=True))


@pytest.mark.parametrize("waits", ["time.sleep(99)", "while True: pass", "sys.stdin.read()"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_signals_do_what_they_really_do(waits, number):
    code = (
        "import signal, sys, time\nsignal.signal(15, lambda *_: sys.exit(5))\n"
        "signal.signal(2, signal.default_int_handler)\n"
        f"try:\n print(flush=True)\n {waits}\nfinally: print('tidy')"
    )

    def function():
        with subprocess.Popen([sys.executable, "-Sc", code], stdin=PIPE, stdout=PIPE, stderr=PIPE) as child:
            child.stdout.readline()
            time.sleep(0.01)
            child.send_signal(number)
            return child.wait(), child.stdout.read()

    agree(function)


@pytest.mark.parametrize("code", ["n = 0\nwhile True: n += 1", "stop = 0\nwhile not stop: pass"])
def test_an_endless_loop_reaches_a_long_timeout(code):
    def function():
        with pytest.raises(subprocess.TimeoutExpired):
            subprocess.run([sys.executable, "-c", code], timeout=30, stdout=PIPE)
        return "timed out"

    assert outcomes(function, max_executions=2) == {"timed out"}


def test_a_trap_races_with_the_signal():
    def function():
        child = subprocess.Popen([sys.executable, "-c", "import signal; signal.signal(15, signal.SIG_IGN)"])
        time.sleep(0.01)
        child.terminate()
        return child.wait()

    assert outcomes(function) == {0, -15}


def test_its_lines_do_not_multiply_the_search():
    def executions(code):
        return explore(lambda: subprocess.call([sys.executable, "-c", code]), stdlib=True).executions

    assert executions("for n in range(50):\n m = n\n m += 1") == executions("pass")


def test_a_killed_program_never_runs_again(tmp_path):
    code = "import os\ntry:\n while True: print(flush=True)\nfinally: os.mkdir(os.environ['TO'])"

    def function():
        env = {"TO": str(tmp_path / "made")}
        with subprocess.Popen([sys.executable, "-c", code], stdout=PIPE, env=env) as child:
            child.stdout.read(1)
            child.kill()
            return child.wait()

    assert outcomes(function, max_executions=5) == {-9}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("last", ["time.sleep(99)", "import ctypes"])
def test_nothing_leaks_into_the_test(tmp_path, last):
    code = (
        "import os, random, sys, threading, time\n"
        "os.environ['LEAK'] = '1'; os.chdir('/'); sys.path.append('x'); sys.argv.append('x')\n"
        "threading.Thread(target=time.sleep, args=(99,)).start(); random.seed(5); sys.stdout = None\n"
        f"os.closerange(0, 999); {last}"
    )

    def state():
        variables = (
            os.getcwd(),
            dict(os.environ),
            sys.path,
            sys.argv,
            id(sys.stdout),
            threading.active_count(),
        )
        return json.dumps([variables, os.listdir("/proc/self/fd")[:3], hash(random.getstate())])

    def function():
        before = state()
        subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path)
        try:
            time.sleep(1)
        finally:
            same.append(state() == before)

    same, before, descriptors = [], state(), os.listdir("/proc/self/fd")
    (failure if "import" in last else outcomes)(function, max_executions=3)
    assert set(same) == {True}
    assert (state(), os.listdir("/proc/self/fd")) == (before, descriptors)


def test_a_mock_in_the_test_does_not_reach_it():
    def function():
        with mock.patch("time.sleep") as sleep:
            subprocess.check_call([sys.executable, "-c", "import time; time.sleep(1)"])
        return sleep.called

    assert outcomes(function, max_executions=1) == {False}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["-c", "try: import resource\nexcept BaseException: pass"], "`import resource`"),
        (["-c", "from os import setuid"], "`os.setuid`"),
        (["-c", "import subprocess; subprocess.os.umask"], "`os.umask`"),
        (["-c", "import json; json.leak = 1"], "a change to `json.leak`"),
        (["-c", "import json; setattr(json.JSONEncoder, 'leak', 1)"], "a change to `JSONEncoder.leak`"),
        (["-c", "import os; os.listdir(3)"], "`os.listdir` on a descriptor"),
        (["-c", "import subprocess; subprocess.run('uname')"], "started the program"),
        (["-m", "this"], "`python -m` with a module of the standard library"),
    ],
)
def test_what_could_change_the_real_process_is_refused(words, said):
    text = " ".join(str(failure(lambda: subprocess.run([sys.executable, *words]))).split())
    assert re.search(rf"test_python\.py:\d+: .*{said}.*not simulated.*record=", text)
