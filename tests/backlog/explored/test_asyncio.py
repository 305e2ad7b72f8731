"""`AsyncBacklog` on the real event loop, with its real pools and its thread of alarms."""

import asyncio
import sys
import threading

import pytest

from backlog import Backgrounded, BacklogError, Ended, Settled, Signalled
from backlog.aio import AsyncBacklog
from backlog.calls import LEFT
from tests.backlog.explored.seams import ECHO, HANG, NO_WINDOW, WINDOW, Host, search

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the seams use pidfds")


def on_a_table(window=WINDOW, spawn_seconds=0):
    def searched(function):
        async def execution():
            host = Host(spawn_seconds)
            async with AsyncBacklog(window, **host.seams) as table:
                outcome = await function(table, host)
            assert await table.standing() == []
            host.assert_nothing_is_left()
            return outcome

        return search(execution)

    return searched


async def cancelled_at_any_moment(call, after_seconds=0):
    """What it returns, or None. Another thread asks for it, so the search chooses the moment."""
    task = asyncio.ensure_future(call)
    await asyncio.sleep(0)  # it has begun
    thread = threading.Timer(after_seconds, task.get_loop().call_soon_threadsafe, [task.cancel])
    thread.start()
    await asyncio.wait([task])
    thread.join()
    return None if task.cancelled() else task.result()


@pytest.mark.parametrize(("window", "after_seconds"), [(NO_WINDOW, 0), (WINDOW, 0.2)])
def test_a_cancelled_run_takes_its_command_down(window, after_seconds):
    @on_a_table(window)
    async def kinds(table, host):
        verdict = await cancelled_at_any_moment(table.run("a", "lab", "x", HANG), after_seconds)
        assert len(host.living()) == len(await table.standing()) == (verdict is not None)  # W7
        return type(verdict)

    assert kinds == {type(None), Backgrounded}


@pytest.mark.parametrize("verb", ["harvest", "wait"])
def test_a_cancelled_collection_loses_nothing(verb):
    @on_a_table(NO_WINDOW)
    async def cancelled(table, host):
        id = (await table.run("a", "lab", "x", ECHO)).id
        got = await cancelled_at_any_moment(
            table.wait("a", id, WINDOW) if verb == "wait" else table.harvest("a")
        )
        await asyncio.sleep(1)
        rows = ([got] if isinstance(got, Settled) else got or []) + await table.harvest("a")
        assert [(row.exit, row.stdout) for row in rows] == [(Ended(0), "hi\n")]  # O3
        return got is None

    assert cancelled == {True, False}


@pytest.mark.parametrize("verb", ["halt", "release", "close"])
def test_a_cancelled_kill_still_kills(verb):
    @on_a_table(NO_WINDOW)
    async def living(table, host):
        await table.run("a", "lab", "x", HANG)
        calls = {"halt": lambda: table.halt(grace=WINDOW), "release": lambda: table.release("a")}
        await cancelled_at_any_moment(calls.get(verb, table.close)())
        return len(host.living())

    assert living == {0}


def test_a_halt_overtakes_and_counts_calls_that_queue(monkeypatch):
    monkeypatch.setattr("backlog.aio.loop.WORKERS", 1)

    @on_a_table(spawn_seconds=1)
    async def spawned(table, host):
        first, second = [asyncio.create_task(table.run(owner, "lab", "x", HANG)) for owner in "ab"]
        await asyncio.sleep(0)
        assert await table.halt() == 2  # H3
        assert not host.children
        killed = Settled(Signalled(), "", "")
        assert await cancelled_at_any_moment(second, 1) in (None, killed)
        assert await first == killed
        assert not host.living()
        return len(host.children)

    assert spawned == {1, 2}


def test_a_close_leaves_nothing_of_a_run_that_it_meets():
    @on_a_table()
    async def verdicts(table, host):
        early, _, late = await asyncio.gather(
            table.run("a", "lab", "x", HANG),
            table.close(),
            table.run("b", "lab", "x", HANG),
            return_exceptions=True,
        )
        assert early == LEFT  # R5
        host.assert_nothing_is_left()
        return late.code if isinstance(late, BacklogError) else late

    assert verdicts == {LEFT, "E_STORAGE_FATAL"}
