"""Tools for tests on real processes. What lives is asked of psutil, never of the code under test."""

import functools
import os
import select
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

import backlog
from backlog import Command, PollBudget
from backlog.host import PipeSpawner

AT_ONCE = PollBudget(polls=0)
FOR_EVER = PollBudget(polls=1, interval_ms=600_000)
"""A call with this window returns only if the command's end wakes it."""
PATIENCE_S = 20
NOBODY = 65534

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
root_only = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")


def until(condition, seconds=PATIENCE_S):
    """Returns the condition's first true value. It counts its tries, since the clock may be frozen."""
    for _ in range(int(seconds * 100)):
        if value := condition():
            return value
        time.sleep(0.01)
    raise AssertionError(f"still false after {seconds} s: {condition}")


def sh(table, line, owner="alice", scope="lab/room1", **options):
    return table.run(owner, scope, line, Command.shell(line, **options))


def finished(table, owner="alice"):
    [row] = until(lambda: table.harvest(owner))
    return row


def left_open(spawner):
    """The `lost` of a command that leaves a process behind. Only a pipe shows that it is held."""
    return "still_writing" if isinstance(spawner, PipeSpawner) else None


def lives(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Sleepers:
    """Formats as a `sleep` command that no other test or program on the machine runs."""

    def __init__(self):
        self.seconds = f"300.{int.from_bytes(os.urandom(6)):015}"

    def __str__(self):
        return f"sleep {self.seconds}"

    def running(self, program="sleep"):
        everyone = psutil.process_iter(["cmdline"])
        return [p for p in everyone if p.info["cmdline"] == [program, self.seconds]]

    def wait_for(self, count, program="sleep", seconds=PATIENCE_S):
        until(lambda: len(self.running(program)) == count, seconds)

    def kill(self):
        for process in self.running() + self.running("yes"):
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Gate:
    """Formats as a shell command that blocks until the test opens it."""

    def __init__(self, path):
        self.path = path

    def __str__(self):
        return f"until [ -e {self.path} ]; do sleep 0.01; done"

    def open(self):
        self.path.touch()


_PRELUDE = """\
import os, signal, sys, threading, time
from backlog import *
from backlog.host import *
AT_ONCE = PollBudget(polls=0)
def sh(table, line, owner="alice"):
    return table.run(owner, "lab", "test", Command.shell(line))
def say(*words):
    print(*words, flush=True)
def pause():
    say("paused")
    sys.stdin.readline()
"""


class Hosts:
    """Starts programs that use the library, in a directory that any user can reach."""

    def __init__(self, home):
        self.home = home
        self.tmp = home / "tmp"
        self.tmp.mkdir()
        self.tmp.chmod(0o1777)
        self.started = []
        self._prelude = _PRELUDE

    def freeze(self):
        """Later hosts run under freezegun. They import it from a copy, which any user can read."""
        for package in "freezegun", "dateutil":
            self._copy_for_others(Path(find_spec(package).origin).parent)
        if six := find_spec("six"):  # some releases of dateutil need it
            shutil.copy(six.origin, self.home)
        self._prelude = "import freezegun; freezegun.freeze_time('2020-01-01').start()\n" + _PRELUDE

    def argv(self, code, python=sys.executable):
        return [python, "-X", "dev", "-c", self._prelude + textwrap.dedent(code)]

    def start(self, code, *, user=None, python=None, wrapper=(), **options):
        python = python or (sys.executable if user is None else python_for_others())
        source = Path(backlog.__file__).parent
        if python != sys.executable or user is not None:
            source = self._copy_for_others(source)
        if user is not None:
            options |= {"user": user, "group": user, "extra_groups": []}
        host = Host(
            [*wrapper, *self.argv(code, python)],
            env={"PATH": os.defpath, "PYTHONPATH": str(source.parent), "TMPDIR": str(self.tmp)},
            cwd=self.home,
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
            bufsize=0,
        )
        self.started.append(host)
        return host

    def run(self, code, **options):
        return self.start(code, **options).finish()

    def scratch(self):
        return sorted(self.tmp.iterdir())

    def stop(self):
        for host in self.started:
            with host:
                host.kill()

    def _copy_for_others(self, source):
        copy = self.home / source.name
        if not copy.exists():
            shutil.copytree(source, copy)
            for path in (copy, *copy.rglob("*")):
                path.chmod(0o755)
        return copy


class Host(subprocess.Popen):
    def hear(self):
        poll = select.poll()
        poll.register(self.stdout, select.POLLIN)
        assert poll.poll(PATIENCE_S * 1000), "the host said nothing"
        line = self.stdout.readline()
        assert line, self.stderr.read().decode()
        return line.decode().strip()

    def paused(self):
        assert self.hear() == "paused"

    def resume(self):
        self.stdin.write(b"\n")

    def finish(self):
        """The rest of what it says. It must exit cleanly, with no warning, and nothing may hold its pipes."""
        out, err = self.communicate(timeout=3 * PATIENCE_S)
        assert (self.returncode, err.decode()) == (0, ""), err.decode()
        return out.decode().splitlines()


def python_for_others():
    """An interpreter that an ordinary user can run. This one may lie under root's home."""
    return _python_for_others() or pytest.skip("no Python 3.11 that an ordinary user can run")


@functools.cache
def _python_for_others():
    for python in filter(None, [sys.executable, shutil.which("python3", path=os.defpath)]):
        check = [python, "-c", "import sys, ctypes; sys.exit(sys.version_info < (3, 11))"]
        with suppress(OSError, subprocess.CalledProcessError):
            subprocess.run(check, user=NOBODY, group=NOBODY, cwd="/", check=True, capture_output=True)
            return python
    return None


@functools.cache
def _can_run(*argv):
    return bool(shutil.which(argv[0])) and not subprocess.run(argv, capture_output=True).returncode


def namespaces(*flags):
    """The start of a command line that gives a host namespaces of its own."""
    wrapper = ("unshare", "--map-root-user", *flags)
    return wrapper if _can_run(*wrapper, "true") else pytest.skip("namespaces are not allowed here")
