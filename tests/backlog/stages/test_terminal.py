import pytest
from hypothesis import given

from backlog.stages.terminal import WIDTH, Terminal
from tests.backlog.stages.support import SIZES, chunks, render, seeded, texts

NOISE = texts(
    *"ab \n\r\b\x1b[]0;2mKGCD\\\x07\0\x9bé(P",
    *(
        "\x1b[31m",
        "\x1b[K",
        "\x1b[1K",
        "\x1b[2K",
        "\x1b[3G",
        "\x1b[99C",
        "\x1b]0;",
        "\r\n",
        "x" * (WIDTH - 2),
    ),
)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\x1b[1;31merror\x1b[0m: no\n", "error: no\n"),
        ("\x1b[38:5:1ma\x1b(B\x1b[m\x1b[?25l", "a"),
        (" 10%\r 50%\r100%\ndone", "100%\ndone"),
        ("a\r\nb\r\r\n", "a\nb\n"),
        ("longer\rab", "abnger"),
        ("longer\r\x1b[Kab", "ab"),
        ("longer\x1b[2K\x1b[1Gab", "ab"),
        ("abcd\x1b[2D\x1b[1K", "   d"),
        ("waiting\r", "waiting"),
        ("|\b/\b-\bok", "ok"),
        ("a\x1b[500Cb", "a b"),
        ("\x1b]8;;file:///x\x1b\\link\x1b]8;;\x1b\\ \x1b]0;title\x07.", "link ."),
        ("\x1b]0;never closed\nnext", "\nnext"),
        ("a\0\x07\x7f\x9b\tb\xa0é", "a\tb\xa0é"),
        ("cut short\x1b[3", "cut short"),
    ],
)
def test_it_shows_what_a_terminal_would(written, shown):
    assert render(written) == shown


@seeded
@given(NOISE, SIZES)
def test_chunks_make_no_difference(text, sizes):
    terminal = Terminal()
    sizes = [size * (1 + len(text) // 500) for size in sizes]
    assert "".join(map(terminal.feed, chunks(text, sizes))) + terminal.line == render(text)


@seeded
@given(NOISE)
def test_the_output_is_plain_text_with_the_same_lines_and_no_longer(text):
    shown = render(text)
    assert shown.replace("\n", "").isprintable()
    assert shown.count("\n") == text.count("\n")
    assert len(shown) <= len(text)


def test_a_huge_line_is_passed_on_as_it_comes():
    terminal = Terminal()
    passed = sum(len(terminal.feed("x" * 1000)) for _ in range(100))
    assert len(terminal.line) <= WIDTH
    assert passed + len(terminal.line) == 100_000
