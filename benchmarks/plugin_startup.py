"""What having the plugin installed adds to a pytest run that has no tests.

Run: python benchmarks/plugin_startup.py

It installs pytest into new environments and counts the instructions of a run with valgrind: a few percent of
a run's time is less than its noise, while the count repeats to about 0.1%. Two costs add up:

- the plugin's own: its module, options and hooks;
- pytest's reading of the list of every file in a wheel that has a plugin, even a disabled one.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

PROJECT = Path(__file__).parent.parent
TARGET = 0.03


def environment(home: Path, *installs: list[str]) -> Path:
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    for arguments in (["pytest"], *installs):
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", str(python)]
        subprocess.run([*pip, "install", "-q", *arguments], check=True)
    return python


def run(python: Path, folder: Path, *prefix: str) -> str:
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))
    }
    done = subprocess.run(
        [*prefix, python, "-m", "pytest"],
        cwd=folder,
        env=variables | {"PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 5, done.stdout + done.stderr  # no tests were collected
    return done.stdout + done.stderr


def instructions(python: Path, folder: Path) -> int:
    valgrind = ("valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={os.devnull}")
    found = re.search(r"I\s+refs:\s+([\d,]+)", run(python, folder, *valgrind))
    assert found is not None
    return int(found[1].replace(",", ""))


def main(scratch: Path) -> None:
    (empty := scratch / "empty").mkdir()
    installs = {
        "pytest alone": [],
        "with the plugin, editable": [["--no-deps", "--editable", str(PROJECT)]],
        "with the wheel": [["--no-deps", str(PROJECT)]],
        "with the wheel and its dependencies": [[str(PROJECT)]],
    }
    counts = []
    for number, (name, packages) in enumerate(installs.items()):
        python = environment(scratch / str(number), *packages)
        assert ("--backlog-seed" in run(python, empty)) == bool(packages)  # this run fills the caches too
        counts.append(instructions(python, empty))
        print(f"{name:36} {counts[-1] / 1e6:8,.1f} million instructions  {counts[-1] / counts[0] - 1:+.1%}")
    print(f"target: under {TARGET:.0%}")


if __name__ == "__main__":
    if shutil.which("valgrind") is None:
        sys.exit("This benchmark needs valgrind.")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
