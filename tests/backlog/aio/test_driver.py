"""Cancelling at every moment, with the coroutines driven by hand through the loop seam."""

import itertools
import types
from asyncio import CancelledError

import pytest

from backlog import Backlog, Command, Ended, PollBudget, Settled, host
from backlog.aio import AsyncBacklog, AsyncExecTool
from tests.backlog.agent.support import HANG, LONG, ended, until


@types.coroutine
def moment():
    yield


class HandLoop:
    def waiter(self):
        return self

    async def wait(self, process, interval_ms):
        await moment()
        host.ExitPoller().wait(process, interval_ms)

    async def call(self, step, urgent):
        if not urgent:
            await moment()
        step()
        await moment()

    def close(self):
        pass


def drive(coroutine, cancel_from=float("inf"), meanwhile=lambda: None):
    """Cancels it at that moment and at every later one."""
    try:
        coroutine.send(None)
        for n in itertools.count():
            if n == cancel_from:
                meanwhile()
            coroutine.send(None) if n < cancel_from else coroutine.throw(CancelledError())
    except StopIteration as done:
        return done.value
    except CancelledError:
        return CancelledError


@pytest.fixture
def table():
    with Backlog(PollBudget(0, 5)) as blocking:
        yield AsyncBacklog._over(blocking, HandLoop())


def finished(table):
    id = table.blocking.run("a", "lab", "build", Command(["echo", "built"])).id
    ended(table.blocking, id)
    return id


@pytest.mark.parametrize("nth", range(8))
@pytest.mark.parametrize("how", ["cancelled", "dropped"])
def test_a_run_interrupted_at_any_moment_leaves_no_member(nth, how):
    with Backlog(PollBudget(2, 1)) as blocking:
        call = AsyncBacklog._over(blocking, HandLoop()).run("a", "lab", "x", HANG)
        if how == "cancelled":
            assert drive(call, nth) is CancelledError
        else:
            for _ in range(nth + 1):
                call.send(None)
            call.close()
        assert blocking.standing() == []


@pytest.mark.parametrize("nth", range(2))
def test_a_cancelled_harvest_loses_nothing_and_repeats_nothing(table, nth):
    id = finished(table)
    assert drive(table.harvest("a"), nth) is CancelledError
    assert drive(table.harvest("a"), 1) is CancelledError
    assert drive(table.harvest("b")) == drive(table.harvest("a", skip=id)) == []
    assert [(row.id, row.stdout) for row in drive(table.harvest("a"))] == [(id, "built\n")]
    assert drive(table.harvest("a")) == []
    assert table.blocking.standing() == []


@pytest.mark.parametrize("nth", range(5))
@pytest.mark.parametrize("then", ["wait", "harvest"])
def test_a_cancelled_wait_leaves_the_result_for_the_next_call(table, nth, then):
    id = finished(table)
    assert drive(table.wait("a", id, LONG), nth) is CancelledError
    assert drive(table.peek("a", id)).stdout == "built\n"
    assert drive(table.peek("a", id, start=(3, 0))).stdout == "lt\n"
    assert drive(table.stop("a", id))
    if then == "wait":
        assert drive(table.wait("a", id, LONG)) == Settled(Ended(0), "built\n", "")
    else:
        assert [(row.what, row.stdout) for row in drive(table.harvest("a"))] == [("build", "built\n")]
    assert drive(table.harvest("a")) == []


@pytest.mark.parametrize("nth", range(2))
def test_a_cancelled_exec_call_takes_its_command_down_and_keeps_its_tail(table, nth):
    tool = AsyncExecTool(table, "a", "lab")
    finished(table)
    assert drive(tool.call(HANG), nth) is CancelledError
    result = drive(tool.invoke("exec_status"))
    assert (result["status"], [row["stdout"] for row in result["background"]]) == (
        "backlog: none",
        ["built\n"],
    )


@pytest.mark.parametrize("release", ["during", "after"])
def test_an_undelivered_result_reaches_no_one_after_a_release(table, release):
    finished(table)
    drive(table.harvest("a"), 1, meanwhile=lambda: release == "during" and drive(table.release("a")))
    if release == "after":
        drive(table.release("a"))
    assert drive(table.harvest("a")) == []
    assert table.blocking.standing() == []


@pytest.mark.parametrize("nth", range(3))
def test_a_halt_cancelled_in_its_grace_still_kills(table, nth):
    id = table.blocking.run("a", "lab", "x", Command.shell("trap '' TERM; echo set; sleep 300")).id
    until(lambda: table.blocking.peek("a", id).stdout)
    assert drive(table.halt(grace=LONG), nth) is CancelledError
    until(lambda: not table.blocking.processes())
