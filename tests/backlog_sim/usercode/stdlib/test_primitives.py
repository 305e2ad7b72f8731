"""Locks, queues, the clock, polling and socket pairs: the real answers, and every order that can be seen."""

import _thread
import queue
import select
import socket
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from backlog_sim import explore
from tests.backlog_sim.usercode.stdlib.helpers import outcomes, together


def answer(expression):
    near, far = socket.socketpair()
    with near, far, select.epoll() as epoll:
        names = {"near": near, "far": far, "epoll": epoll, "poll": select.poll(), "lock": threading.Lock()}
        try:
            return repr(eval(expression, globals() | names))
        except Exception as error:
            return type(error).__name__, getattr(error, "errno", None)


def beside(function):
    """Calls it here and on one other thread."""
    (other := threading.Thread(target=function)).start()
    function()
    other.join()


def events(found):
    return [mask for _, mask in found]


def with_default_timeout(seconds):
    socket.setdefaulttimeout(seconds)
    try:
        near, far = socket.socketpair()
    finally:
        socket.setdefaulttimeout(None)
    with near, far:
        return near.gettimeout()


@pytest.mark.skipif(not hasattr(select, "epoll"), reason="the simulated system is Linux")
@pytest.mark.parametrize(
    "expression",
    [
        "lock.acquire(False, 1)",
        "lock.acquire(timeout=-2)",
        "lock.acquire(timeout=1e100)",
        "lock.acquire(), lock.acquire(timeout=0), lock.acquire(timeout=0.001), lock.locked()",
        "lock.release()",
        "threading.RLock().release()",
        "queue.SimpleQueue().get(timeout=0.001)",
        "queue.SimpleQueue().get(False, -1)",
        "queue.SimpleQueue().get(timeout=float('nan'))",
        "_thread.start_new_thread(int, [])",
        "time.sleep('1')",
        "time.sleep(1e100)",
        "time.asctime()[-4:] == time.strftime('%Y')",
        "abs(time.clock_gettime(5) - time.time()) < 1",
        "time.clock_gettime(99)",
        "select.select([], [])",
        "select.select([near], [near], [near], 0) == ([], [near], [])",
        "select.select([], [], [], float('nan'))",
        "poll.register(near), far.close(), events(poll.poll(0))",
        "poll.register(near), far.shutdown(socket.SHUT_WR), events(poll.poll(0))",
        "poll.register(near, select.POLLRDHUP), far.shutdown(socket.SHUT_WR), events(poll.poll(0))",
        "poll.register(near), near.close(), events(poll.poll(0))",
        "poll.modify(near, 1)",
        "epoll.poll(0, 0)",
        "epoll.poll(0, -2)",
        "epoll.register(near), epoll.register(near)",
        "epoll.register(near), near.close(), epoll.poll(0)",
        "epoll.close(), epoll.poll(0)",
        "near.recv(0)",
        "near.recv(-1)",
        "near.settimeout(-1)",
        "near.settimeout(1), near.gettimeout(), near.timeout, near.getblocking()",
        "near.settimeout(0.001), near.recv(1)",
        "near.settimeout(1), near.close(), near.recv(1)",
        "near.setblocking(False), near.recv(1)",
        "near.recv(1, socket.MSG_DONTWAIT)",
        "near.send(b'ab', socket.MSG_NOSIGNAL), far.recv(5)",
        "near.send(b'ab'), far.recvfrom(5)[0]",
        "near.send(b'ab'), far.recv_into(bytearray(1), 2)",
        "near.send('text')",
        "far.close(), near.send(b'a')",
        "near.send(b'a'), far.close(), near.recv(1)",
        "near.shutdown(socket.SHUT_WR), far.recv(1), far.send(b'a'), near.recv(1)",
        "near.shutdown(7)",
        "near.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), near.getsockopt(1, socket.SO_TYPE)",
        "near.sendall(b'a\\nb'), near.close(), list(far.makefile('rb'))",
        "near.get_inheritable(), near.proto",
        "with_default_timeout(3)",
    ],
)
def test_a_call_answers_as_the_real_one(expression):
    assert outcomes(lambda: answer(expression)) == {answer(expression)}


@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue])
def test_a_thread_comes_in_between_a_get_and_the_rest_of_its_line(kind):
    def consume():
        items, got = kind(), []
        items.put(1)
        items.put(2)
        beside(lambda: got.append(items.get()))
        return tuple(got)

    assert outcomes(consume) == {(1, 2), (2, 1)}


def test_a_thread_comes_in_between_a_release_and_the_store_of_what_was_returned():
    def count():
        lock, state = threading.Lock(), SimpleNamespace(count=0)

        def take_number():
            with lock:
                state.count += 1
                return state.count

        def note():
            state.latest = take_number()

        beside(note)
        return state.latest

    assert outcomes(count) == {1, 2}


def test_a_job_runs_before_its_future_is_stored():
    def submit():
        state = SimpleNamespace(job=None)
        with ThreadPoolExecutor(1) as pool:
            state.job = pool.submit(lambda: state.job is None)
            return state.job.result()

    assert outcomes(submit) == {True, False}


def test_a_result_arrives_before_a_built_in_callback_has_run():
    def submit():
        called, go = [], threading.Event()
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(go.wait)
            job.add_done_callback(called.append)
            go.set()
            job.result()
            return len(called)

    assert outcomes(submit) == {0, 1}


def test_a_lock_that_is_held_within_one_line_is_seen_held():
    def look():
        lock, seen = threading.Lock(), []
        together(lambda: (lock.acquire(), lock.release()), lambda: seen.append(lock.locked()))
        return seen[0]

    assert outcomes(look) == {True, False}


def test_a_line_that_only_keeps_or_checks_a_result_costs_no_schedules():
    def search(use):
        def run():
            items = queue.SimpleQueue()
            items.put(1)
            threading.Thread(target=int).start()
            use(items)

        return explore(run, stdlib=True).executions

    def drop(items):
        items.get()

    def check(items):
        assert items.get() == 1

    def store(items):
        drop.item = items.get()

    assert search(drop) == search(check) < search(store)


def test_a_condition_over_a_subclass_of_a_lock_is_under_control():
    condition = threading.Condition(type("OwnLock", (_thread.RLock,), {})())

    def hold():
        condition.acquire()
        time.sleep(1)
        condition.release()

    assert outcomes(lambda: together(hold, hold), max_executions=3) == {None}


def test_a_thread_that_has_ended_is_freed():
    def run():
        thread = threading.Thread(target=int)
        thread.start()
        thread.join()
        reference, thread = weakref.ref(thread), None
        return reference()

    assert outcomes(run) == {None}


def test_a_pool_that_is_dropped_sends_its_workers_home():
    def run():
        pool = ThreadPoolExecutor(1)
        worker = pool.submit(threading.current_thread).result()
        del pool
        worker.join(1)
        return worker.is_alive()

    assert outcomes(run, max_executions=10) == {False}
