import json
import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from backlog_sim.conformance.adapter import Adapter
from backlog_sim.conformance.blackbox import runner, synchronizer
from backlog_sim.conformance.blackbox.channel import CallChannel
from backlog_sim.conformance.blackbox.lease import LeasedProgram
from backlog_sim.conformance.blackbox.scratch import ScratchView
from backlog_sim.conformance.blackbox.timing import Timing
from backlog_sim.conformance.portability import features_of
from backlog_sim.conformance.protocol.messages import Hello
from backlog_sim.harness.stepped import eventually
from backlog_sim.report.conformance import broken_rules
from backlog_sim.scenario.load import load_file
from backlog_sim.spec.rules import RULES
from tests.backlog_sim.commanding import PROGRAM
from tests.backlog_sim.playing import bundled, scenario_of

ROOT = Path(__file__).parents[4]
OWN = shlex.join([sys.executable, "-c", "from backlog_sim.cli import main; main()", "adapter"])
BARE = shlex.join([sys.executable, str(Path(__file__).with_name("bare_adapter.py"))])


def cases(*names):
    return [scenario for name in names for scenario in load_file(ROOT / "scenarios" / f"{name}.yaml")]


def failures(results):
    return [(r.scenario.file, r.failure.message, *r.failure.details) for r in results if r.failure]


@pytest.fixture(scope="module")
def own():
    with Adapter(OWN) as adapter:
        yield adapter


def conform(tmp_path, command, *names):
    """In several processes, since most of the time goes on waiting."""
    words = [*PROGRAM, "conform", *names, "--adapter", command, "--json", "--jobs", "4"]
    private = {**os.environ, "TMPDIR": str(tmp_path)}
    return json.loads(subprocess.run(words, capture_output=True, env=private, timeout=600).stdout)


@pytest.mark.parametrize(
    ("command", "names", "least"),
    [
        (OWN, [], 145),
        (f"{OWN} --spawner files", ["scratch"], 15),
        pytest.param(BARE, [], 65, marks=pytest.mark.long),
    ],
    ids=["backlog", "backlog on files", "bare"],
)
def test_a_sound_table_fails_no_bundled_case_and_no_process_is_left(command, names, least, tmp_path):
    results = conform(tmp_path, command, *names)["scenarios"]
    commands = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
    assert [result["report"] for result in results if result["verdict"] == "failed"] == []
    assert sum([result["verdict"] == "passed" for result in results]) >= least
    assert not any(result["exhaustive"] for result in results)
    assert [argv for argv in commands if any(word.startswith(f"{tmp_path}/") for word in argv)] == []


def test_each_core_rule_of_the_eight_calls_has_a_case_that_needs_no_more():
    def needs_nothing(case):
        verbs = {step.verb for step in case.steps}
        plain = not (features_of(case) or case.schedule or verbs & {"now", "drive"})
        return plain and case.profile == "core" and all(fault.at == "spawn" for fault, _ in case.faults)

    shown = {rule for case in bundled() if needs_nothing(case) for rule in case.rules}
    of_features = {"R3", "R4", "L2", "L3", "L4", "L5", "T1", "T2", "T3", "T4"}
    outside_the_protocol = {"D4", "D5", "D6", "L6", "L7"}
    core = {id for id, rule in RULES.items() if rule.profile == "core"}
    assert core - shown == of_features | outside_the_protocol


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


CAUGHT = {
    "one-code-for-all": ("faults/no-scratch-space", "A4"),
    "failed-start-leaves-files": ("faults/cannot-start", "W6"),
    "halt-skips-window": ("halt/frees-the-caller", "H2"),
    "forgets-survivors": ("halt/left-behind", "H6"),
    "release-does-not-kill": ("halt/deaf-to-sigterm", "R1"),
    "cut-loses-the-tail": ("live/peek-is-cut", "S5"),
    "unreadable-is-empty": ("faults/unreadable", "S6"),
    "spawn-before-entry": ("halt/halt-inside-the-spawn", "H3"),
    "close-misses-a-start": ("release/close-inside-the-spawn", "R5"),
    "double-delivery": ("core/slow-harvest", "O3"),
    "cursors-shared": ("live/harvest-during-the-sink", "L5"),
    "sink-under-lock": ("core/halt-during-the-sink", "L5"),
    "offset-moves-on-failed-read": ("core/unreadable-for-a-while", "L3"),
    "reads-without-a-sink": ("core/no-early-reads", "L1"),
    "grace-for-each": ("halt/one-grace-for-three", "H8"),
}


