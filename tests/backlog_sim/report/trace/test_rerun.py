"""Writing a trace, and running it again."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from backlog_sim import defects
from backlog_sim.defects import Defect
from backlog_sim.report.trace import lines, save_test, verify
from backlog_sim.report.trace.records import EVENT_KINDS
from backlog_sim.session import Session
from backlog_sim.spec import events
from backlog_sim.spec.check import live
from tests.backlog_sim.commanding import (
    DEFECT,
    HALT_THEN_RUN,
    OUTCOMES,
    PROGRAM,
    RACE,
    SCENARIOS,
    cli,
    report,
    typed,
    write,
)
from tests.backlog_sim.playing import play
from tests.backlog_sim.report.trace.test_verify import chained


def traced(folder, text, *flags):
    """The scenario file is gone afterwards, as a trace must not need it."""
    path = write(folder, text)
    (case,) = report("run", path, "--trace-dir", folder / "traces", *flags)
    path.unlink()
    return Path(case["trace"])


def rewritten(path, change):
    objects = [json.loads(line) for line in path.read_bytes().splitlines()]
    change(objects)
    path.write_bytes(chained(objects))


def seq_of(path, kind):
    return next(line.seq for line in verify(path).lines if line.kind == kind)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (RACE, DEFECT),
        (RACE + "      expect: $n\ncases: [{n: 0}, {n: 1}]", ("--case", 2)),
        (RACE + "    - until: {ended: server}", ()),
        (RACE + OUTCOMES + "  - {reached: 2}", ()),
        (RACE, ("--max-executions", 2)),
        (HALT_THEN_RUN, ("--defect", "halt-lingers")),
        (
            RACE.replace("[hang]", "[{out: {text: é, times: 99999}}]") + "finally: [{now: null, expect: 1}]",
            (),
        ),
    ],
    ids=["invariant", "case", "deadlock", "unreached", "budget", "model", "long output"],
)
def test_a_replay_fails_again_and_writes_the_same_bytes(tmp_path, text, flags):
    path = traced(tmp_path, text, *flags)
    assert cli("verify", path).exit_code == 0
    done = cli("replay", path, "--trace-dir", tmp_path / "again")
    assert (done.exit_code, "The failure came again" in done.stdout) == (1, True)
    assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes()
    assert path.stat().st_size < 20_000


def test_only_failures_are_kept_and_no_two_share_a_file(tmp_path):
    for folder, text in (("a", RACE + "      expect: 1"), ("b", RACE + "      expect: 0"), ("c", RACE)):
        write(tmp_path / folder, text)
    cli("run", tmp_path, "--trace-dir", tmp_path / "traces")
    assert [path.suffix for path in (tmp_path / "traces").iterdir()] == [".jsonl"] * 2


def test_one_seed_gives_the_same_traces_under_different_hash_seeds(tmp_path):
    files = [next(SCENARIOS.rglob(f"{name}.yaml")) for name in ("halt-race", "failed-start-race")]

    def traces(hash_seed):
        words = ["run", *files, *DEFECT, "--strategy=pct", "--seed=7", "--max-executions=300"]
        folder, environment = tmp_path / hash_seed, {**os.environ, "PYTHONHASHSEED": hash_seed}
        subprocess.run([*PROGRAM, *words, "--trace-dir", folder], env=environment, capture_output=True)
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    first = traces("1")
    assert len(first) == 2
    assert traces("2") == first


def test_a_replay_on_a_mended_table_names_the_first_event_that_differs(tmp_path, monkeypatch):
    path = traced(tmp_path, RACE, *DEFECT)
    monkeypatch.setattr(defects, "DEFECTS", {DEFECT[1]: Defect(DEFECT[1], "mended", "H3")})
    done = cli("replay", path)
    seq = int(re.search(r":(\d+):1: E_REPLAY_DIVERGED: .* at event \1\n", done.stderr)[1])
    assert done.exit_code == 2
    assert f"  trace:  {verify(path).lines[seq - 1].kind} " in done.stderr
    assert "the replay passes" in done.stderr


def test_a_replay_checks_every_event(tmp_path):
    path = traced(tmp_path, RACE, *DEFECT)
    original = path.read_bytes()
    for line in verify(path).events:
        path.write_bytes(original)
        rewritten(path, lambda objects, at=line.seq - 1: objects[at].update(job="another"))
        assert f":{line.seq}:1: E_REPLAY_DIVERGED" in cli("replay", path).stderr


def test_a_trace_from_before_a_check_was_added_fails_sooner_and_has_not_diverged(tmp_path, monkeypatch):
    text = (SCENARIOS / "faults/failed-preview.yaml").read_text()
    with monkeypatch.context() as older:
        older.setattr(live, "_reads_on", lambda *_: None)
        trace = traced(tmp_path, text, "--defect", "offset-moves-on-failed-read")
    replayed = cli("replay", trace)
    assert replayed.exit_code == 1
    assert "and only 0 were sent" in " ".join(replayed.output.split())


def test_a_replay_whose_failure_is_gone_exits_0(tmp_path):
    path = traced(tmp_path, RACE + "      expect: 1\n")
    rewritten(path, lambda objects: objects[0].update(source=RACE))
    done = cli("replay", path)
    assert (done.exit_code, "did not come again" in done.stdout) == (0, True)


def test_a_bug_in_the_harness_is_not_taken_for_the_failure(tmp_path, monkeypatch):
    path = traced(tmp_path, RACE, *DEFECT)
    monkeypatch.setattr(Session, "run", lambda *_: {}[0])
    done = cli("replay", path)
    assert (done.exit_code, "a bug in backlog-sim" in done.stderr) == (3, True)


def test_a_fork_keeps_the_lines_up_to_its_choice_byte_for_byte(tmp_path):
    path = traced(tmp_path, RACE, *DEFECT)
    rewritten(path, lambda objects: objects.insert(2, {"v": 1, "kind": "remark", "ignorable": True}))
    original = verify(path).lines
    choices = [line.seq for line in original if line.kind == "turn" and line.body["data"]]
    for at in range(1, len(original) + 1):
        done = cli("fork", path, "--at", at, "--trace-dir", tmp_path / str(at))
        kept = [seq for seq in choices if seq <= at]
        assert (done.exit_code, f"first {len(kept)} choice" in done.stdout) == (1, True)
        (forked,) = (tmp_path / str(at)).iterdir()
        assert forked.read_bytes().startswith(
            b"".join(line.text for line in original[: max(kept, default=1)])
        )
    assert typed(re.search("backlog-sim replay .*", done.stdout)[0]).exit_code == 1


def test_a_fork_explores_only_what_follows_its_choice(tmp_path):
    path = traced(tmp_path, RACE + "      expect: 0\n")
    rewritten(path, lambda objects: objects[0].update(source=RACE))
    early, late = (cli("fork", path, "--at", at) for at in (1, seq_of(path, "spawn")))
    assert (early.exit_code, late.exit_code) == (0, 0)
    assert ('"reached": 0' in early.stdout, '"reached": 1' in early.stdout) == (True, True)
    assert ('"reached": 0' in late.stdout, '"reached": 1' in late.stdout) == (False, True)


def test_a_fork_outside_the_trace_is_refused_and_not_clamped(tmp_path):
    path = traced(tmp_path, RACE, *DEFECT)
    for at in (0, -1, len(verify(path).lines) + 1):
        done = cli("fork", path, "--at", at)
        assert (done.exit_code, "E_INVALID_ARGS" in done.stderr) == (2, True)


def test_a_fork_refuses_a_prefix_that_no_longer_happens(tmp_path):
    path = traced(tmp_path, RACE, *DEFECT)
    seq = seq_of(path, "spawn")
    rewritten(path, lambda objects: objects[seq - 1].update(job="another"))
    assert f":{seq}:1: E_REPLAY_DIVERGED" in cli("fork", path, "--at", seq + 1).stderr
    assert cli("fork", path, "--at", seq - 1).exit_code == 1


def test_a_replay_numbers_its_rows_as_the_trace_does(tmp_path):
    path = traced(tmp_path, RACE, *DEFECT)
    row = next(line for line in cli("replay", path).stdout.splitlines() if "spawns server" in line)
    assert int(row.split()[0]) == seq_of(path, "spawn")


def test_an_adapters_trace_holds_no_command_and_needs_it_again(tmp_path):
    adapter = shlex.join([*PROGRAM, "adapter", "--seams", *DEFECT])
    path = traced(tmp_path, RACE, "--adapter", adapter)
    assert b"--seams" not in path.read_bytes()
    refused, done = cli("replay", path), cli("replay", path, "--adapter", adapter)
    assert (refused.exit_code, "give --adapter again" in refused.stderr) == (2, True)
    assert (done.exit_code, "came again, event for event" in done.stdout) == (1, True)
    mistyped = cli("replay", path, "--adapter", tmp_path / "absent")
    assert (mistyped.exit_code, "cannot start the adapter" in mistyped.stderr) == (2, True)


@pytest.mark.parametrize("command", [["replay"], ["fork", "--at", 2]])
def test_an_adapters_trace_is_run_with_the_timeout_that_is_given(tmp_path, command):
    path = traced(tmp_path, RACE, "--adapter", shlex.join([*PROGRAM, "adapter", "--seams", *DEFECT]))
    silent = cli(*command, path, "--adapter", "sh -c 'read a; read b'", "--adapter-timeout", 0.05)
    assert (silent.exit_code, "0.15 s" in silent.stderr) == (2, True), silent.output


def test_a_trace_alone_starts_no_real_process(tmp_path):
    path = traced(tmp_path, RACE, *DEFECT)
    assert "not made with --adapter" in cli("replay", path, "--adapter", "true").stderr
    rewritten(path, lambda objects: objects[0].update(subject="real"))
    assert "give --backend real" in cli("replay", path).stderr


def test_a_python_tests_trace_verifies_and_shows_its_report(tmp_path):
    found = play(RACE + "      expect: 1\n").counterexample
    path = save_test(found, "tests/test_a.py::test_race[../x]", tmp_path, "pytest -k race")
    assert (path.parent, cli("verify", path).exit_code) == (tmp_path, 0)
    done = cli("replay", path)
    assert (done.exit_code, "only Python can run" in done.stderr) == (2, True)
    assert "halt main" in done.stdout
    assert done.stdout.endswith("pytest -k race\n")


def test_an_execution_too_long_for_the_limit_keeps_its_start_and_still_replays(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MOST_BYTES", 6_000)
    path = traced(tmp_path, "programs: {job: [hang]}\nactors: {alice: [{run: job}, {now: null, expect: 1}]}")
    assert verify(path).closing.omitted > 100
    assert cli("replay", path).exit_code == 1


def test_the_format_knows_every_kind_of_event():
    assert sorted(re.findall(r"^\| `(\w+)`", events.__doc__, re.MULTILINE)) == sorted(EVENT_KINDS)
