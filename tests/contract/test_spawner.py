"""The spawner, and the handle that it gives."""

from contextlib import suppress

import pytest

from backlog import BacklogError, Ended, Signalled
from backlog.seams import Exit
from backlog_sim.harness.stepped import Gone
from tests.contract.rigs import contract


@pytest.mark.parametrize("code", [0, 3, 137, 255])
@contract
def test_a_look_finds_nothing_until_the_exit_and_then_the_same_code_every_time(rig, code):
    job = rig.start()
    assert job.handle.look() is None
    job.root.exit(code)
    assert [rig.ending(job), job.handle.look()] == [Exit(Ended(code), False, False)] * 2


@contract
def test_a_missing_program_is_refused_and_its_directory_is_left_to_the_caller(rig):
    directory = rig.scratch.create("job")
    with pytest.raises(FileNotFoundError):
        rig.spawn(directory, exists=False)
    assert rig.directories() == [directory]


@contract
def test_a_missing_directory_is_a_storage_error_and_no_fault_of_the_program(rig):
    directory = rig.scratch.create("job")
    rig.scratch.remove(directory)
    with pytest.raises(BacklogError, match="E_STORAGE_FATAL"):
        rig.spawn(directory)


@contract
def test_a_child_that_ends_is_not_the_commands_end(rig):
    job = rig.start()
    job.root.child("kid").exit(9)
    assert job.handle.look() is None
    job.root.exit(0)
    assert rig.last_ending(job) == Exit(Ended(0))


@contract
def test_what_outlives_the_root_is_a_survivor_until_it_ends(rig):
    job = rig.start()
    child = job.root.child("kid")
    grandchild = child.child("grandkid")
    job.root.exit(1)
    child.exit(2)
    assert rig.ending(job) == Exit(Ended(1), survivors=True)
    grandchild.exit(3)
    assert rig.last_ending(job) == Exit(Ended(1))


@contract
def test_one_kill_takes_each_whole_tree_that_it_names_and_no_other(rig):
    first, second, spared = jobs = [rig.start() for _ in range(3)]
    children = [job.root.child(f"kid{index}") for index, job in enumerate(jobs)]
    first.root.on_term("ignore")
    assert rig.spawner.kill([first.handle, second.handle]) == {}
    assert [rig.last_ending(first), rig.last_ending(second)] == [Exit(Signalled())] * 2
    assert [child.alive() for child in children] == [False, False, True]
    assert (spared.root.alive(), spared.handle.look()) == (True, None)


@contract
def test_a_kill_takes_survivors_and_leaves_the_ending_as_it_was(rig):
    job = rig.start()
    child = job.root.child("kid")
    job.root.exit(4)
    assert rig.spawner.kill([job.handle]) == {}
    assert (rig.last_ending(job), child.alive()) == (Exit(Ended(4)), False)
    assert (rig.spawner.kill([job.handle]), job.handle.look()) == ({}, Exit(Ended(4)))


@pytest.mark.parametrize(("action", "ending"), [(None, Signalled()), (7, Ended(7))])
@contract
def test_a_gentle_kill_reaches_the_whole_tree_and_may_be_handled(rig, action, ending):
    job = rig.start()
    job.root.on_term(action)
    child = job.root.child("kid")
    assert rig.spawner.kill([job.handle], gently=True) == {}
    assert (rig.last_ending(job), child.alive()) == (Exit(ending), False)


@contract
def test_a_gentle_kill_may_be_ignored_and_spares_what_is_started_after_it(rig):
    job = rig.start()
    job.root.on_term("ignore")
    rig.spawner.kill([job.handle], gently=True)
    cleaner = job.root.child("cleaner")
    assert (job.root.alive(), cleaner.alive(), job.handle.look()) == (True, True, None)


@contract
def test_pids_are_the_living_of_each_tree_in_the_order_asked(rig):
    lone, family, ended = rig.start(), rig.start(), rig.start()
    family.root.child("kid").child("grandkid").child("gone").exit(0)
    family.root.exit(0)
    ended.root.exit(0)
    pids = rig.spawner.pids([family.handle, ended.handle, lone.handle])
    assert [len(some) for some in pids] == [2, 0, 1]
    assert len({pid for some in pids for pid in some}) == 3


@contract
def test_a_dispose_may_be_repeated_and_keeps_the_ending_that_was_known(rig):
    job = rig.start()
    job.root.exit(5)
    rig.last_ending(job)
    job.handle.dispose()
    job.handle.dispose()
    later = rig.start()
    later.root.exit(6)
    assert (rig.ending(later), job.handle.look()) == (Exit(Ended(6)), Exit(Ended(5)))


@pytest.mark.parametrize("gently", [False, True])
@contract
def test_a_disposed_handle_kills_nothing_and_lists_nothing(rig, gently):
    job = rig.start()
    job.handle.dispose()
    assert rig.spawner.kill([job.handle], gently=gently) == {}
    assert (job.root.alive(), list(rig.spawner.pids([job.handle])[0])) == (True, [])


@contract
def test_a_tree_that_is_killed_and_disposed_of_at_once_still_dies(rig):
    job = rig.start()
    child = job.root.child("kid")
    rig.spawner.kill([job.handle])
    job.handle.dispose()
    assert rig.eventually(lambda: not job.root.alive() and not child.alive())


@pytest.mark.parametrize("before", ["nothing", "a truncation", "a deletion"])
@contract
def test_the_disk_limit_kills_the_tree_at_one_byte_too_many_of_both_streams(rig, before):
    within, over = rig.start(disk_limit=10), rig.start(disk_limit=10)
    child = over.root.child("kid")
    for job in within, over:
        if before == "a truncation":
            job.root.reopen("out")
        if before == "a deletion":
            rig.scratch.remove(job.directory)
        job.root.write("out", b"12345")
        job.root.write("err", b"12345")
    with suppress(Gone):  # it may be killed before it has confirmed
        over.root.write("err", b"6")
    assert (rig.last_ending(over), child.alive()) == (Exit(Signalled(), over_disk_limit=True), False)
    assert (within.root.alive(), within.handle.look()) == (True, None)


@contract(on=("fake pipes", "pipes"))
def test_a_survivor_can_write_until_it_ends_and_then_all_is_there(rig):
    job = rig.start()
    child = job.root.child("kid")
    job.root.exit(0)
    assert rig.ending(job).still_writing
    child.write("out", b"late")
    child.exit(0)
    assert rig.eventually(lambda: not job.handle.look().still_writing)
    assert rig.read(job).data == b"late"
