from contextlib import suppress

import pytest

from backlog import Ended
from backlog.seams import Piece
from tests.contract.rigs import contract

without_a_spawner = contract(on=("fake", "files"))


@without_a_spawner
def test_each_table_of_a_process_gets_a_number_of_its_own(rig):
    first, second = rig.scratch.identify(), rig.scratch.identify()
    assert (first.pid, first.table + 1) == (second.pid, second.table)
    assert first.nonce


@without_a_spawner
def test_a_new_directory_bears_its_name_and_has_two_empty_streams(rig):
    directory = rig.scratch.create("12-1-ab-3")
    assert ("12-1-ab-3" in directory, rig.directories()) == (True, [directory])
    assert [rig.reader.read(directory, stream, 0, 10) for stream in ("out", "err")] == [Piece(b"", 0)] * 2


@contract
def test_a_name_that_is_taken_never_gives_the_same_directory_nor_empties_it(rig):
    job = rig.start()
    job.root.write("out", b"mine")
    assert rig.eventually(lambda: rig.read(job).size)
    others = []
    with suppress(FileExistsError):  # a store may refuse, or make the name unique
        others.append(rig.scratch.create("job1"))
    assert "job1" in job.directory
    assert rig.directories() == sorted([job.directory, *others])
    assert rig.read(job) == Piece(b"mine", 4)


@without_a_spawner
def test_a_removal_takes_one_directory_and_may_be_repeated(rig):
    gone, kept = rig.scratch.create("a"), rig.scratch.create("ab")
    rig.scratch.remove(gone)
    rig.scratch.remove(gone)
    assert rig.directories() == [kept]
    with pytest.raises(FileNotFoundError):
        rig.reader.read(gone, "out", 0, 1)
    with pytest.raises(FileNotFoundError):
        rig.scratch.keep(gone, "out")


@contract
def test_a_command_writes_on_to_deleted_files_and_not_into_a_successor(rig):
    job = rig.start()
    rig.scratch.remove(job.directory)
    successor = rig.scratch.create("job1")
    job.root.write("out", b"into the void")
    job.root.reopen("out")
    job.root.exit(0)
    assert rig.ending(job).ending == Ended(0)
    assert (rig.directories(), rig.reader.read(successor, "out", 0, 99)) == ([successor], Piece(b"", 0))


@pytest.mark.parametrize("truncated", [False, True])
@contract
def test_a_kept_file_holds_just_what_was_written_and_goes_with_its_directory(rig, truncated):
    job = rig.start()
    if truncated:
        job.root.reopen("err")
    job.root.write("err", b"whole\xff" * 2000)
    job.root.exit(0)
    rig.ending(job)
    path = rig.scratch.keep(job.directory, "err")
    assert (rig.content(path), rig.scratch.keep(job.directory, "err")) == (b"whole\xff" * 2000, path)
    rig.scratch.remove(job.directory)
    with pytest.raises(FileNotFoundError):
        rig.content(path)
