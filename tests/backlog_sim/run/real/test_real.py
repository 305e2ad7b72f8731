"""Scenarios on real processes. Every bundled one runs there in CI; these test the backend itself."""

import glob
import itertools
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from backlog import Ended
from backlog.host import FileReader, FileSpawner, TempScratch
from backlog_sim.cli import main
from backlog_sim.defects import DEFECTS
from backlog_sim.engine.sample import RandomSearch
from backlog_sim.engine.search import Plan
from backlog_sim.harness.lock import TableLock
from backlog_sim.harness.seams import FakeSeams
from backlog_sim.harness.stepped import SteppedProcess, eventually
from backlog_sim.run.real import run_real
from backlog_sim.run.real.seams import RealProcesses
from backlog_sim.run.runner import plan_for, run_scenario
from backlog_sim.run.subject import Backend
from backlog_sim.scenario.load import load_file
from backlog_sim.simos.files import File, TempDirectory
from backlog_sim.simos.processes import FakeProcess, Tree
from tests.backlog_sim.playing import executor_of, scenario_of

SCENARIOS = Path(__file__).parents[4] / "scenarios"
EVERYTHING = """
    window: {polls: 1, interval_ms: 10}
    result_limit: 128
    programs:
      server: [{on_term: 3}, {out: old}, {reopen: out}, {out: {text: ab, times: 99}}, {child: worker}, hang]
      worker: [{on_term: ignore}, hang]
    actors:
      alice:
        - run: server
        - processes
        - {halt: /, grace: {polls: 2, interval_ms: 5}}
        - settle
        - alive: worker
        - harvest: alice
        - release: alice
        - scratch
"""
RACE = """
    programs: {build: [{out: a}, {exit: 3}]}
    actors:
      alice: [{run: build, as: verdict}]
      operator: [{halt: /, as: reached}]
"""


