import errno
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backlog import BacklogError
from backlog.stages import Stages, budget, offload, reading
from backlog.stages.budget import LEAST_SHARE, cost, fixed
from backlog.stages.offload import Offload, Offloads
from backlog.stages.pipeline import sift
from tests.backlog.stages.support import SIZES, chunks, seeded, texts

TEXT = texts("a", "needle", "\n", "\r\n", "é😀", "\x1b[0m", "z" * 450, "line\n" * 30)
ROOMS = st.integers(LEAST_SHARE, 900)


def stored(store, text, sizes):
    """In small extents, with another offload's between them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(offload, "_EXTENT_CHARS", 1)
        mine, other = Offload(store), Offload(store)
        for chunk in chunks(text, [size**2 + 20 for size in sizes]):
            mine.write(chunk)
            other.write("needle\n")
    return store.find(store.keep(mine))


def answers(part_at, room):
    offset = 0
    for _ in range(1000):
        yield (fields := part_at(offset).within(room))
        assert cost(fields) <= room
        if (offset := fields.get("next_offset")) is None:
            return
    raise AssertionError("the pages never end")


@seeded
@given(TEXT, SIZES, ROOMS)
def test_the_pages_are_the_original(text, sizes, room):
    kept = stored(store := Offloads(), text, sizes)
    pages = answers(lambda offset: reading.page(kept, offset, kept.size_bytes, 2000), room)
    assert "".join(page["text"] for page in pages) == text
    store.close()


@seeded
@given(TEXT, SIZES, st.integers(1, 70))
def test_a_line_is_found_by_its_number(text, sizes, line):
    kept = stored(store := Offloads(), text, sizes)
    assert text.encode()[kept.offset_of(line) :].decode() == "\n".join(text.split("\n")[line - 1 :])
    store.close()


@seeded
@given(TEXT, SIZES, ROOMS)
def test_a_search_finds_each_line_that_holds_the_text(text, sizes, room):
    kept = stored(store := Offloads(), text, sizes)
    pages = answers(lambda offset: reading.matches(kept, "needle", offset, kept.size_bytes, 2000), room)
    found = [match for page in pages for match in page["matches"]]
    lines = [number for number, line in enumerate(text.split("\n"), 1) if "needle" in line]
    assert sorted({match["line"] for match in found}) == lines
    assert all(text.encode()[match["offset"] :].startswith(match["text"].encode()) for match in found)
    store.close()


@seeded
@given(st.lists(st.lists(TEXT, min_size=1, max_size=2), min_size=1, max_size=3), st.integers(2000, 4000))
def test_one_budget_holds_for_a_result_and_its_background(groups, limit):
    store, stages = Offloads(), Stages(budget=limit)
    own, *rows = [
        [fixed({"exit_code": 0}), *[sift(f"s{n}", [text], stages, store) for n, text in enumerate(group)]]
        for group in groups
    ]
    result = budget.fit(limit, own, rows)
    plain, *more = [{"exit_code": 0} | {f"s{n}": text for n, text in enumerate(group)} for group in groups]
    plain |= {"background": more} if more else {}
    assert cost(result) <= limit
    assert result == plain or cost(plain) > limit


def test_a_full_disk_costs_the_offload_and_not_the_result(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    store, stages = Offloads(), Stages(budget=2000)
    first = sift("stdout", ["kept\n" * 1000], stages, store).within(2000)
    fields = sift("stdout", ["line\n" * 300_000], stages, store).within(2000)
    assert list(fields) == ["stdout"]
    assert " bytes left out ...]" in fields["stdout"]
    assert store.find(first["stdout_ref"]).read(0, 5) == (0, "kept\n")


def test_a_search_finds_what_was_shown_although_colours_split_it():
    line = "\x1b[01;31m\x1b[Kerror: \x1b[m\x1b[K'\x1b[01mnope\x1b(B\x1b[m' undeclared\n"
    kept = stored(store := Offloads(), f"error: 'other'\n{line}" * 3, [1, 3])
    found = list(kept.search("error: 'nope' undeclared", 0))
    assert [(match.line, match.text) for match in found] == [(2, line), (4, line), (6, line)]
    store.close()


def test_the_oldest_offloads_make_room_for_new_ones(monkeypatch):
    monkeypatch.setattr(offload, "MOST_BYTES", 10_000)
    store, stages = Offloads(), Stages(budget=2000)
    written = [letter * 3000 for letter in "abcdefgh"]
    refs = [sift("stdout", [text], stages, store).within(2000)["stdout_ref"] for text in written]
    assert store._file.seek(0, 2) <= 10_000
    assert [store.find(ref).read(0, 3000)[1] for ref in refs[-3:]] == written[-3:]
    for ref in refs[:-3]:
        with pytest.raises(BacklogError, match="newer output"):
            store.find(ref).read(0, 3000)


def test_nothing_can_be_read_after_a_close():
    store = Offloads()
    kept = stored(store, "text", [9])
    store.close()
    for read in lambda: store.find("out-1"), lambda: kept.read(0, 4):
        with pytest.raises(BacklogError):
            read()
