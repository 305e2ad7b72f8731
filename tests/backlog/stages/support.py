"""Shared by the tests of the stages."""

import re

from hypothesis import settings
from hypothesis import strategies as st

from backlog.stages.terminal import Terminal

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)


def texts(*parts, most=30):
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


def render(text):
    """What a terminal shows of the text, given in one piece."""
    terminal = Terminal()
    return terminal.feed(text) + terminal.line


def chunks(text, sizes):
    """The text in pieces of these sizes, taken in turn."""
    place = turn = 0
    while place < len(text):
        size = sizes[turn % len(sizes)]
        yield text[place : place + size]
        place, turn = place + size, turn + 1


SIZES = st.lists(st.integers(1, 12), min_size=1, max_size=5)


def token(lead, length=36, alphabet="aB3dE5gH7"):
    """Built here, so that no file holds anything that a scanner would take for a secret."""
    return lead + (alphabet * length)[:length]


MARKER = re.compile(r"\[\.\.\. (\d+) bytes left out(?:: (.*?))? \.\.\.\]\n")


def restore(shown, whole):
    """Puts back what each marker says is gone, and checks the lines that it names."""
    data, built = whole.encode(), b""
    pieces = MARKER.split(shown)
    for text, size, where in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        built += text.encode()
        if not data.startswith(built):  # a cut inside a line: the line break is the marker's own
            built = built.removesuffix(b"\n")
        gone = data[len(built) : len(built) + int(size)]
        if lines := re.search(r"lines? (\d+)(?:-(\d+))?$", where):
            first = built.count(b"\n") + 1
            assert (int(lines[1]), int(lines[2] or lines[1])) == (first, first + gone[:-1].count(b"\n"))
        else:
            assert gone == (built.split(b"\n")[-2] + b"\n") * int(re.search(r"\d+", where)[0])
        built += gone
    return (built + pieces[-1].encode()).decode()
