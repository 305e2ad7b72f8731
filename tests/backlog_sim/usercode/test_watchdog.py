"""What the watchdog charges to a step, with its ticks scripted. `test_escapes.py` has it stop real actors."""

import threading
from types import SimpleNamespace

import pytest

from backlog_sim.usercode import watchdog
from backlog_sim.usercode.watchdog import Watchdog

MAIN, OTHER = threading.get_ident(), 1


def ticks_at_which_it_breaks_in(monkeypatch, running, limit_seconds):
    """`running` has the thread at each tick. The count of steps stands still, in a process that is old."""
    dog, ticks, broken = Watchdog(limit_seconds), [], []
    dog.execution = SimpleNamespace(ended=False, progress=7, running_id=MAIN)

    def tick(*_):
        ticks.append(None)
        if len(ticks) <= len(running):
            dog.execution.running_id = running[len(ticks) - 1]
        return len(ticks) > len(running)

    monkeypatch.setattr(watchdog, "_acquire", tick)
    monkeypatch.setattr(watchdog, "_clock_gettime", lambda _: 1.0)
    monkeypatch.setattr(watchdog, "_process_time", lambda: 1000.0)
    monkeypatch.setattr(watchdog, "is_excused", lambda *_: False)
    monkeypatch.setattr(dog, "_break_in", lambda *_: broken.append(len(ticks)))
    dog._watch()
    return broken


def test_a_switch_of_threads_is_not_charged_with_the_cpu_time_of_the_whole_process(monkeypatch):
    assert ticks_at_which_it_breaks_in(monkeypatch, [MAIN, MAIN, OTHER, OTHER, MAIN, OTHER], 5) == []


@pytest.mark.parametrize(("first", "then"), [(MAIN, OTHER), (OTHER, MAIN)], ids=["from main", "to main"])
def test_each_thread_is_charged_from_when_it_got_the_turn(monkeypatch, first, then):
    assert ticks_at_which_it_breaks_in(monkeypatch, [first] * 3 + [then] * 4, 0.25) == [7]
