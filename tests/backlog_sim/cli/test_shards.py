"""`--jobs`, `--shard` and `merge`."""

import json
import pickle
from pathlib import Path
from random import Random

import pytest

from backlog import Backlog
from backlog_sim.cli.jobs import _portable
from backlog_sim.report.terminal import failure_text
from backlog_sim.run.runner import combine
from backlog_sim.scenario.load import load_file
from backlog_sim.session import Options, Session
from tests.backlog_sim.commanding import DEFECT, OUTCOMES, RACE, SCENARIOS, cli, report, typed, write
from tests.backlog_sim.playing import backend_of, play

NEVER_REACHED = RACE + OUTCOMES + "  - {reached: 2}\n"
SAMPLE = Path(__file__).with_name("shard-version-1.json")


def shards(folder, path, count, *flags):
    files = [folder / f"shard{index}.json" for index in range(1, count + 1)]
    for index, file in enumerate(files, 1):
        file.write_text(cli("run", path, "--shard", f"{index}/{count}", "--json", *flags).stdout)
    return files


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("name", ["halt-race", "failed-start-race", "window-boundary"])
def test_shards_together_find_what_one_search_does(name, count):
    scenario = load_file(next(SCENARIOS.rglob(f"{name}.yaml")))[0]
    alone = Session(Options()).run(scenario)
    whole = combine([Session(Options(shard=(i + 1, count))).run(scenario) for i in range(count)])
    assert (whole.verdict, whole.exhaustive) == ("passed", True)
    assert (set(whole.outcomes), whole.marks) == (set(alone.outcomes), alone.marks)


def test_shards_share_a_samples_budget(tmp_path):
    files = shards(tmp_path, write(tmp_path, RACE), 3, "--strategy", "random", "--max-executions", 30)
    (case,) = report("merge", *files)
    assert (case["verdict"], case["executions"], case["exhaustive"]) == ("passed", 30, False)


def test_merged_shards_pass_without_the_scenario_files(tmp_path):
    path = write(tmp_path, RACE + OUTCOMES)
    files = shards(tmp_path, path, 3)
    path.unlink()
    done = cli("merge", *reversed(files), "--junit", tmp_path / "all.xml", "--html", tmp_path / "all.html")
    assert done.exit_code == 0
    assert "Exhaustive: 1 of 1 search" in done.stdout
    assert 'tests="1"' in (tmp_path / "all.xml").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [(NEVER_REACHED, ":15:5: no schedule reaches"), (RACE + "faults: [{at: spawn, nth: 2}]", "never fired")],
)
def test_what_never_happens_is_left_open_by_a_shard_and_fails_the_merge(tmp_path, text, cause):
    path = write(tmp_path, text)
    one = cli("run", path, "--shard", "1/2")
    assert one.exit_code == 0
    assert "did not reach every outcome or fire every fault" in " ".join(one.stdout.split())
    assert "backlog-sim merge" in " ".join(one.stdout.split())
    done = cli("merge", *shards(tmp_path, path, 2))
    assert (done.exit_code, cause in done.stdout) == (1, True)


def test_a_shards_failure_comes_through_the_merge_with_its_timeline(tmp_path):
    (case,) = report("merge", *shards(tmp_path, write(tmp_path, RACE), 4, *DEFECT))
    assert (case["verdict"], case["failure"]["rule"]) == ("failed", "H3")
    assert "is preempted by operator" in case["report"]
    assert typed(case["replay"]).exit_code == 1


def test_only_all_the_shards_of_one_run_are_merged(tmp_path):
    path = write(tmp_path, RACE)
    one, two = shards(tmp_path, path, 2)

    def other(name, text, count=2, *flags):
        path.write_text(text)
        (tmp_path / name).mkdir()
        return shards(tmp_path / name, path, count, *flags)[1]

    for files, cause in (
        ([one], "these are missing: 2"),
        ([one, one, two], "shard 1 is given more than once"),
        ([one, other("count", RACE, 3)], "in its number of shards"),
        ([one, other("seed", RACE, 2, "--seed", 5)], "in its options"),
        ([one, other("text", RACE + OUTCOMES)], "in its scenario text"),
        (
            [one, write(tmp_path, cli("run", path, "--json").stdout, "whole.json")],
            "not the report of a shard",
        ),
        ([one, write(tmp_path, "", "empty.json")], "empty.json:1:1: it is not JSON"),
        ([one, write(tmp_path, "[" * 100_000, "deep.json")], "it is not JSON"),
        ([one, write(tmp_path, '{"version": 3, "shard": {}}', "new.json")], "not of version 1"),
        ([one, tmp_path / "absent.json"], "cannot read it"),
    ):
        done = cli("merge", *files)
        assert (done.exit_code, done.stdout) == (2, "")
        assert cause in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_version_1_report_is_merged_as_a_shell_may_have_saved_it(tmp_path, encoding):
    saved = tmp_path / "shard.json"
    saved.write_text(SAMPLE.read_text(), encoding=encoding, newline="\r\n")
    assert [case["verdict"] for case in report("merge", saved)] == ["passed", "failed"]


def test_a_damaged_report_never_gives_a_traceback(tmp_path):
    random, path, statuses = Random(1), tmp_path / "shard.json", set()
    for _ in range(80):
        node = whole = json.loads(SAMPLE.read_text())
        while True:
            key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and random.random() < 0.9):
                break
            node = node[key]
        node[key] = random.choice([None, -1, 10**30, "", "\x00\x1b\ud800", [], {}, True, 1.5])
        path.write_text(json.dumps(whole))
        done = cli("merge", path, "--junit", tmp_path / "out.xml")
        assert "\x1b" not in done.output
        statuses.add(done.exit_code)
    assert statuses == {1, 2}


def test_workers_give_the_same_report_and_traces_in_the_same_order(tmp_path):
    for name, text in enumerate([RACE + OUTCOMES, RACE + "      expect: 1\n", NEVER_REACHED]):
        write(tmp_path, text, f"{name}.yaml")
    alone, spread = (report("run", tmp_path, "--trace-dir", tmp_path, "--jobs", jobs) for jobs in (1, 2))
    assert [case["verdict"] for case in alone] == ["passed", "failed", "failed"]
    assert [{**case, "seconds": 0} for case in spread] == [{**case, "seconds": 0} for case in alone]


def test_one_search_split_between_workers_still_judges_what_is_never_reached(tmp_path):
    path = write(tmp_path, NEVER_REACHED)
    (case,), parts = report("run", path, "--jobs", 2), report("merge", *shards(tmp_path, path, 2))
    assert (case["failure"]["kind"], case["failure"]["line"]) == ("unreached", 15)
    assert case["executions"] == parts[0]["executions"]
    assert "--shard" not in case["replay"]


def test_a_crash_keeps_its_traceback_on_the_way_from_a_worker():
    class Crashing(Backlog):
        def halt(self, *_, **__):
            raise RuntimeError(lambda: "cannot be pickled")

    result = play(RACE, backend_of(Crashing))
    assert failure_text(pickle.loads(pickle.dumps(_portable(result)))) == failure_text(result)
    assert 'raise RuntimeError(lambda: "cannot be pickled")' in failure_text(result)
