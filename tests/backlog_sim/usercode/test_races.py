"""Races on plain objects, which the scheduler cannot see."""

import re
from dataclasses import replace
from random import Random

import pytest

from backlog import Command, ExecTool, PollBudget
from backlog_sim import explore
from backlog_sim.usercode import explore as run
from backlog_sim.usercode.settings import Settings


def lost_update(world):
    counter = {"n": 0}

    def add():
        seen = counter["n"]
        world.checkpoint()
        counter["n"] = seen + 1

    for actor in [world.start(add), world.start(add)]:
        actor.join()
    assert counter["n"] == 2, "an update was lost"


def halt_against_spawn(world):
    world.program("server", ["hang"])
    table = world.backlog(window=PollBudget(1, 20))
    stopped = []

    def agent():
        if not stopped:
            table.run("alice", "lab", "serve", Command(["server"]))

    def operator():
        stopped.append(True)
        table.halt("lab")

    for actor in [world.start(agent), world.start(operator)]:
        actor.join()
    world.settle()
    assert world.alive("server") == 0


@pytest.fixture(params=["with the finer points", "without them"])
def grain(request, monkeypatch):
    if request.param == "without them":
        monkeypatch.setattr(run, "FINE_BUDGET", 0)


@pytest.mark.parametrize("race", [lost_update, halt_against_spawn])
def test_a_race_is_found_and_replays(race, grain):
    with pytest.raises(AssertionError, match="with 1 preemption") as found:
        explore(race)
    token = re.search(r"replay='(.*)'", str(found.value))[1]
    with pytest.raises(AssertionError, match="Found in execution 1\\.") as again:
        explore(race, replay=token)
    assert _timeline(again.value) == _timeline(found.value)


def _timeline(error):
    return str(error).partition("What happened")[2].splitlines()[1:-1]


@pytest.mark.parametrize("strategy", ["pct", "random"])
def test_a_sample_finds_the_race(strategy):
    with pytest.raises(AssertionError, match="an update was lost"):
        explore(lost_update, strategy=strategy, seed=1, max_executions=200)


def test_a_lock_cures_the_lost_update():
    def locked(world):
        counter, lock = {"n": 0}, world.lock()

        def add():
            with lock:
                seen = counter["n"]
                world.checkpoint()
                counter["n"] = seen + 1

        for actor in [world.start(add) for _ in range(3)]:
            actor.join()
        return counter["n"]

    report = explore(locked)
    assert report.exhaustive
    assert report.outcomes == {3}


def test_actors_that_never_call_the_world_start_in_every_order(grain):
    def starts(world):
        order = []
        for actor in [world.start(order.append, name) for name in "abc"]:
            actor.join()
        return "".join(order)

    assert explore(starts).outcomes == {"abc", "acb", "bac", "bca", "cab", "cba"}


def test_every_order_of_stretches_is_tried_beside_a_table(grain):
    def stretches(world):
        table, order = world.backlog(), []

        def work(name):
            order.append(name)
            table.standing()
            order.append(name)

        for actor in [world.start(work, name) for name in "ab"]:
            actor.join()
        return "".join(order)

    assert explore(stretches).outcomes == {"aabb", "abab", "abba", "baab", "baba", "bbaa"}


@pytest.mark.parametrize("signal", ["start", "event", "queue", "lock", "table"])
def test_a_write_that_comes_after_its_announcement_is_caught(signal):
    def publish(world):
        box, event, queue, lock, table = [], world.event(), world.queue(), world.lock(), world.backlog()
        lock.acquire()
        announce, hear = {
            "start": (lambda: None, lambda: True),
            "event": (event.set, event.wait),
            "queue": (lambda: queue.put(True), queue.get),
            "lock": (lock.release, lock.acquire),
            "table": (lambda: table.enrol_run("lab", "review"), table.standing),
        }[signal]

        def reader():
            assert not hear() or box, "too early"

        world.start(reader)
        announce()
        box.append(1)

    with pytest.raises(AssertionError, match="too early"):
        explore(publish)


def test_such_a_write_is_caught_however_many_orders_come_after_it(monkeypatch):
    monkeypatch.setattr(run, "FINE_BUDGET", 100)

    def publish(world):
        box, event, late = [], world.event(), world.choose([False, True])

        def writer():
            event.set()
            box.append(1)

        def reader():
            assert not (event.wait() and late) or box, "too early"

        for actor in [world.start(writer), world.start(reader)]:
            actor.join()
        for _ in range(3):
            for actor in [world.start(int), world.start(int)]:
                actor.join()

    with pytest.raises(AssertionError, match="too early"):
        explore(publish)


def generated(seed):
    """Two actors of a few random operations, which return all that they saw."""
    random = Random(seed)
    plans = [random.choices(range(16), k=2) for _ in "ab"]

    def function(world):
        world.program("job", [{"out": "x"}])
        table = world.backlog(PollBudget(1, 1), sink=seed % 2 == 0)
        tool = ExecTool(table, "alice", "lab")
        lock, event, queue, plain = world.lock(), world.event(), world.queue(1), []

        def hold():
            with lock:
                world.sleep(2)

        operations = [
            lambda: tool.call(Command(["job"])).get("outcome"),
            lambda: table.halt(),
            lambda: len(table.standing()),
            lambda: table.release("alice"),
            lambda: (world.alive(), len(world.chunks())),
            lambda: plain.append(1) or len(plain),
            lambda: world.choose("xy"),
            hold,
            lambda: lock.acquire(timeout=0.001) and lock.release(),
            lock.locked,
            event.set,
            event.clear,
            lambda: event.wait(0.001),
            lambda: _attempt(lambda: queue.put(len(plain), timeout=0.001)),
            lambda: _attempt(lambda: queue.get(timeout=0.001)),
            queue.qsize,
        ]
        actors = [world.start(lambda plan: [operations[n]() for n in plan], plan) for plan in plans]
        return [actor.join() for actor in actors]

    return function


def _attempt(call):
    try:
        return call()
    except Exception as error:
        return type(error).__name__


def outcomes_of(function, grain, reduce, most=200):
    settings = Settings(max_executions=most)
    with run.Watchdog(None) as watchdog:
        plan = replace(settings.plan(), prefix=grain, reduce=reduce)
        found = run.CheckedExecutor(run.UserProgram(function, settings, watchdog, None)).search(plan)
    assert found.counterexample is None
    return set(found.outcomes), found.exhaustive


@pytest.mark.parametrize("prefix", [run.COARSE, run.FINE], ids=["coarse", "fine"])
def test_the_reduction_loses_no_outcome_of_the_search_without_it(prefix):
    compared = 0
    for seed in range(6):
        reduced, done = outcomes_of(generated(seed), prefix, reduce=True)
        if done:
            compared += 1
            assert outcomes_of(generated(seed), prefix, reduce=False)[0] <= reduced, seed
    assert compared >= 1
