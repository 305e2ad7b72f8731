"""A test's timeout is an alarm whose handler raises, at any line of the simulator."""

import itertools
import signal
import sys

import pytest

from backlog_sim import explore


class Timeout(BaseException):
    pass


def two_actors(world):
    order = []
    for actor in [world.start(order.append, name) for name in "ab"]:
        actor.join()
    return "".join(order)


@pytest.fixture
def alarm():
    def handler(*_):
        raise Timeout

    previous, tracer = signal.signal(signal.SIGALRM, handler), sys.gettrace()
    yield
    sys.settrace(tracer)
    signal.signal(signal.SIGALRM, previous)


def strike_at(line):
    count = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(("scheduler.py", "workers.py", "thread.py")):
            return None
        if event == "line" and next(count) == line:
            signal.raise_signal(signal.SIGALRM)
        return trace

    sys.settrace(trace)


def test_a_timeout_is_no_verdict_and_the_next_search_is_unharmed(alarm):
    for line in range(900):
        strike_at(line)
        with pytest.raises(Timeout):
            explore(two_actors)
        sys.settrace(None)
        assert explore(two_actors, strategy="random", max_executions=2).outcomes <= {"ab", "ba"}
