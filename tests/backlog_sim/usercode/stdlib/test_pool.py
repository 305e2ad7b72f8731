"""Real threads serve again in later executions, and the code under test cannot tell."""

import contextvars
import signal
import subprocess
import sys
import threading

import pytest

from backlog_sim import explore
from backlog_sim.usercode.patching import real
from tests.backlog_sim.usercode.stdlib.helpers import outcomes, together

native_id, all_frames = real(threading.get_native_id), real(sys._current_frames)
LOCAL, VARIABLE = threading.local(), contextvars.ContextVar("variable", default="new")


@pytest.mark.skipif(sys.gettrace() is not None, reason="a thread that is traced is not used again")
def test_two_threads_serve_all_executions_and_are_gone_afterwards():
    ids, before = [], all_frames().keys()
    report = explore(lambda: together(*[lambda: ids.append(native_id())] * 2), stdlib=True, max_executions=20)
    assert (report.executions, len(set(ids))) == (20, 2)
    assert all_frames().keys() <= before


@pytest.mark.parametrize(
    ("look", "change"),
    [
        (lambda: hasattr(LOCAL, "name"), lambda: setattr(LOCAL, "name", "old")),
        (VARIABLE.get, lambda: VARIABLE.set("old")),
        (sys.getprofile, lambda: sys.setprofile(lambda *_: None)),
        (sys.get_asyncgen_hooks, lambda: sys.set_asyncgen_hooks(finalizer=print)),
        (sys.get_coroutine_origin_tracking_depth, lambda: sys.set_coroutine_origin_tracking_depth(3)),
        (
            lambda: signal.SIGUSR2 in signal.pthread_sigmask(signal.SIG_BLOCK, []),
            lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2]),
        ),
    ],
)
def test_a_thread_finds_nothing_that_an_earlier_one_set(look, change):
    seen = []
    explore(lambda: together(lambda: (seen.append(look()), change())), stdlib=True, max_executions=5)
    assert len(seen) > 1
    assert len(set(seen)) == 1


@pytest.mark.parametrize("keep", [lambda value: setattr(LOCAL, "value", value), VARIABLE.set])
def test_a_threads_own_values_are_finalized_before_join_returns(keep):
    def function():
        log = []

        class Value:
            def __del__(self):
                log.append("finalized")

        together(lambda: keep(Value()) and None)
        return tuple(log)

    assert outcomes(function) == {("finalized",)}


def test_an_idle_thread_is_not_among_the_frames():
    def function():
        before = len(sys._current_frames())
        together(int, int)
        return before

    assert len(outcomes(function, max_executions=5)) == 1


STUBBORN = """
import contextlib, itertools, threading, time
from backlog_sim import explore

def serve(stubborn):
    while stubborn:
        with contextlib.suppress(BaseException):
            time.sleep(1)

def function(runs=itertools.count()):
    threading.Thread(target=serve, args=[next(runs) == 1], daemon=True).start()
    threading.Thread(target=int).start()
    time.sleep(0.5)

report = explore(function, stdlib=True, strategy="random", max_executions=5, lines={"__main__": False})
print(report.executions)
"""


def test_a_thread_that_would_not_unwind_is_given_no_more_work():
    """In a process of its own, as that thread is left behind."""
    assert subprocess.check_output([sys.executable, "-c", STUBBORN], timeout=30) == b"5\n"
