"""What `--backlog-stdlib` adds to a suite with no concurrency.

Run: python benchmarks/flag_overhead.py [TESTS] [ROUNDS]

It writes small tests with ordinary fixtures and runs pytest on them, by turns with and without the flag. The
figure is the ratio of the least CPU times of the whole process, imports included, with warm caches. It is
taken twice: as pytest runs here, with the plugins that are installed, and with no other plugin. Each of
those adds the same to both sides, so the second is the harder one.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

FLAG, TARGET = "--backlog-stdlib", 1.5
TESTS_IN_A_FILE = 50
HEAD = """
import json, logging, os
import pytest

@pytest.fixture
def settings():
    yield {"name": "backlog", "sizes": list(range(20))}
"""
TESTS = [
    "def test_N():\n    assert sorted(str(N * 37)) == sorted(reversed(str(N * 37)))",
    "def test_N(settings):\n    assert json.loads(json.dumps(settings)) == settings",
    "def test_N(monkeypatch):\n    monkeypatch.setenv('KEY', 'N')\n    assert os.environ['KEY'] == 'N'",
    "def test_N(tmp_path):\n    (a := tmp_path / 'a').write_text('N')\n    assert a.read_text() == 'N'",
    "def test_N(capsys):\n    print(N)\n    assert capsys.readouterr().out == 'N\\n'",
    "def test_N(caplog):\n    logging.getLogger('a').warning('N')\n    assert caplog.messages == ['N']",
    "def test_N(settings):\n    with pytest.raises(KeyError):\n        settings[N]",
]


def write_suite(folder: Path, size: int) -> None:
    tests = [TESTS[number % len(TESTS)].replace("N", str(number)) for number in range(size)]
    for first in range(0, size, TESTS_IN_A_FILE):
        text = "\n\n".join([HEAD, *tests[first : first + TESTS_IN_A_FILE]])
        (folder / f"test_{first}.py").write_text(text + "\n")


def cpu_seconds(folder: Path, alone: bool, *flags: str) -> float:
    command = [sys.executable, "-m", "pytest", "-q", "--basetemp=tmp"]
    command += ["-p", "backlog_sim.pytest_plugin"] * alone
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1" * alone}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run([*command, *flags], cwd=folder, env=variables, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def ratio(folder: Path, alone: bool, size: int, rounds: int) -> float:
    cpu_seconds(folder, alone, FLAG, "--backlog-json=kinds.json")  # this fills the caches too
    assert json.loads((folder / "kinds.json").read_text())["counts"]["sequential"] == size
    times = [(cpu_seconds(folder, alone), cpu_seconds(folder, alone, FLAG)) for _ in range(rounds)]
    plain, flagged = map(min, zip(*times, strict=True))
    name = "no other plugin" if alone else "the installed plugins"
    print(f"{name:22} {plain:.2f} s without the flag, {flagged:.2f} s with it: {flagged / plain:.2f} times")
    return flagged / plain


def main(folder: Path, size: int = 1_000, rounds: int = 5) -> bool:
    write_suite(folder, size)
    print(f"{size:,} tests; target: at most {TARGET} times")
    return max([ratio(folder, alone, size, rounds) for alone in (False, True)]) <= TARGET


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), *map(int, sys.argv[1:])))
