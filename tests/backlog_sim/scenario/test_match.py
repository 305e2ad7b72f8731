import pytest

from backlog_sim.scenario.match import mismatch


@pytest.mark.parametrize(
    ("pattern", "actual"),
    [
        ({"exit_code": 0}, {"exit_code": 0, "stdout": "x"}),
        ({"outcome": None}, {"exit_code": 0}),
        ([{"what": "a"}, {}], [{"what": "a", "handle": "bg-1"}, {"what": "b"}]),
        (None, None),
        (False, False),
    ],
)
def test_a_pattern_matches_on_what_it_lists(pattern, actual):
    assert mismatch(pattern, actual) is None


@pytest.mark.parametrize(
    ("pattern", "actual", "sentence"),
    [
        (1, True, "expected 1, got true"),
        (False, 0, "expected false, got 0"),
        ("1", 1, 'expected "1", got 1'),
        ([], {}, "expected [], got {}"),
        ({"a": None}, 3, 'expected {"a": null}, got 3'),
        ({"a": None}, {"a": 0}, "a: expected no such key, got 0"),
        ({"a": 0}, {"b": 1}, 'a: expected 0, got no such key in {"b": 1}'),
        ([1], [1, 2], "expected 1 item, got 2: [1, 2]"),
        ({"a": [{}, {"b": 1, "c": 1}]}, {"a": [{}, {"b": 2, "c": 2}]}, "a[1].b: expected 1, got 2"),
        ("", "\x1b\x9b", r'expected "", got "\u001b\x9b"'),
    ],
)
def test_a_mismatch_names_the_first_difference(pattern, actual, sentence):
    assert mismatch(pattern, actual) == sentence


def test_long_texts_are_shown_around_their_difference():
    sentence = mismatch("x" * 5000 + "A" + "x" * 5000, "x" * 5000 + "B" + "x" * 9)
    assert len(sentence) < 250
    assert all(part in sentence for part in ("xAx", "xBx", "10,001 characters", "from character 5,001"))
