"""On generated programs, the reductions lose no outcome under any bound on preemptions."""

import pytest

from backlog_sim.usercode.stdlib import bytecode, commuting, foresight
from tests.backlog_sim.usercode.stdlib import generated
from tests.backlog_sim.usercode.stdlib.generated import THEMES, agree, compare

BUDGET = 150


def test_the_same_outcomes_come_of_fewer_executions():
    pairs = [compare(seed, BUDGET) for seed in range(2 * len(THEMES))]
    assert [seed for seed, pair in enumerate(pairs) if not agree(*pair)] == []
    assert sum(len(plain.outcomes) > 2 for _, plain in pairs) >= 8
    assert sum(len(reduced.outcomes) > len(plain.outcomes) for reduced, plain in pairs) >= 6
    assert sum(len(plain.outcomes[-1]) > 1 for _, plain in pairs) >= 10


def test_skipping_a_line_that_touches_an_attribute_is_noticed():
    too_many = bytecode._PRIVATE | {"LOAD_DEREF", "LOAD_ATTR", "STORE_ATTR", "BINARY_OP"}
    assert not all(agree(*compare(seed, BUDGET, too_many)) for seed in range(20))


@pytest.mark.parametrize(
    ("owner", "name", "seeds"),
    [
        (foresight.Footprint, "reads_the_same", [22, 49, 55]),
        (commuting.ThreadStep, "may_commute", [56, 27, 30]),
    ],
)
def test_a_thread_that_sleeps_through_a_conflict_is_noticed(monkeypatch, owner, name, seeds):
    monkeypatch.setattr(owner, name, generated.always)
    assert not all(agree(*compare(seed, 2 * BUDGET)) for seed in seeds)
