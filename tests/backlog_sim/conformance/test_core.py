"""The `core` marks of the bundled scenarios, proved on tables that keep only the core rules."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from backlog_sim.conformance import seams
from backlog_sim.conformance.adapter import Adapter
from tests.backlog_sim.conformance.adapters import core, label, unshrunk
from tests.backlog_sim.playing import bundled, scenario_of

HABITS = [("looks-first",), ("looks-twice", "enters-first"), ("counts-aside",)]
STRICT_ALL_THE_SAME = {
    "cannot-start 2": "a core table may keep the member of a failed start (W6)",
    "halt-against-settling": "a core table need not reach what a command left behind (H6)",
    "racing-harvests-with-daemon": "nor need it leave such a process running (H6)",
    "harvest-during-the-sink": "a core table may hand the sink a chunk twice (L5)",
    "one-line-status": "its one claim is the strict part of T4, which a core table is not held to",
}
"""These tables happen to pass them."""


@pytest.fixture(scope="module")
def adapters():
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setattr(seams, "SECOND_LOOK", 10)
        yield {habits: stack.enter_context(Adapter(core(*habits))) for habits in HABITS}


@pytest.mark.parametrize("habits", HABITS, ids="+".join)
def test_a_core_table_passes_every_core_case(adapters, habits):
    results = [adapters[habits].run(case, unshrunk(case)) for case in bundled() if case.profile == "core"]
    assert len(results) > 60
    assert {label(r.scenario): r.failure or r.reason for r in results if r.verdict != "passed"} == {}


def test_every_case_that_core_tables_pass_is_marked_core(adapters):
    cases = [replace(case, profile="core") for case in bundled() if case.profile == "strict"]
    passed = [c for c in cases if all(a.run(c, unshrunk(c)).verdict == "passed" for a in adapters.values())]
    assert set(map(label, passed)) == STRICT_ALL_THE_SAME.keys()


LEFT_FREE = {
    "an ending between the last look and the last wait": "sink: true\nactors: {alice: [{run: quick}]}",
    "what a command left behind": "actors: {alice: [{run: launcher}, {release: alice}]}",
    "a command whose look was refused": "faults: [{at: poll}]\nactors: {alice: [{run: server}, {halt: /}]}",
    "a command that never became a member": (
        "schedule: [{actor: alice, until: spawn}, {actor: bob}]\n"
        "actors: {alice: [{run: server, expect: {error: E_STORAGE_FATAL}}, {release: alice}], bob: [poison]}"
    ),
}


@pytest.mark.parametrize("what", LEFT_FREE)
def test_a_core_table_is_not_failed_for_what_only_strict_promises(adapters, what):
    head = "profile: core\nwindow: {polls: 1, interval_ms: 10}\n"
    programs = "programs: {quick: [], server: [hang], launcher: [{child: server}]}\n"
    result = adapters[HABITS[0]].run(scenario_of(head + programs + LEFT_FREE[what]))
    assert (result.verdict, result.failure) == ("passed", None)
