"""Traces of Python tests: version 2."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from backlog_sim.report.trace import verify
from tests.backlog_sim.commanding import cli
from tests.backlog_sim.pytest_plugin.suites import RACY
from tests.backlog_sim.report.trace.test_verify import SAMPLE as SCENARIO_SAMPLE
from tests.backlog_sim.report.trace.test_verify import chained

SAMPLE = Path(__file__).with_name("version-2.jsonl")
TESTS = """
import asyncio, subprocess
import pytest
from backlog_sim import explore
from racy import count

@pytest.mark.parametrize("text", ["-k $(a) 'b'"])
def test_race(text):
    async def tally():
        return await asyncio.to_thread(count)
    async def main():
        total = await asyncio.create_task(tally(), name="counter")
        assert total == 2
    asyncio.run(main())

def test_lag():
    subprocess.run(["true"], timeout=0.08)

@pytest.mark.backlog(stdlib=False)
def test_world(backlog_world):
    order = []
    for actor in [backlog_world.start(order.append, number) for number in range(2)]:
        actor.join()
    assert order == [0, 1]

@pytest.mark.backlog(stdlib=False)
def test_call():
    explore(lambda world: None)
    def check():
        assert count() == 2
    explore(check, stdlib=True)
"""
VARIABLES = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "backlog_sim.pytest_plugin"}
MARKUP = "</script></title><img src=x onerror=alert(1)>'\"\x1b[2J\u202e"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "racy.py").write_text(RACY)
    (folder / "test_it.py").write_text(TESTS)
    options = ["--backlog-stdlib", "--backlog-max-lag-ms=100", "--backlog-trace-dir=traces"]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in VARIABLES.items():
            patch.setenv(name, value)
        done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=folder, capture_output=True)
        assert b"4 failed" in done.stdout
        yield folder


@pytest.fixture
def trace(made, tmp_path, monkeypatch):
    """Finds a trace in a copy of the project, and changes its header."""
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__")))

    def trace(name, **header):
        (path,) = Path("traces").glob(f"test_{name}*")
        first, *rest = map(json.loads, path.read_bytes().splitlines())
        path.write_bytes(chained([first | header, *rest]))
        return path

    return trace


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.mark.parametrize("name", ["race", "lag", "world", "call"])
def test_the_failure_comes_again(trace, name):
    done = cli("replay", trace(name), "--trace-dir", "again", "--full-timeline")
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (1, "The failure came again, step for step.")
    assert "What happened" in done.stdout
    assert "Every step" in done.stdout
    assert (
        verify(next(Path("again").iterdir())).closing.replay == verify(trace(name)).closing.replay != "plain"
    )


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("total == 2", "total > 0", 0, "The failure did not come again."),
        ("assert total == 2", "{2: 2}[total]", 1, "This is not the failure that the trace holds."),
        ("total == 2", "total > 1", 1, "by other steps: line"),
        ("to_thread(count)", "sleep(0, 2)", 2, "E_REPLAY_DIVERGED"),
        ("def test_race(text):", "def test_race(text):\n    pytest.skip()", 2, "pytest did not replay"),
    ],
)
def test_it_says_what_a_change_of_the_code_did(trace, old, new, status, said):
    edit("test_it.py", old, new)
    done = cli("replay", trace("race"))
    assert (done.exit_code, said in done.stdout + done.stderr) == (status, True)


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ({"file": "../copy/test_it.py"}, "no Python file under this folder"),
        ({"file": "/test_it.py"}, "no Python file under this folder"),
        ({"file": "--junitxml=made.py"}, "there is no file"),
        ({"file": "setup.py"}, "setup.py is no test file"),
        ({"test": "test_lag --junitxml=made.py \x1b[2J"}, "pytest did not replay"),
        ({"test": ""}, "it names no test"),
        ({"asyncio_mode": "auto --junitxml=made.py"}, "E_CAS_CORRUPT"),
        ({"record": True}, "-- --backlog-record"),
    ],
)
def test_a_traces_text_never_becomes_an_option_or_a_script(trace, header, said):
    Path("setup.py").write_text("open('made.py', 'w').close()")
    done = cli("replay", trace("lag", **header))
    assert (done.exit_code, said in done.stderr, "\x1b" in done.stdout + done.stderr) == (2, True, False)
    assert not Path("made.py").exists()


def test_a_version_2_trace_stays_valid_and_cannot_be_forked():
    stored = verify(SAMPLE)
    assert (stored.header.stdlib, stored.closing.exception) == (True, "AssertionError")
    assert [step.place for step in stored.steps.values() if step.type == "preempted"] == ["racy.py:8"]
    assert chained(map(json.loads, SAMPLE.read_bytes().splitlines())) == SAMPLE.read_bytes()
    assert (cli("verify", SAMPLE).exit_code, cli("fork", SAMPLE, "--at", 1).exit_code) == (0, 2)


def test_the_page_steps_through_source_lines_and_tasks(trace, page):
    assert cli("replay", trace("race"), "--html", "out/page.html").exit_code == 1
    page.goto(Path("out/page.html").resolve().as_uri())
    assert page.inner_text(".note") == "Replayed here: The failure came again, step for step."
    assert {"test", "add", "add#2"} <= set(page.locator("thead th").all_inner_texts())
    assert page.inner_text(".is-preempted").split()[-5:] == ["=", "seen", "+", "1", "racy.py:8"]
    assert "counter" in page.locator(".task").all_text_contents()
    brief = page.locator("tbody tr:visible").count()
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("output") == f"Step {brief - 1} of {brief}"
    assert "assert total == 2" in page.inner_text("[aria-current]")
    page.check("text=Every line")
    assert page.locator("tbody tr:visible").count() == len(verify(trace("race")).steps) > brief


def test_markup_in_a_trace_stays_text_on_a_page_made_without_the_code(tmp_path, page):
    first, *rows, last = map(json.loads, SAMPLE.read_bytes().splitlines())
    first |= dict.fromkeys(["name", "file", "python"], MARKUP)
    rows[-1] |= dict.fromkeys(["lane", "who", "place", "text", "type"], MARKUP)
    last |= dict.fromkeys(["headline", "traceback"], MARKUP) | {
        "failure": {"message": MARKUP, "details": [MARKUP]}
    }
    (path := tmp_path / "t.jsonl").write_bytes(chained([first, *rows, last]))
    assert cli("replay", path, "--html", tmp_path / "page.html").exit_code == 2
    page.goto((tmp_path / "page.html").as_uri())
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert "<img src=x" in page.inner_text(".failing")
    assert not {"\x1b", "\u202e"} & set(page.content())


def test_a_scenarios_replay_writes_its_page_too(tmp_path):
    assert cli("replay", SCENARIO_SAMPLE, "--html", tmp_path / "page.html").exit_code == 1
    assert "Rule H3 is broken" in (tmp_path / "page.html").read_text()
