import pytest

from tests.contract.rigs import contract

on_both = contract(on=("fake", "files"))


@on_both
def test_only_the_holder_is_told_that_it_holds_the_lock(rig):
    assert not rig.lock.held_by_caller()
    with rig.lock:
        assert (rig.lock.held_by_caller(), rig.thread(rig.lock.held_by_caller)()) == (True, False)
    assert not rig.lock.held_by_caller()


@on_both
def test_others_wait_until_the_holder_lets_go(rig):
    order = []

    def take():
        order.append("asks")
        with rig.lock:
            order.append("has it")

    with rig.lock:
        joins = [rig.thread(take), rig.thread(take)]
        assert rig.eventually(lambda: order.count("asks") == 2)
        rig.poller.wait(None, 20)
        order.append("lets go")
    for join in joins:
        join()
    assert order == ["asks", "asks", "lets go", "has it", "has it"]


@on_both
def test_an_exception_passes_through_and_frees_the_lock(rig):
    with pytest.raises(KeyError), rig.lock:
        raise KeyError

    def take():
        with rig.lock:
            return rig.lock.held_by_caller()

    assert rig.thread(take)()
