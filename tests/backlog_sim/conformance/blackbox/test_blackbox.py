import os
import re
import shlex
import signal
import sys
from pathlib import Path

import psutil
import pytest

from backlog_sim.conformance.adapter import Adapter
from backlog_sim.conformance.blackbox import runner, synchronizer
from backlog_sim.conformance.blackbox.timing import Timing
from backlog_sim.defects import DEFECTS
from backlog_sim.scenario.load import find_files, load_file
from tests.backlog_sim.conformance.adapters import NEED_MORE_THAN_THE_PROTOCOL
from tests.backlog_sim.playing import scenario_of

ROOT = Path(__file__).parents[4]
OWN = shlex.join([sys.executable, "-c", "from backlog_sim.cli import main; main()", "adapter"])
BARE = shlex.join([sys.executable, str(Path(__file__).with_name("bare_adapter.py"))])
CATCHERS = dict(
    re.findall(
        r"^\| `([a-z-]+)` \| [A-Z]\d \| `?([^|`]+)`? \|$", (ROOT / "docs/conformance.md").read_text(), re.M
    )
)


def cases(*names):
    files = [ROOT / "scenarios" / f"{name}.yaml" for name in names] or find_files([ROOT / "scenarios"])
    return [scenario for file in files for scenario in load_file(file)]


def failures(results):
    return [(r.scenario.file, r.failure.message, *r.failure.details) for r in results if r.failure]


@pytest.fixture(scope="module")
def own():
    with Adapter(OWN) as adapter:
        yield adapter


@pytest.mark.parametrize(("command", "least"), [(OWN, 95), (BARE, 35)], ids=["backlog", "bare"])
def test_a_sound_table_fails_no_bundled_case_and_no_process_is_left(command, least):
    with Adapter(command) as adapter:
        results = [adapter.run(scenario) for scenario in cases()]
        private = adapter.start().directory
        commands = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
    assert failures(results) == []
    assert sum([result.verdict == "passed" for result in results]) >= least
    assert not any(result.exhaustive for result in results)
    assert [argv for argv in commands if any(word.startswith(f"{private}/stepped-") for word in argv)] == []


def test_a_table_that_is_held_up_at_random_does_not_fail():
    names = (
        "halt/frees-the-caller",
        "ownership/racing-harvests",
        "window/quick-command",
        "release/later-command",
    )
    with Adapter(f"{BARE} --slow") as adapter:
        assert failures([adapter.run(scenario) for scenario in cases(*names)]) == []


def test_a_core_table_may_send_its_kills_just_after_the_halt():
    with Adapter(f"{BARE} --unhurried") as adapter:
        assert adapter.run(cases("halt/scope-boundaries")[0]).verdict == "passed"


@pytest.mark.parametrize("patient", [False, True])
def test_a_window_that_closes_before_the_command_could_end_is_inconclusive(monkeypatch, patient):
    monkeypatch.setattr(runner, "timings", lambda start_ms: [Timing(0, 100, patient=patient)])
    with Adapter(f"{BARE} --blind") as adapter:
        result = adapter.run(cases("window/last-words")[0])
    assert (result.verdict, result.excuse) == ("skipped", "inconclusive")
    assert "timing" in result.reason


def test_an_expectation_that_a_patient_attempt_in_the_right_order_misses_fails(own):
    result = own.run(
        scenario_of("""
        window: {polls: 0}
        programs: {server: [hang]}
        actors: {alice: [{run: server}, {alive: server, expect: 2}]}
        """)
    )
    assert (result.failure.kind, result.failure.compared, result.executions) == ("expect", (2, 1), 4)


@pytest.mark.parametrize(
    ("name", "reason", "played"),
    [
        ("faults/kill-refused", "only seams can make this `kill` call fail", False),
        ("window/stalled-caller", "only seams can stall", False),
        ("halt/halt-while-starting", "`schedule` cannot be checked", True),
        ("halt/once-spawned", "`now` cannot be checked", True),
        ("scratch/scratch-collision", "different hosts", True),
    ],
)
def test_what_needs_seams_is_unsupported_with_the_reason(own, name, reason, played):
    result = own.run(cases(name)[0])
    assert (result.excuse, reason in result.reason, result.executions > 0) == ("unsupported", True, played)


