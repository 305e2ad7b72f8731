import pytest

from backlog import Ended
from tests.contract.rigs import FOR_EVER_MS, contract


def waited_ms(rig, handle, interval_ms):
    start = rig.now_ms()
    rig.poller.wait(handle, interval_ms)
    return rig.now_ms() - start


@contract(on=("fake", "files"))
def test_a_wait_on_nothing_or_on_a_running_command_lasts_its_interval(rig):
    assert waited_ms(rig, None, 30) >= 30
    assert waited_ms(rig, rig.start().handle, 30) >= 30


@contract
def test_a_wait_on_a_command_that_has_ended_is_over_at_once_every_time(rig):
    job = rig.start()
    job.root.exit(0)
    assert sum(waited_ms(rig, job.handle, FOR_EVER_MS) for _ in range(3)) < FOR_EVER_MS


@pytest.mark.parametrize("how", ["exit", "kill"])
@contract
def test_the_roots_end_wakes_every_waiter_and_a_look_then_finds_it(rig, how):
    job = rig.start()
    job.root.child("survivor")
    joins = [rig.thread(lambda: (waited_ms(rig, job.handle, FOR_EVER_MS), job.handle.look())) for _ in "ab"]
    rig.poller.wait(None, 10)
    if how == "exit":
        job.root.exit(2)
    else:
        rig.spawner.kill([job.handle])
    for join in joins:
        took_ms, exit = join()
        assert took_ms < FOR_EVER_MS
        assert (exit.ending == Ended(2)) == (how == "exit")


@contract
def test_nothing_else_cuts_a_wait_short(rig):
    job, other = rig.start(), rig.start()
    child = job.root.child("kid")
    join = rig.thread(lambda: waited_ms(rig, job.handle, 100))
    rig.poller.wait(None, 10)
    job.root.write("out", b"output")
    child.exit(0)
    other.root.exit(0)
    assert join() >= 100
