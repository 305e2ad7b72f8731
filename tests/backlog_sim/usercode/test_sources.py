"""Which code counts as the user's, and which frames a report shows."""

import importlib.util
import re
import socket
import subprocess
import sys
import threading

import pytest

from backlog_sim import explore
from tests.backlog_sim.usercode.stdlib.helpers import failure, together

SOURCE = """
def call(function):
    function()

def add(count):
    seen = count[0]
    count[0] = seen + 1

def take(lock):
    with lock:
        pass
"""


@pytest.fixture
def named(tmp_path):
    def named(name):
        (path := tmp_path / f"{name}.py").write_text(SOURCE)
        spec = importlib.util.spec_from_file_location(name, path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    return named


def bind():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))


def start_uname():
    subprocess.run(["uname"])


def frames_in(error):
    return re.findall(r'File "[^"]*?([^/"]+)",\s+line \d+, in (\S+)', str(error))


@pytest.mark.parametrize("name", ["coverage_report", "debugpy_setup", "mailbox"])
def test_a_race_is_found_in_a_module_whose_name_is_like_a_tools(named, name):
    module = named(name)

    def function():
        count = [0]
        together(lambda: module.add(count), lambda: module.add(count))
        assert count == [2]

    assert "assert [1] == [2]" in str(failure(function))


@pytest.mark.parametrize("name", ["logging_client", "pdb_tools"])
def test_a_module_whose_name_is_like_a_tools_cannot_leave_the_simulation(named, name):
    module = named(name)
    assert "network socket" in str(failure(lambda: module.call(bind)))
    with pytest.raises(AssertionError, match="started a real thread"):
        explore(lambda world: module.call(threading.Thread(target=int).start))


@pytest.mark.parametrize("name", ["queue_worker", "threading_utils", "mailbox"])
def test_a_real_lock_is_noted_in_a_module_whose_name_is_like_the_librarys(named, name):
    module = named(name)

    def function(world):
        lock = threading.Lock()
        for actor in [world.start(module.take, lock) for _ in range(2)]:
            actor.join()

    report = explore(function)
    assert not report.exhaustive
    assert report.notes[0].startswith(f"{name}.py:10: an actor takes a real lock")


def test_a_search_that_an_import_starts_is_held_to_the_simulation(tmp_path, monkeypatch):
    (tmp_path / "searches_at_import.py").write_text(
        f"from backlog_sim import explore\nfrom {__name__} import bind\nexplore(bind, stdlib=True)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    with pytest.raises(AssertionError, match="network socket"):
        importlib.import_module("searches_at_import")


async def start_uname_in_a_task():
    start_uname()


@pytest.mark.parametrize(
    ("function", "callers"),
    [
        (start_uname, []),
        (lambda: together(start_uname), []),
        (start_uname_in_a_task, ["start_uname_in_a_task"]),
    ],
)
def test_the_stack_of_a_refusal_has_the_users_frames_and_the_innermost(function, callers):
    *theirs, innermost = frames_in(failure(function))
    assert theirs == [("test_sources.py", name) for name in (*callers, "start_uname")]
    assert innermost[0] == "subprocess.py"


def test_the_timeline_ends_at_a_refusal_and_omits_the_unwinding():
    command = [sys.executable, "-c", "import os; os.system('true; uname')"]
    text = str(failure(lambda: subprocess.run(command, capture_output=True)))
    assert re.search(r"starts python\S*>sh", text)
    assert "SIGKILL" not in text
