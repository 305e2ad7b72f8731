"""Exceptions, and actors that leave the simulation."""

import contextlib
import datetime
import signal
import sys
import threading
import time
import traceback
from time import sleep

import pytest

from backlog_sim import explore


def throw(error):
    raise error


def test_an_exception_that_nothing_joins_fails_with_its_own_traceback():
    with pytest.raises(AssertionError, match="nothing joined it") as failed:
        explore(lambda world: world.start(throw, KeyError("lost")) and None)
    assert [frame.name for frame in traceback.extract_tb(failed.value.__cause__.__traceback__)] == ["throw"]


def test_an_exception_is_reported_in_place_of_the_deadlock_that_it_causes():
    def function(world):
        world.start(throw, KeyError("the cause"))
        world.event().wait()

    with pytest.raises(AssertionError, match=r"(?s)the cause.*test waits for event"):
        explore(function)


def test_catching_everything_neither_hides_a_failure_nor_stops_the_unwinding():
    def function(world):
        def stubborn():
            while True:
                with contextlib.suppress(BaseException):
                    world.sleep(1)

        world.start(stubborn)
        world.sleep(1)
        with contextlib.suppress(BaseException):
            world.start(throw, AssertionError("seen")).join()

    with pytest.raises(AssertionError, match="seen"):
        explore(function)


@pytest.mark.parametrize(
    "kind", [KeyboardInterrupt, pytest.skip.Exception, pytest.xfail.Exception, pytest.exit.Exception]
)
def test_what_ends_a_test_passes_through_after_the_others_are_unwound(kind):
    unwound = []

    def function(world):
        try:
            world.start(throw, kind("now")).join()
        finally:
            unwound.append(True)

    with pytest.raises(kind):
        explore(function)
    assert unwound == [True]


async def coroutine(world):
    pass


def generator(world):
    yield


@pytest.mark.parametrize("lazy", [coroutine, generator])
def test_a_function_that_would_not_run_is_refused(lazy):
    for function in (lazy, lambda world: lazy(world), lambda world: world.start(lazy, world)):
        with pytest.raises(TypeError, match="runs none of its code"):
            explore(function)


def test_a_real_thread_is_refused_even_if_the_error_is_caught():
    profiler = threading.getprofile()

    def function(world):
        with contextlib.suppress(Exception):
            thread = threading.Thread(target=int)
            thread.start()
            thread.join()

    with pytest.raises(AssertionError, match=r"(?s)started a real thread.*in function"):
        explore(function)
    assert threading.getprofile() is profiler


def test_a_real_thread_is_refused_even_if_the_search_ends_before_it_gets_to_run():
    tracer, may_run, thread = threading.gettrace(), threading.Event(), threading.Thread(target=int)

    def hold_back(*_):
        may_run.wait()

    def function(world):
        threading.settrace(hold_back)
        thread.start()

    try:
        with pytest.raises(AssertionError, match="started a real thread"):
            explore(function)
    finally:
        threading.settrace(tracer)
        may_run.set()


def blocks(world):
    threading.Event().wait()


def spins(world):
    while True:
        pass


def will_not_stop(world):
    while True:
        with contextlib.suppress(BaseException):
            time.sleep(60)


@pytest.mark.parametrize("function", [blocks, spins, will_not_stop])
def test_a_stuck_actor_gets_an_error_with_its_stack(function):
    handler, threads = signal.getsignal(signal.SIGURG), set(threading.enumerate())
    with pytest.raises(AssertionError, match=rf"(?s)blocked on something real.*in {function.__name__}"):
        explore(function, stuck_after=0.1)
    assert signal.getsignal(signal.SIGURG) == handler
    assert set(threading.enumerate()) <= threads  # an earlier test's thread may have ended meanwhile


def test_a_frame_of_the_stack_stays_on_one_line_however_long_its_path():
    path = "/a folder" * 15 + "/test_it.py"
    names = {}
    exec(compile("def spins(world):\n    while True: world.sleep(0)", path, "exec"), names)
    with pytest.raises(AssertionError) as failed:
        explore(names["spins"], max_steps=100, max_executions=5)
    assert f'File "{path}", line 2, in spins' in str(failed.value)


def test_a_loop_over_a_scheduling_point_gets_an_error_with_its_stack():
    def polls(world):
        event = world.event()
        while not event.is_set():
            pass

    with pytest.raises(AssertionError, match=r"(?s)still going after 3,000 steps.*in polls"):
        explore(polls, max_steps=3000, max_executions=5)


def test_the_watchdog_waits_for_someone_at_a_debuggers_prompt():
    import io
    import pdb

    class Slow(io.StringIO):
        def readline(self):
            time.sleep(0.5)
            return "continue\n"

    def function(world):
        pdb.Pdb(stdin=Slow(), stdout=io.StringIO(), nosigint=True, readrc=False).set_trace()
        return "went on"

    tracer = sys.gettrace()
    try:
        assert explore(function, stuck_after=0.2).outcomes == {"went on"}
    finally:
        sys.settrace(tracer)


def test_pytest_timeout_ends_the_search_as_itself(pytester):
    pytester.makepyfile("""
        import time, backlog_sim
        explore = backlog_sim.explore
        def test_slow():
            explore(lambda world: time.sleep(60), stuck_after=50)
    """)
    result = pytester.runpytest_subprocess("--timeout=1", "-o", "timeout_func_only=true")
    result.stdout.fnmatch_lines(["E * Failed: Timeout*"])
    result.stdout.no_fnmatch_line("*What happened*")


def test_virtual_time_drives_the_clocks_and_is_undone():
    real = time.sleep, sleep, time.time, time.monotonic, datetime.datetime

    def function(world):
        began = time.monotonic()
        other = world.start(sleep, 3600)
        time.sleep(0.25)
        early = time.monotonic() - began
        other.join()
        return early, world.now(), datetime.datetime.now().isoformat()

    assert explore(function, virtual_time=True).outcomes == {(0.25, 3_600_000, "2000-01-01T01:00:00")}
    assert (time.sleep, sleep, time.time, time.monotonic, datetime.datetime) == real


def test_virtual_time_without_freezegun_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "freezegun", None)
    with pytest.raises(ImportError, match="pip install freezegun"):
        explore(lambda world: None, virtual_time=True)
