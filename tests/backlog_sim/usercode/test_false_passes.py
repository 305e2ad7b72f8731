"""What once passed as exhaustive although the search could not see it."""

import asyncio
import contextlib
import logging
import os
import queue
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import Popen
from time import sleep

import pytest

from backlog import Backlog, Command, PollBudget
from backlog.calls import REAPING, Calls
from backlog.guard import Guard
from backlog_sim import explore
from tests.backlog_sim.playing import play

HERE = r"test_false_passes\.py:\d+: "


@pytest.mark.parametrize(
    "start",
    [
        lambda path: Popen(["touch", path]).wait(),
        lambda path: subprocess.run(f"touch {path}", shell=True),
        lambda path: os.system(f"touch {path}"),
        lambda path: os.posix_spawnp("touch", ["touch", path], os.environ),
    ],
)
def test_a_real_process_fails_with_its_line_and_never_runs(start, tmp_path):
    def function(world):
        with contextlib.suppress(Exception):
            start(str(tmp_path / "ran"))

    with pytest.raises(AssertionError, match=HERE + "test started a real process"):
        explore(function)
    assert not list(tmp_path.iterdir())


def test_a_real_table_fails_although_its_watcher_runs_already():
    with Backlog() as table:
        table.run("a", "lab", "warm", Command(["true"]))
        with pytest.raises(AssertionError, match=HERE + "test started a real process"):
            explore(lambda world: table.run("a", "lab", "again", Command(["true"])))


def test_a_pool_that_was_warm_before_the_search_fails():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with pytest.raises(AssertionError, match=HERE + "test used a thread from before the search"):
            explore(lambda world: pool.submit(int) and None)


def test_an_old_thread_that_serves_a_queue_fails():
    work = queue.Queue()
    server = threading.Thread(target=lambda: [done.set() for done in iter(work.get, None)])
    server.start()

    def function(world):
        work.put(done := threading.Event())
        done.wait()

    try:
        while not work.not_empty._waiters:
            time.sleep(0.001)
        with pytest.raises(AssertionError, match=HERE + "test used a thread from before the search"):
            explore(function)
    finally:
        with work.not_empty:
            work.queue.clear()
        work.put(None)
        server.join()


def test_an_event_loop_fails():
    def function(world):
        with contextlib.closing(asyncio.sleep(0)) as coroutine:
            asyncio.run(coroutine)

    with pytest.raises(AssertionError, match=HERE + "test ran an event loop"):
        explore(function)


LOCK, RLOCK = threading.Lock(), threading.RLock()


def take(lock):
    with lock:
        pass


@pytest.mark.parametrize(
    ("between", "said"),
    [
        (lambda: take(LOCK), "takes a real lock"),
        (lambda: take(RLOCK), "takes a real lock"),
        (lambda: sleep(0), "really sleeps"),
    ],
)
def test_a_real_lock_or_sleep_between_a_read_and_a_write_is_not_exhaustive(between, said):
    def function(world):
        count = [0]

        def add():
            seen = count[0]
            between()
            count[0] = seen + 1

        for actor in [world.start(add), world.start(add)]:
            actor.join()
        assert count == [2]

    report = explore(function)
    assert not report.exhaustive
    assert [note for note in report.notes if said in note and "stdlib=True" in note and __name__[-6:] in note]


def test_logging_and_locks_that_hide_nothing_stay_exhaustive(caplog):
    def function(world):
        take(LOCK)
        for actor in [world.start(logging.getLogger("theirs").warning, name) for name in "ab"]:
            actor.join()

    report = explore(function)
    assert (report.exhaustive, report.notes) == (True, ())
    assert {"a", "b"} == set(caplog.messages)


@pytest.mark.parametrize("lock", [LOCK, RLOCK])
def test_a_real_lock_keeps_actors_apart(lock):
    def function(world):
        count = [0]

        def add():
            with lock:
                seen = count[0]
                world.checkpoint()
                count[0] = seen + 1

        for actor in [world.start(add), world.start(add)]:
            actor.join()
        return count[0]

    assert explore(function).outcomes == {2}


def test_a_failure_that_may_come_of_sharing_a_thread_local_names_it():
    def function(world):
        local = threading.local()

        def keep(name):
            local.name = name
            world.checkpoint()
            assert local.name == name

        for actor in [world.start(keep, name) for name in "ab"]:
            actor.join()

    with pytest.raises(AssertionError, match=HERE + "an actor reads a `threading.local`"):
        explore(function)


def test_the_summary_says_why_a_search_is_not_exhaustive(pytester):
    pytester.makepyfile("""
        import time
        def test_sleeps(backlog_world):
            backlog_world.start(lambda: time.sleep(0))
            backlog_world.sleep(1)
    """)
    result = pytester.runpytest_subprocess()
    result.stdout.fnmatch_lines(["not exhaustive: *test_sleeps*", "  *.py:3: an actor really sleeps*"])


def test_a_changed_default_of_the_library_is_noticed(monkeypatch):
    text = "actors: {alice: [poison, {standing: /, expect: {error: E_STORAGE_FATAL}}]}"
    assert play(text).verdict == "passed"
    monkeypatch.setitem(Guard.apply.__kwdefaults__, "even_poisoned", True)
    assert play(text).verdict == "failed"


def leaves_a_daemon(world):
    world.program("daemon", ["hang"])
    world.program("launcher", [{"child": "daemon"}])
    world.backlog(PollBudget(1, 20)).run("a", "lab", "launch", Command(["launcher"]))


def skipping_what_was_left(self, members, budget):
    return AWAIT_DEATHS(self, [member for member in members if not member.spent], budget)


def looking_only_at_roots(self, members, budget):
    for _ in range(REAPING.polls):
        yield None, budget.interval_ms
        if all(member.process.look() for member in members):
            return


AWAIT_DEATHS = Calls.await_deaths


@pytest.mark.parametrize(
    ("faulty", "faults"), [(skipping_what_was_left, []), (looking_only_at_roots, [{"at": "kill", "late": 7}])]
)
def test_a_close_that_ignores_what_a_command_left_behind_fails(monkeypatch, faulty, faults):
    assert explore(leaves_a_daemon, faults=faults).exhaustive
    monkeypatch.setattr(Calls, "await_deaths", faulty)
    with pytest.raises(AssertionError, match=r"(?s)R5.*launcher still lived"):
        explore(leaves_a_daemon, faults=faults)