def rules_broken_by(names, file):
    found = {}
    script = Path(__file__).with_name("switching_adapter.py")
    with Adapter(shlex.join([sys.executable, str(script), str(file)])) as adapter:
        for name in names:
            file.write_text(name)
            found[name] = next(
                filter(None, (broken_rules(adapter.run(c)) for c in cases(CAUGHT[name][0]))), ()
            )
    return found


def test_a_seeded_defect_breaks_its_rule(tmp_path):
    with ProcessPoolExecutor(3) as pool:
        parts = [pool.submit(rules_broken_by, list(CAUGHT)[n::3], tmp_path / str(n)) for n in range(3)]
    found = {name: rules for part in parts for name, rules in part.result().items()}
    assert found == {name: (rule,) for name, (_, rule) in CAUGHT.items()}


def test_a_case_about_pipes_is_judged_on_pipes_and_unsupported_on_files(own):
    (case,) = cases("scratch/reopened-pipe")
    with Adapter(f"{OWN} --spawner files") as on_files:
        assert (own.run(case).verdict, on_files.run(case).excuse) == ("passed", "unsupported")


def test_directories_that_cannot_be_found_are_not_counted_as_none(monkeypatch, own):
    monkeypatch.setattr(Hello, "has", lambda _, feature: feature == "close")
    monkeypatch.setattr(ScratchView, "with_files", lambda _: [])
    result = own.run(cases("core/unread-output")[0])
    assert (result.excuse, "`scratch` cannot be checked" in result.reason) == ("unsupported", True)


def test_a_case_whose_reads_could_not_be_made_to_fail_does_not_pass(monkeypatch, own):
    monkeypatch.setattr(runner, "timings", lambda _: [Timing(60, 100)])
    monkeypatch.setattr(ScratchView, "with_files", lambda _: [])
    assert own.run(cases("core/unreadable-for-a-while")[0]).excuse == "inconclusive"


def test_an_empty_directory_is_a_members_only_if_it_is_named_like_one(own):
    with ScratchView(own.start()) as view:
        for name in ("job-71-a3f-1", "job-71-9bc-2", "job-helper", "table-71"):
            Path(view.root, name).mkdir()
        Path(view.root, "job-71-a3f-1", "out").touch()
        assert {Path(path).name for path in view.directories()} == {"job-71-a3f-1", "job-71-9bc-2"}


def test_a_directory_that_others_can_enter_breaks_its_rule():
    with Adapter(f"{BARE} --boastful") as adapter:
        assert adapter.run(cases("core/outlasts-its-window")[0]).failure.rule == "S3"


def test_a_table_that_reads_the_program_first_is_not_taken_to_be_spawning(tmp_path):
    program = LeasedProgram(str(tmp_path))
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(Path(program.path).read_bytes)
            assert eventually(program.is_opened)
            assert not program.is_executed()
        finally:
            program.release()


def test_a_case_whose_window_closed_before_its_command_could_end_does_not_pass(monkeypatch):
    monkeypatch.setattr(runner, "timings", lambda _: [Timing(0, 10)])
    text = "profile: core\nwindow: {polls: 1}\nprograms: {quick: []}\nactors: {alice: [{run: quick}]}"
    send = CallChannel.send

    def send_and_await(self, call, argv=()):
        send(self, call, argv)
        self.drain()

    monkeypatch.setattr(CallChannel, "send", send_and_await)
    with Adapter(BARE) as adapter:
        assert "closed before" in adapter.run(scenario_of(text)).reason


@pytest.mark.parametrize(("count", "verdict"), [(0, "passed"), (1, "failed")])
def test_a_schedule_that_need_not_be_followed_leaves_the_expectations_in_force(own, count, verdict):
    text = f"actors: {{a: [{{halt: /, expect: {count}}}]}}\nschedule: [if possible, {{actor: a}}]"
    assert own.run(scenario_of(text)).verdict == verdict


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