def test_the_guide_lists_every_defect_in_the_tables_calls_and_two_thirds_are_caught():
    assert list(CATCHERS) == [name for name, defect in DEFECTS.items() if defect.part == "table"]
    portable = {
        name: catcher for name, catcher in CATCHERS.items() if name not in NEED_MORE_THAN_THE_PROTOCOL
    }
    assert 3 * sum(["/" in catcher for catcher in portable.values()]) >= 2 * len(portable)


@pytest.mark.parametrize(
    "name",
    [
        "one-code-for-all",
        "failed-start-leaves-files",
        "halt-skips-window",
        "forgets-survivors",
        "release-does-not-kill",
        "cut-loses-the-tail",
        "unreadable-is-empty",
    ],
)
def test_a_defect_is_caught_by_the_scenario_that_the_guide_names(name):
    with Adapter(f"{OWN} --defect {name}") as adapter:
        assert any(adapter.run(scenario).verdict == "failed" for scenario in cases(CATCHERS[name]))


def test_a_failure_names_the_rule_the_step_and_what_was_seen():
    with Adapter(f"{OWN} --defect release-does-not-kill") as adapter:
        failure = adapter.run(
            scenario_of("""\
            programs: {server: [hang]}
            actors:
              alice:
                - run: server
                - release: alice
            """)
        ).failure
    assert (failure.kind, failure.rule, failure.place.line) == ("model", "R1", 5)
    assert failure.details[-2].endswith("release alice returns 1")
    assert failure.details[-1].endswith("server answers a ping")


def test_a_process_counts_as_alive_only_after_a_stray_kill_has_had_time_to_come(monkeypatch):
    monkeypatch.setattr(synchronizer, "_STRAY_KILL_MS", 3000)
    monkeypatch.setattr(runner, "timings", lambda _: [Timing(60, 10, shortened=True)])
    with Adapter(f"{BARE} --spiteful") as adapter:
        result = adapter.run(
            scenario_of("""\
            profile: core
            programs: {server: [hang]}
            actors:
              alice:
                - run: server
                - {alive: server, expect: 1}
            """)
        )
    assert result.verdict == "failed"
    assert "brought about" in result.failure.message


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("finally: [{alive: cc, expect: 0}]", "expected 0, got 1"),
        ("finally: [{alive: cc, as: left}]\noutcomes: [{left: 0}]", "died just after"),
        ("finally: [{alive: server, expect: 1}, {alive: cc, expect: 0}]", "died just after"),
    ],
    ids=["expected", "named", "after another count"],
)
def test_the_wait_for_a_stray_kill_does_not_hide_one_that_is_overdue(monkeypatch, ending, words):
    waiting = synchronizer.Synchronizer.await_stray_kills

    def kill_late(self):
        for process in self.processes.living():
            if process.program == "cc":
                os.kill(process.stepped.pid, signal.SIGKILL)
        waiting(self)

    monkeypatch.setattr(synchronizer.Synchronizer, "await_stray_kills", kill_late)
    monkeypatch.setattr(runner, "timings", lambda _: [Timing(2000, 10)])
    with Adapter(BARE) as adapter:  # it kills no descendant
        result = adapter.run(
            scenario_of(
                "profile: core\n"
                "programs: {server: [hang], make: [{child: cc}, hang], cc: [hang]}\n"
                "actors:\n"
                "  alice: [{run: server, scope: desk}, {run: make, scope: lab}]\n"
                "  operator: [{until: {spawned: cc}}, {halt: lab}]\n" + ending
            )
        )
    assert result.excuse == "inconclusive"
    assert words in result.reason


def test_a_call_that_never_returns_fails_and_the_next_case_runs():
    with Adapter(f"{BARE} --deaf", timeout_s=2) as adapter:
        hung, after = [adapter.run(scenario) for scenario in cases("halt/already-ended", "runs/mark-stays")]
    assert "it has not answered `harvest alice`" in hung.failure.message
    assert after.verdict == "passed"


@pytest.mark.parametrize(("habit", "words"), [("--chatty", "floods"), ("--dripping", "hangs")])
def test_endless_chunks_do_not_hold_up_the_run(habit, words):
    with Adapter(f"{BARE} {habit}", timeout_s=2 if words == "hangs" else 60) as adapter:
        assert f"the adapter {words}" in adapter.run(cases("halt/already-ended")[0]).failure.message


def test_a_command_that_inherits_the_adapters_stdin_breaks_its_rule():
    with Adapter(f"{BARE} --inherit") as adapter:
        assert adapter.run(cases("window/last-words")[0]).failure.rule == "S1"
