"""A wrong answer is put down to the rule that it breaks, which need not be the rule of its call."""

import pytest

from tests.backlog_sim.conformance.history.writing import (
    asked,
    back,
    backgrounded,
    row,
    run,
    seen,
    started,
    verdict,
)


def enrolled(id, handle=None):
    return asked(id, "enrol", f"bg-{handle or id}", scope="lab", what=f"job{id}")


def listed(id, kind="run", handle=None):
    return {"handle": f"bg-{handle or id}", "scope": "lab", "what": f"job{id}", "kind": kind}


def harvested(*rows):
    return asked(9, "harvest", list(rows), owner="alice")


HALTED = [*started(1), *asked(2, "halt", 1), seen("ended", 1)]
SPAWNING = [run(1), seen("spawning", 1)]
OUTLIVES = [back(1, backgrounded(1)), seen("alive", 1)]
TRUNCATED = [*started(1), seen("write", 1, b"old", stream="out"), seen("truncate", 1)]
TRUNCATED += [seen("write", 1, b"x", stream="out"), seen("exiting", 1, exit_code=0), seen("ended", 1)]
GRACE = {"polls": 1, "interval_ms": 1}
WRONG = {
    "an id that was used": ("A3", [*enrolled(1), *asked(2, "leave", None, handle="bg-1"), *enrolled(3, 1)]),
    "a list out of order": (
        "A3",
        [*enrolled(1), *enrolled(2), *asked(3, "standing", [listed(2), listed(1)])],
    ),
    "a run that is not listed": ("D1", [*enrolled(1), *asked(2, "standing", [])]),
    "a halted run that is not listed": (
        "D3",
        [*enrolled(1), *asked(2, "halt", 1), *asked(3, "standing", [])],
    ),
    "a command that is not listed": ("W1", [*started(1), *asked(2, "standing", [])]),
    "a member of another scope": ("A2", [*enrolled(1), *asked(2, "standing", [listed(1)], scope="la")]),
    "a code for a signal": ("W5", [*HALTED, *harvested(row(1, -1))]),
    "a result that a halt dropped": ("H2", [*HALTED, *harvested()]),
    "a released result": (
        "R1",
        [*started(1), *asked(2, "release", 1, owner="alice"), *harvested(row(1, None))],
    ),
    "a start that a halt missed": ("H3", [*SPAWNING, *asked(2, "halt", 0), *OUTLIVES]),
    "a start that a halt did not kill": ("H3", [*SPAWNING, *asked(2, "halt", 1), *OUTLIVES]),
    "a grace with no kill": ("H8", [*started(1), *asked(2, "halt", 1, grace=GRACE), seen("alive", 1)]),
    "a silent truncation": ("S6", [*TRUNCATED, *harvested(row(1, 0, "x"))]),
}


@pytest.mark.parametrize("what", WRONG)
def test_the_rule_is_the_one_that_is_broken(what):
    rule, lines = WRONG[what]
    assert verdict(*lines, watched=True).rule == rule


@pytest.mark.parametrize("what", ["a start that a halt missed", "a silent truncation"])
def test_the_core_profile_allows_it(what):
    assert verdict(*WRONG[what][1], watched=True, profile="core") is None


@pytest.mark.parametrize("result", [row(1, 0, "oldx"), row(1, 0, "x") | {"lost": "rewritten"}])
def test_after_a_truncation_a_result_is_whole_or_says_that_it_is_not(result):
    assert verdict(*TRUNCATED, *harvested(result), watched=True) is None
