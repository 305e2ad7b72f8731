"""The world's lock, event, condition and queue, beside the standard library's."""

import queue
import threading
from types import SimpleNamespace

import pytest

from backlog_sim import explore

REAL = SimpleNamespace(
    lock=threading.Lock,
    rlock=threading.RLock,
    event=threading.Event,
    condition=threading.Condition,
    queue=queue.Queue,
)
TICK = 0.001
SCRIPTS = {
    "lock": lambda it: [
        *(it.locked, it.release, it.acquire, it.locked, lambda: it.acquire(False)),
        *[lambda t=t: it.acquire(timeout=t) for t in (0, TICK, -2)],
        *(lambda: it.acquire(False, 1), it.release, it.__enter__, lambda: it.__exit__(None, None, None)),
        *(lambda: it.acquire(blocking=False), it.locked),
    ],
    "rlock": lambda it: [
        *(it.release, it.acquire, lambda: it.acquire(False), lambda: it.acquire(timeout=TICK)),
        *[it.release] * 4,
    ],
    "event": lambda it: [
        *(it.is_set, *[lambda t=t: it.wait(t) for t in (0, TICK, -1)]),
        *(it.set, it.set, it.is_set, it.wait, lambda: it.wait(timeout=0), it.clear, it.is_set),
    ],
    "condition": lambda it: [
        *(it.wait, it.notify, it.notify_all, it.acquire, it.acquire, it.notify, lambda: it.notify(2)),
        *[lambda t=t: it.wait(t) for t in (0, TICK)],
        *(lambda: it.wait_for(list, TICK), lambda: it.wait_for(lambda: "yes"), lambda: it.wait_for(str, 0)),
        *[it.release] * 3,
    ],
    "queue": lambda it: [
        *(it.empty, it.full, it.get_nowait, it.task_done, it.join, lambda: it.maxsize),
        *[lambda t=t: it.get(timeout=t) for t in (0, TICK, -1)],
        *(lambda: it.put("a"), lambda: it.put_nowait("b"), it.qsize, it.full, lambda: it.put("c", False)),
        *[lambda t=t: it.put("c", timeout=t) for t in (0, TICK, -1)],
        *(it.get, lambda: it.get(False), it.task_done, it.task_done, it.task_done, it.join),
    ],
}


def answers(maker, kind):
    told = []
    for call in SCRIPTS[kind](getattr(maker, kind)(*[2] * (kind == "queue"))):
        try:
            told.append(repr(call()))
        except Exception as error:
            told.append(type(error))
    return tuple(told)


@pytest.mark.parametrize("kind", SCRIPTS)
def test_each_call_answers_as_the_standard_librarys_does(kind):
    assert explore(lambda world: answers(world, kind)).outcomes == {answers(REAL, kind)}


@pytest.mark.parametrize("kind", SCRIPTS)
def test_no_public_method_is_missing(kind):
    aliases = {"acquire_lock", "release_lock", "locked_lock", "isSet", "notifyAll"}
    real = getattr(REAL, kind)()
    wanted = {name for name in dir(real) if name[0] != "_" and callable(getattr(real, name))} - aliases
    assert explore(lambda world: frozenset(wanted - set(dir(getattr(world, kind)())))).outcomes == {
        frozenset()
    }


def test_a_lock_that_is_held_only_briefly_can_be_found_held():
    def probe(world):
        lock = world.lock()

        def hold():
            with lock:
                pass

        world.start(hold)
        return lock.acquire(blocking=False) and not lock.release()

    assert explore(probe).outcomes == {True, False}


@pytest.mark.parametrize(
    ("held_ms", "outcomes"), [(49, {(True, 49)}), (50, {(True, 50), (False, 50)}), (51, {(False, 50)})]
)
@pytest.mark.parametrize("kind", ["lock", "event", "queue", "join"])
def test_a_timeout_runs_on_virtual_time_and_a_tie_goes_both_ways(kind, held_ms, outcomes):
    def waits(world):
        lock, event, items = world.lock(), world.event(), world.queue()
        lock.acquire()

        def later():
            world.sleep(held_ms)
            {"lock": lock.release, "event": event.set, "queue": lambda: items.put(True)}.get(kind, int)()
            return True

        def get(timeout):
            try:
                return items.get(timeout=timeout)
            except queue.Empty:
                return False

        actor = world.start(later)
        wait = {"lock": lock.acquire, "event": event.wait, "queue": get, "join": actor.join}[kind]
        return bool(wait(timeout=0.05)), world.now()

    assert explore(waits).outcomes == outcomes


def test_only_its_holder_may_release_an_rlock():
    def other(world):
        lock = world.rlock()
        with lock, pytest.raises(RuntimeError, match="un-acquired"):
            world.start(lock.release).join()

    assert explore(other).exhaustive


def test_a_brief_set_wakes_only_those_who_were_waiting():
    def pulse(world):
        event = world.event()
        waiter = world.start(event.wait, 1)
        event.set()
        event.clear()
        return waiter.join()

    def pulse_later(world):
        event = world.event()
        waiter = world.start(event.wait, 1)
        world.settle()
        event.set()
        event.clear()
        return waiter.join()

    assert explore(pulse).outcomes == {True, False}
    assert explore(pulse_later).outcomes == {True}


def test_notify_wakes_the_longest_waiter_and_wait_gives_up_every_level_of_the_lock():
    def notified(world):
        condition = world.condition()

        def wait(after_ms):
            world.sleep(after_ms)
            with condition, condition:
                return condition.wait(1)

        waiters = [world.start(wait, 2), world.start(wait, 1)]
        world.sleep(3)
        with condition:
            condition.notify()
        return tuple(waiter.join() for waiter in waiters)

    assert explore(notified).outcomes == {(False, True)}


def test_a_lost_notification_is_a_deadlock_that_says_who_waits_where():
    def lost(world):
        condition = world.condition(world.lock())

        def waiter():
            with condition:
                condition.wait()

        world.start(waiter)
        with condition:
            condition.notify_all()

    with pytest.raises(
        AssertionError, match=r"waiter waits for condition to be notified, at test_prim\w+\.py"
    ):
        explore(lost)


def test_locks_taken_in_two_orders_deadlock():
    def crossed(world):
        one, two = world.lock("one"), world.lock("two")

        def take(first, second):
            with first, second:
                pass

        world.start(take, one, two)
        take(two, one)

    with pytest.raises(AssertionError, match="take waits for two, which test holds"):
        explore(crossed)


def test_a_bounded_queue_hands_over_every_item_in_order():
    def pipe(world):
        items, got = world.queue(maxsize=1), []

        def consume():
            for _ in range(2):
                got.append(items.get())
                items.task_done()

        world.start(consume)
        items.put("a")
        items.put("b")
        items.join()
        return "".join(got)

    assert explore(pipe).outcomes == {"ab"}


def test_shutting_a_queue_down_frees_its_waiters():
    def shut(world):
        items = world.queue()
        getter = world.start(items.get)
        items.shutdown()
        for call in (getter.join, lambda: items.put(1)):
            with pytest.raises(getattr(queue, "ShutDown", RuntimeError)):
                call()

    assert explore(shut).exhaustive