@pytest.fixture(autouse=True)
def tmp(monkeypatch):
    """The temporary directory. No test may leave a file there, or a process that names it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as tmp:
        monkeypatch.setenv("TMPDIR", tmp)
        yield tmp
        assert os.listdir(tmp) == []
        assert eventually(lambda: not stepped_in(tmp))  # one that had not yet called ends by itself


def stepped_in(tmp):
    return [p for p in psutil.process_iter(["cmdline"]) if tmp in " ".join(p.info["cmdline"] or ())]


def test_every_kind_of_step_agrees_and_a_sample_is_never_called_exhaustive():
    counts = []
    result = run_real(scenario_of(EVERYTHING), progress=counts.append)
    assert (result.verdict, result.exhaustive) == ("passed", False), result.failure
    assert counts == [1, 2, 3, 4] == list(range(1, result.executions + 1))


def test_each_outcome_is_reached_for_real_before_any_is_repeated():
    scenario = scenario_of(RACE)
    outcomes = run_scenario(scenario).outcomes
    result = run_real(scenario, schedules=len(outcomes))
    assert len(outcomes) == 4
    assert (result.executions, set(result.outcomes)) == (len(outcomes), set(outcomes))


def test_a_seed_decides_the_sample(monkeypatch):
    scenario, steps = scenario_of(RACE.replace(", as: verdict", "").replace(", as: reached", "")), []
    spy(monkeypatch, FileSpawner, "kill", lambda *args: steps.append("kill"))
    spy(monkeypatch, FileReader, "read", lambda piece, *args: steps.append(piece))

    def sample(seed):
        steps.clear()
        run_real(scenario, plan=plan_for(scenario, Backend(), seed))
        return list(steps)

    assert sample(1) == sample(1) != sample(2)


def spy(monkeypatch, kind, name, listen):
    original = getattr(kind, name)

    def method(*args, **options):
        result = original(*args, **options)
        listen(result, *args)
        return result

    monkeypatch.setattr(kind, name, method)


def change(kind, name, how):
    """A patch whose `how` takes the original method and then its arguments."""
    original = getattr(kind, name)
    return kind, name, lambda *args, **options: how(original, *args, **options)


def forgets_the_truncation(write, file, data):
    write(file, data)
    file.rewritten = False


WRONG = {
    "a truncation is forgotten": (
        change(File, "write", forgets_the_truncation),
        ("a read of out of server from byte 0", "198 bytes", "198 bytes, rewritten"),
    ),
    "a late byte is changed": (
        change(
            File, "write", lambda write, file, data: write(file, data and data[:100] + data[100:].upper())
        ),
        ("a read of out of server from byte 0", 'from byte 100: "ABAB', 'from byte 100: "abab'),
    ),
    "an exit code is changed": (
        change(FakeProcess, "die", lambda die, process, ending: die(process, 4 if ending == 3 else ending)),
        ("a look at server", "exit 4", "exit 3"),
    ),
    "survivors are overlooked": (
        change(FakeSeams, "exit_of", lambda f, *args: (e := f(*args)) and e._replace(survivors=False)),
        ("a look at server", "nothing lives on", "something lives on"),
    ),
    "SIGTERM misses children": (
        change(
            Tree, "signal", lambda f, t, name: t.processes[0].signal(name) if name == "term" else f(t, name)
        ),
        ("who has SIGTERM", "server", "server, server>worker"),
    ),
    "SIGTERM cannot be ignored": (
        change(
            FakeProcess, "take_signal", lambda f, p: p.die("signalled") if p.on_term == "ignore" else f(p)
        ),
        ("who lives after SIGTERM lands on server>worker", "", "server>worker"),
    ),
    "SIGKILL misses children": (
        change(
            Tree, "signal", lambda f, t, name: t.processes[0].signal(name) if name == "kill" else f(t, name)
        ),
        ("who lives after the kill of server", "server>worker", "none"),
    ),
    "pids miss children": (
        change(FakeSeams, "pids_of", lambda pids_of, *args: pids_of(*args)[:1]),
        ("how many pids server has", "1", "2"),
    ),
    "a directory is never removed": (
        change(TempDirectory, "remove", lambda *args: None),
        ("which scratch directories exist", "/tmp/backlog-", "none"),
    ),
    "the real reader drops a byte": (
        change(FileReader, "read", lambda f, *args: (piece := f(*args))._replace(data=piece.data[1:])),
        ("a read of out of server from byte 0", '"abab', '"baba'),
    ),
    "the real store keeps the marker": (
        change(TempScratch, "keep", lambda keep, store, directory, stream: f"{directory}/err"),
        ("the file that keeps out of server", '"abab', "backlog:"),
    ),
    "the real spawner refuses a kill": (
        change(
            FileSpawner, "kill", lambda f, spawner, some, **how: dict.fromkeys(some, PermissionError(1, ""))
        ),
        ("the kill of server", "it is sent", "fails with EPERM"),
    ),
}


@pytest.mark.parametrize(("patch", "told"), WRONG.values(), ids=WRONG)
def test_a_difference_is_a_fault_in_the_fake_and_the_first_is_named(monkeypatch, patch, told):
    monkeypatch.setattr(*patch)
    result = run_real(scenario_of(EVERYTHING))
    failure, log = result.failure, result.counterexample.execution.log
    assert (result.verdict, failure.kind) == ("failed", "fake")
    assert f"first differ at event {len(log)}: {told[0]}" in failure.message
    assert told[1] in failure.details[0].removeprefix("simulated:")
    assert told[2] in failure.details[1].removeprefix("real:")


def test_seams_that_are_used_only_in_the_simulation_are_held_to_the_real_ones_too():
    class Wrong(FakeSeams):
        def exit_of(self, tree):
            return (exit := super().exit_of(tree)) and exit._replace(ending=Ended(0))

    scenario = scenario_of("{programs: {build: [{exit: 3}]}, actors: {alice: [{run: build}]}}")
    failure = run_real(scenario, Backend(seams=Wrong)).failure
    assert failure.kind == "fake"
    assert [line.split(None, 1)[1] for line in failure.details[:2]] == [
        "alice looks at build: exit 0",
        "alice looks at build: exit 3",
    ]


def test_the_command_line_reports_a_wrong_fake_and_its_replay_shows_it_again(monkeypatch, tmp_path):
    file = tmp_path / "everything.yaml"
    file.write_text(EVERYTHING)
    monkeypatch.setattr(*WRONG["a truncation is forgotten"][0])
    first = CliRunner().invoke(main, ["run", str(file), "--backend", "real"])
    (replay,) = [line for line in first.output.splitlines() if "--replay" in line]
    again = CliRunner().invoke(main, shlex.split(replay.partition("backlog-sim")[2]))
    for run in first, again:
        assert run.exit_code == 1
        assert "fault in the fake" in run.output.lower()
        assert "198 bytes, rewritten" in run.output


@pytest.mark.parametrize(
    ("defect", "file", "note"),
    [
        ("spawn-before-entry", "halt/halt-race.yaml", "It fails in the same way on real processes."),
        ("scratch-by-pid-and-id", "scratch/separate-tables.yaml", "could not be tried for real"),
    ],
)
def test_a_defect_fails_as_in_the_simulation_and_says_whether_it_did_for_real(defect, file, note):
    failure = run_real(load_file(SCENARIOS / file)[0], DEFECTS[defect].backend()).failure
    assert failure.rule == DEFECTS[defect].rule
    assert note in failure.details[-1]


def test_a_search_that_fails_as_a_whole_fails_here_too():
    scenario = scenario_of(RACE)
    assert (
        run_real(scenario, plan=replace(plan_for(scenario, Backend()), max_executions=1)).failure.kind
        == "budget"
    )


def test_a_schedule_that_splits_a_kill_is_moved_to_the_nearest_unless_it_is_a_replay(monkeypatch):
    text = """
        window: {polls: 2, interval_ms: 10}
        programs: {server: [{child: worker}, hang], worker: [hang]}
        actors:
          alice: [{run: server}]
          operator: [{sleep: 5}, {halt: /}]
    """

    def looks_between_the_deaths(execution):
        return "exit poll exit" in " ".join(e.kind for e in execution.log if e.kind in ("exit", "poll"))

    split = next(filter(looks_between_the_deaths, itertools.islice(RandomSearch(executor_of(text), 0), 200)))
    replayed = run_real(scenario_of(text), plan=Plan(replay=dict(enumerate(split.choices))))
    assert (replayed.verdict, "whole tree at once" in replayed.reason) == ("skipped", True)
    monkeypatch.setattr("backlog_sim.run.real.candidates", lambda *_: [split])
    moved = run_real(scenario_of(text))
    assert (moved.verdict, moved.executions) == ("passed", 1)


def test_what_the_real_system_cannot_be_steered_through_is_skipped_with_its_reason():
    result = run_real(
        scenario_of("""
            disk_limit: 10
            programs: {flood: [{out: more than ten bytes}, {err: and more}, hang]}
            actors: {alice: [{run: flood}]}
        """)
    )
    assert (result.verdict, result.executions) == ("skipped", 0)
    assert "disk limit cannot be held back" in result.reason


def test_a_machine_that_cannot_run_anything_is_a_failure_and_not_a_pass(monkeypatch):
    monkeypatch.setenv("TMPDIR", "/dev/null/tmp")
    result = run_real(scenario_of(RACE))
    assert (result.verdict, "/dev/null/tmp" in result.failure.message) == ("failed", True)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (FileSpawner, "spawn"),
        (FileSpawner, "kill"),
        (FileReader, "read"),
        (SteppedProcess, "write"),
        (TableLock, "__enter__"),
    ],
)
@pytest.mark.parametrize("nth", [1, 2, 3])
def test_ctrl_c_is_raised_and_is_no_verdict_and_leaves_nothing(monkeypatch, request, nth, kind, name):
    def interrupt(*_):
        if next(calls) == nth:
            signal.raise_signal(signal.SIGINT)

    calls = itertools.count(1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    spy(monkeypatch, kind, name, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_real(scenario_of(RACE), schedules=8)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["SIGINT", "SIGKILL"])
def test_a_run_that_is_signalled_leaves_nothing(tmp, number):
    code = (
        "import signal; signal.signal(2, signal.default_int_handler); import backlog_sim.cli as c; c.main()"
    )
    argv = [
        sys.executable,
        "-c",
        code,
        "run",
        SCENARIOS / "halt/process-tree.yaml",
        "--backend",
        "real",
        "--max-executions",
        "99",
    ]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
        try:
            assert eventually(lambda: glob.glob(f"{tmp}/*/scratch/*"))
            run.send_signal(number)
            assert b"Traceback" not in run.communicate(timeout=60)[1]
        finally:
            with suppress(ProcessLookupError):
                run.kill()
    assert run.returncode in (130, -number)
    assert eventually(lambda: not os.listdir(tmp) and not stepped_in(tmp))


def test_an_actor_can_wait_for_a_real_process_to_spawn_and_to_end():
    result = run_real(load_file(SCENARIOS / "halt" / "once-spawned.yaml")[0])
    assert result.verdict == "passed"


def test_a_real_execution_that_is_cut_short_says_by_what(monkeypatch):
    def broken(*args):
        raise ZeroDivisionError("in the real seam")

    monkeypatch.setattr(RealProcesses, "alive", broken)
    failure = run_real(scenario_of(EVERYTHING)).failure
    assert failure.kind == "fake"
    assert "ZeroDivisionError: in the real seam" in failure.details[1]
