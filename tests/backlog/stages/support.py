"""Shared by the tests of the stages."""

from hypothesis import settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def texts(*parts, most=30):
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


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
