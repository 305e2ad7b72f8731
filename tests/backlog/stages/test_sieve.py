import pytest
from hypothesis import given
from hypothesis import strategies as st

from backlog.stages import Redactor, Stages, sieve
from backlog.stages.budget import LEAST_SHARE, cost
from backlog.stages.error_lines import error_places
from backlog.stages.offload import Offloads
from backlog.stages.pipeline import Gap, sift
from tests.backlog.stages.support import SIZES, chunks, render, restore, seeded, texts

OUTPUT = texts(
    *(
        "plain line\n",
        "\n",
        "é━😀",
        '"',
        "\x1b[31m",
        "\x1b[",
        "\r",
        "a.c:1: error: no\n",
        "a.c:22: error: no\n",
    ),
    *("same\n" * 40, "x" * 700, "".join(f"line {n}\n" for n in range(150)), "FAILED " + "y" * 333 + "\n"),
    most=25,
)
BLOCKS = st.sampled_from([50, 1000, sieve.BLOCK_CHARS])
ROOMS = st.integers(LEAST_SHARE, 2000)


def shown(pieces, room=2000, block=sieve.BLOCK_CHARS, **stages):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sieve, "BLOCK_CHARS", block)
        store = Offloads()
        return sift("stdout", pieces, Stages(**{"sieve": True, "budget": 2000} | stages), store).within(room)


def numbered(count, start=0):
    return "".join(f"step {n} went well\n" for n in range(start, start + count))


@seeded
@given(OUTPUT, ROOMS, BLOCKS, st.booleans())
def test_what_is_shown_fits_and_its_markers_say_truly_what_is_gone(text, room, block, clean):
    fields, whole = shown([text], room, block, sieve=clean), render(text) if clean else text
    assert cost(fields) <= min(room, cost({"stdout": text}))
    assert restore(fields["stdout"], whole) == whole
    assert "stdout_ref" in fields or "exec_read" not in fields["stdout"]


@seeded
@given(OUTPUT, ROOMS, BLOCKS, SIZES)
def test_chunks_make_no_difference(text, room, block, sizes):
    assert shown(chunks(text, [size**3 for size in sizes]), room, block) == shown([text], room, block)


@pytest.mark.parametrize("block", [7, 64, sieve.BLOCK_CHARS])
def test_a_repeated_line_is_folded_once_it_saves_room(block):
    fields = shown(["a\n" * 4 + "retry\n" * 1000 + "b"], block=block, budget=None)
    assert fields == {
        "stdout": "a\n" * 4 + "retry\n[... 5994 bytes left out: the line above, 999 more times ...]\nb"
    }


def test_the_head_the_tail_and_an_error_with_its_neighbours_are_kept():
    error = "fn main() {\nerror[E0308]: mismatched types\n --> src/main.rs:2:5\n"
    text = shown([numbered(20_000), error, numbered(20_000, 20_000)])["stdout"]
    assert text.startswith(numbered(5))
    assert text.endswith(numbered(5, 39_995))
    assert error in text


def test_one_error_of_its_kind_is_not_crowded_out_by_many_of_another():
    noise = "".join(f"ERROR retry {n}\n" for n in range(2000))
    assert "fatal: the disk is gone\n" in shown([noise, "fatal: the disk is gone\n", noise])["stdout"]


def test_an_error_inside_one_huge_line_is_kept():
    assert "error: here" in shown(["a " * 100_000, "error: here", " b" * 100_000])["stdout"]


@pytest.mark.parametrize(
    "line",
    [
        "a.c:3:1: error: expected ';'",
        "ValueError: no",
        "E       assert 1 == 2",
        "FAILED test_a.py::test_b",
        "--- FAIL: TestX",
        "npm ERR! code 1",
        "Traceback (most recent call last):",
        "thread 'main' panicked at src/main.rs",
        "sh: 1: x: not found",
        "not ok 3 - adds",
        "a.o: undefined reference to `f'",
        "Segmentation fault",
        "java.lang.NullPointerException",
    ],
)
def test_a_line_looks_like_an_error(line):
    assert {place < len(line) for place in error_places(line + "\nfine\n")} == {True}


@pytest.mark.parametrize(
    "line",
    ["gcc -Werror -c error.c", "test_error_paths PASSED", "9 passed; 0 failed", "0 errors", "by default"],
)
def test_a_line_only_mentions_one(line):
    assert error_places(line + "\n") == []


def test_a_cut_over_the_tables_own_cut_counts_both():
    pieces = [numbered(500), Gap(1_000_000, ""), numbered(500, 500)]
    head, marker = shown(pieces)["stdout"].split("[... ")
    size, tail = int(marker.split()[0]), marker.partition("]\n")[2]
    assert len(head) + size + len(tail) == len(numbered(1000)) + 1_000_000


def test_a_secret_that_only_rendering_puts_together_is_masked():
    wide = "\0".join("hunter22") + "\n"
    for text in wide, wide + numbered(500):
        fields = shown([text], redactor=Redactor(["hunter22"], env={}))
        assert fields["stdout"].startswith("[redacted]\n")
