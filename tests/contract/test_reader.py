import pytest

from backlog.seams import Piece
from tests.contract.rigs import contract

EVERY_BYTE = bytes(range(256))


@contract
def test_output_can_be_read_while_the_command_runs_and_reading_consumes_nothing(rig):
    job = rig.start()
    job.root.write("out", b"first")
    job.root.write("err", b"other")
    job.root.child("kid").write("out", b" second")
    assert rig.eventually(lambda: rig.read(job).size + rig.read(job, "err").size == 17)
    assert [rig.read(job), rig.read(job, "err")] == [Piece(b"first second", 12), Piece(b"other", 5)]


@contract
def test_all_that_was_written_is_there_once_a_look_finds_the_end(rig):
    job = rig.start()
    job.root.write("out", EVERY_BYTE * 1000)
    job.root.exit(0)
    rig.ending(job)
    assert rig.read(job) == Piece(EVERY_BYTE * 1000, 256_000, False)


@contract
def test_a_read_gives_what_there_is_of_its_range_and_the_whole_size(rig):
    job = rig.start()
    job.root.write("out", b"0123456789")
    assert rig.eventually(lambda: rig.read(job).size)
    ranges = {(0, 4): b"0123", (4, 2): b"45", (8, 5): b"89", (3, 0): b"", (10, 1): b"", (9999, 1): b""}
    assert {key: rig.read(job, "out", *key) for key in ranges} == {k: Piece(v, 10) for k, v in ranges.items()}


@pytest.mark.parametrize("after", [b"", b"new", b"longer than the old" * 500], ids=len)
@contract(on=("fake", "files"))
def test_a_truncation_wipes_one_stream_and_shows_for_ever(rig, after):
    job = rig.start()
    child = job.root.child("kid")
    job.root.write("out", b"old text")
    job.root.write("err", b"kept")
    child.reopen("out")
    job.root.write("out", after)  # through the descriptor that it had before
    assert rig.read(job) == Piece(after, len(after), rewritten=True)
    assert rig.read(job, offset=8, limit=4) == Piece(after[8:12], len(after), rewritten=True)
    assert rig.read(job, "err") == Piece(b"kept", 4, rewritten=False)


@contract(on=("fake", "files"))
def test_a_truncation_shows_even_if_nothing_had_been_written(rig):
    job = rig.start()
    job.root.reopen("err")
    assert rig.read(job, "err") == Piece(b"", 0, rewritten=True)


@contract(on=("fake pipes", "pipes"))
def test_behind_a_pipe_a_reopening_wipes_nothing(rig):
    job = rig.start()
    job.root.write("out", b"old")
    job.root.reopen("out")
    job.root.write("out", b" new")
    job.root.exit(0)
    rig.ending(job)
    assert rig.read(job) == Piece(b"old new", 7, rewritten=False)
