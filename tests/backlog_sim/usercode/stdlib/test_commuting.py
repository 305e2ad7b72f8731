"""Steps that commute are tried in one order, and no others are."""

import signal
import threading
import weakref
from functools import partial

import pytest

from tests.backlog_sim.usercode.stdlib.generated import agree, search


class Plain:
    def __init__(self):
        self.a = self.b = self.c = 0
        self.items, self.table, self.lock = [0], {}, threading.Lock()


def beside(make, first, second):
    """The program in which `second` runs on a new thread. Each gives what it saw."""

    def program():
        state, got = make(), []
        thread = threading.Thread(target=lambda: got.append(second(state)))
        thread.start()
        mine = first(state)
        thread.join()
        return mine, *got

    return program


def both(program, budget=400):
    return search(program, budget), search(program, budget, sleep=False)


def test_work_on_separate_objects_is_exhausted_where_the_plain_search_is_not():
    def first(s):
        s.a = 1
        s.a = s.a + 1
        s.items.append(s.a)
        s.items[0] = len(s.items)

    def second(s):
        with s.lock:
            s.b += 1
            s.table["key"] = s.b

    reduced, plain = both(beside(Plain, first, second), 600)
    assert (reduced.done, plain.done) == (True, False)


def sets_then_reads(s):
    s.c = 1
    seen = s.a
    s.b = 1
    return seen


def around(change):
    """A thread that changes the value twice. The other sees the first only if it is resumed in between."""

    def second(s):
        begun = s.c
        change(s, 1)
        change(s, 2)
        return begun

    return second


class Computed(Plain):
    a = property(lambda self: self.hidden, lambda self, value: setattr(self, "hidden", value))


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (Plain, lambda s, value: setattr(s, "a", value)),
        (Plain, lambda s, value: vars(s).update(a=value)),
        (Computed, lambda s, value: setattr(s, "hidden", value)),
        (
            lambda: type("Own", (Plain,), {})(),
            lambda s, value: setattr(type(s), "a", property(lambda _: value)),
        ),
    ],
)
def test_a_reader_wakes_however_its_value_is_changed(make, change):
    reduced, plain = both(beside(make, sets_then_reads, around(change)), 200)
    assert (1, 1) in reduced.outcomes[2]
    assert agree(reduced, plain)


def test_a_thread_at_a_lock_wakes_when_another_has_used_it():
    def first(s):
        s.a = 1
        with s.lock:
            s.b = 1

    def second(s):
        with s.lock:
            inside = s.a, s.b
        return inside, s.b

    reduced, plain = both(beside(Plain, first, second))
    assert (None, ((1, 0), 1)) in reduced.outcomes[2]
    assert agree(reduced, plain)


def test_a_thread_about_to_release_wakes_when_another_looks_at_the_lock():
    def first(s):
        with s.lock:
            s.a = 1
        s.b = 1

    def second(s):
        held = s.a, s.lock.locked()
        return held, s.lock.locked()

    reduced, plain = both(beside(Plain, first, second))
    assert (None, ((1, True), False)) in reduced.outcomes[2]
    assert agree(reduced, plain)


def test_a_writer_wakes_for_a_reader_of_the_same_dict_by_another_way():
    def make():
        state = Plain()
        state.table = vars(state)
        return state

    def first(s):
        s.c = 1
        s.a = 1
        s.b = 1

    def second(s):
        begun = s.c
        before = s.table["a"]
        after = s.table["a"]
        return begun, before, after

    reduced, plain = both(beside(make, first, second))
    assert (None, (1, 0, 1)) in reduced.outcomes[2]
    assert agree(reduced, plain)


def test_a_thread_that_is_sent_a_signal_wakes():
    def first(s):
        signal.signal(signal.SIGUSR1, lambda *_: vars(s).update(b=1, c=1))
        s.a = 1
        seen = s.c
        s.a = 2
        return seen

    def second(s):
        if s.a == 1:
            signal.raise_signal(signal.SIGUSR1)
            return s.b
        return None

    reduced, plain = both(beside(Plain, first, second))
    assert (1, 1) in reduced.outcomes[2]
    assert agree(reduced, plain)


def test_foreseeing_keeps_nothing_alive_and_runs_none_of_their_code():
    class Counted(Plain):
        @property
        def counted(self):
            self.a += 1
            return self.a

    def make():
        state = Counted()
        state.thing = Plain()
        return state

    def first(s):
        present = s.thing is not None
        count = s.counted
        s.b = 1
        return present, count

    def second(s):
        reference = weakref.ref(s.thing)
        s.thing = None
        return reference() is None

    assert search(beside(make, first, second), 300).outcomes[-1] == {((True, 1), True), ((False, 1), True)}


def test_a_reader_wakes_for_the_finalizer_of_a_thread_local_value():
    def program():
        s, local, got = Plain(), threading.local(), []

        class Last:
            __del__ = staticmethod(partial(setattr, s, "a", 1))

        def leave():
            local.last, s.begun = Last(), s.c

        reader = threading.Thread(target=lambda: got.append(sets_then_reads(s)))
        leaver = threading.Thread(target=leave)
        reader.start(), leaver.start(), leaver.join(), setattr(s, "a", 2), reader.join()
        return s.begun, *got

    reduced, plain = both(program, 150)
    assert (1, 1) in reduced.outcomes[1]
    assert agree(reduced, plain)
