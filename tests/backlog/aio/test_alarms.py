import itertools
import threading

from backlog.aio.alarms import Alarms
from tests.backlog.host.support import until
from tests.backlog.test_delivery import SOURCE, interrupted_at


def test_ctrl_c_at_any_moment_of_setting_an_alarm_holds_up_no_later_one():
    alarms = Alarms()
    alarms.set(600_000, bool)
    for nth in itertools.count(1):
        until(lambda: alarms._changed._waiters)  # its thread sleeps until the distant alarm
        whole = interrupted_at(nth, lambda: [alarms.set(0, bool)], within=(SOURCE, threading.__file__))
        rung = threading.Event()
        alarms.set(0, rung.set)
        assert rung.wait(10), nth
        if whole is not None:
            break
    assert nth > 10
    alarms._due.clear()  # lets the thread end
    alarms.set(0, bool)
