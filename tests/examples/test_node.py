import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/node"

pytestmark = pytest.mark.skipif(not (shutil.which("node") or os.environ.get("CI")), reason="needs Node.js")


def sim(*arguments, **options):
    command = [Path(sys.executable).with_name("backlog-sim"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def adapter(folder, mode):
    return shlex.join(["node", str(folder / "adapter.mjs"), *(["--seams"] if mode == "seams" else [])])


def broken_copy(tmp_path, file, sound, broken):
    copy = shutil.copytree(EXAMPLE, tmp_path / "node")
    source = (copy / file).read_text()
    assert source.count(sound) == 1
    (copy / file).write_text(source.replace(sound, broken))
    return copy


def processes_with(text):
    def has(path):
        try:
            return text.encode() in path.read_bytes()
        except OSError:
            return False

    return [path.parent.name for path in Path("/proc").glob("[0-9]*/environ") if has(path)]


@pytest.mark.parametrize(("mode", "profile", "least"), [("blackbox", "core", 85), ("seams", "strict", 160)])
def test_the_node_table_conforms_and_leaves_nothing_behind(mode, profile, least, tmp_path_factory):
    scratch = tmp_path_factory.mktemp(mode)
    marked = {**os.environ, "TMPDIR": str(scratch), "STARTED_FOR": str(scratch)}
    jobs = "3" if mode == "blackbox" else "1"  # a black box mostly waits
    done = sim("conform", "--json", "--jobs", jobs, "--adapter", adapter(EXAMPLE, mode), env=marked)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert [case for case in report["scenarios"] if case["verdict"] == "failed"] == []
    assert done.returncode == 0
    assert report["implementation"] == {"name": "backlog for Node.js", "profile": profile, "mode": mode}
    verdicts = Counter(case.get("excuse") or case["verdict"] for case in report["scenarios"])
    assert verdicts["passed"] >= least, verdicts
    assert mode == "blackbox" or set(verdicts) == {"passed", "unsupported"}
    assert list(scratch.iterdir()) == []
    assert processes_with(f"STARTED_FOR={scratch}") == []


ANYONE_HARVESTS = ("table/table.mjs", '(job.claim === "run" && job.owner === owner)', 'job.claim === "run"')
HALT_MISSES_A_START = ("table/commands.mjs", "if (job.doomed) yield* job.kill();", "")
WRONG_FILE_KEPT = ("table/commands.mjs", '"keep", directory, stream }', '"keep", directory, stream: "out" }')
CLOSE_WAITS_ON_REFUSAL = ("table/table.mjs", "status !== REFUSED && (", "status === REFUSED || (")
CLOSE_FORGETS_SURVIVORS = (
    "table/table.mjs",
    "(job) => job.kill());",
    "function* (job) { return (yield* job.kill()) && !state.strays.has(job); });",
)


@pytest.mark.parametrize(
    ("mode", "defect", "scenario", "rule"),
    [
        ("blackbox", ANYONE_HARVESTS, "ownership/same-room.yaml", "O2"),
        ("seams", ANYONE_HARVESTS, "ownership/same-room.yaml", "O2"),
        ("seams", HALT_MISSES_A_START, "halt/halt-race.yaml", "H3"),
        ("seams", WRONG_FILE_KEPT, "scratch/cut-between-characters.yaml", "S5"),
        ("seams", CLOSE_WAITS_ON_REFUSAL, "faults/close-refused.yaml", "R5"),
        ("seams", CLOSE_FORGETS_SURVIVORS, "release/close-outwaits-a-daemon.yaml", "R5"),
    ],
)
def test_a_broken_copy_fails_the_rule_that_it_breaks(mode, defect, scenario, rule, tmp_path):
    copy = broken_copy(tmp_path, *defect)
    done = sim("run", ROOT / "scenarios" / scenario, "--json", "--adapter", adapter(copy, mode))
    assert done.returncode == 1, done.stderr
    assert rule in [each["rule"] for each in json.loads(done.stdout)["rules"] if each["verdict"] == "failed"]


FAULTS = {
    "own-tail": ("core/not-in-own-tail", "T3"),
    "no-last-look": ("window/last-look", "W2"),
    "truncation-unreported": ("scratch/truncation-is-told", "S6"),
    "failed-start-leaves-directory": ("faults/cannot-start", "W6"),
    "spawn-before-entry": ("halt/halt-inside-the-spawn", "H3"),
}


def test_black_box_mode_names_the_rule_of_each_fault_and_none_without_it():
    def broken(fault):
        names = [FAULTS[fault][0]] if fault else [name for name, _ in FAULTS.values()]
        command = adapter(EXAMPLE, "blackbox") + " --strict" + f" --fault {fault}" * bool(fault)
        report = json.loads(sim("conform", *names, "--json", "--adapter", command).stdout)
        return [each["rule"] for each in report["rules"] if each["status"] == "broken"]

    with ThreadPoolExecutor(6) as pool:
        found = dict(zip([None, *FAULTS], pool.map(broken, [None, *FAULTS]), strict=True))
    assert found == {None: []} | {fault: [rule] for fault, (_, rule) in FAULTS.items()}


def test_the_vectors_pass_the_node_table_and_fail_a_broken_copy(tmp_path):
    def play(folder, profile):
        command = ["node", folder / "vectors.mjs", tmp_path / f"{profile}.json"]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert sim("vectors", tmp_path).returncode == 0
    copy = broken_copy(tmp_path, *ANYONE_HARVESTS)
    for profile in ("core", "strict"):
        sound, broken = play(EXAMPLE, profile), play(copy, profile)
        assert sound.returncode == 0, sound.stdout + sound.stderr
        assert int(sound.stdout.split()[0]) >= 200
        assert broken.returncode == 1
        assert "the model does not allow" in broken.stdout


def test_the_black_box_adapter_takes_under_100_lines_with_its_protocol_code():
    assert (
        sum(len((EXAMPLE / name).read_text().splitlines()) for name in ("adapter.mjs", "protocol.mjs")) < 100
    )
