"""What having the plugin installed adds to a pytest run that has no tests.

Run: python benchmarks/plugin_startup.py

It installs pytest into new environments, with and without the wheel, and counts the instructions of a run
with valgrind: a few percent of a run's time is less than its noise. Hypothesis, which the wheel depends on,
brings a pytest plugin of its own, so the wheel is measured both alone and with all that it pulls in.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

PROJECT = Path(__file__).parent.parent
ROUNDS = 3
TARGET = 0.03


def environment(home: Path, *installs: list[str]) -> Path:
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    for arguments in (["pytest"], *installs):
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", str(python)]
        subprocess.run([*pip, "install", "-q", *arguments], check=True)
    return python


def run(python: Path, folder: Path, *prefix: str, seed: int = 0) -> str:
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))
    }
    done = subprocess.run(
        [*prefix, python, "-m", "pytest"],
        cwd=folder,
        env=variables | {"PYTHONHASHSEED": str(seed)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 5, done.stdout + done.stderr  # no tests were collected
    return done.stdout + done.stderr


def instructions(python: Path, folder: Path, seed: int) -> int:
    valgrind = ("valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={os.devnull}")
    found = re.search(r"I\s+refs:\s+([\d,]+)", run(python, folder, *valgrind, seed=seed))
    assert found is not None
    return int(found[1].replace(",", ""))


def main(scratch: Path) -> None:
    (empty := scratch / "empty").mkdir()
    pythons = {
        "pytest alone": environment(scratch / "a"),
        "with the plugin": environment(scratch / "b", ["--no-deps", str(PROJECT)]),
        "with the plugin and its dependencies": environment(scratch / "c", [str(PROJECT)]),
    }
    loaded = ["--backlog-seed" in run(python, empty) for python in pythons.values()]  # this fills caches too
    assert loaded == [False, True, True]
    rounds = [[instructions(python, empty, seed) for python in pythons.values()] for seed in range(ROUNDS)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, median in zip(pythons, medians, strict=True):
        print(f"{name:38} {median / 1e6:8,.1f} million instructions  {median / medians[0] - 1:+.1%}")
    print(f"target: under {TARGET:.0%}")


if __name__ == "__main__":
    if shutil.which("valgrind") is None:
        sys.exit("This benchmark needs valgrind.")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
