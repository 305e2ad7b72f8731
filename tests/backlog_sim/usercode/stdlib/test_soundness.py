"""Skipping the switch at a private line loses no outcome."""

from backlog_sim.usercode.stdlib import bytecode
from tests.backlog_sim.usercode.stdlib.generated import compare

SEEDS = [1, 3, 4, 6, 7, 8, 9]


def test_the_same_outcomes_come_of_fewer_executions():
    pairs = [compare(seed) for seed in SEEDS]
    assert [reduced.outcomes for reduced, _ in pairs] == [plain.outcomes for _, plain in pairs]
    assert sum(plain.exhaustive for _, plain in pairs) >= 6
    assert sum(reduced.executions < plain.executions for reduced, plain in pairs) >= 4
    assert sum(len(plain.outcomes) > 1 for _, plain in pairs) >= 3


def test_skipping_a_line_that_touches_an_attribute_is_noticed():
    too_many = bytecode._PRIVATE | {"LOAD_ATTR", "STORE_ATTR", "BINARY_OP"}
    pairs = (compare(seed, too_many) for seed in SEEDS)
    assert any(reduced.outcomes != plain.outcomes for reduced, plain in pairs)
