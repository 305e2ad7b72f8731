"""Runs `pytest --backlog-stdlib` over the unedited test suites of published packages.

It fetches each source distribution with pip, and installs it beside this checkout in a virtual environment
of its own making. That runs the packages' build scripts and tests, so use a machine that you can spare.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import termios
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TARGET = 0.7
TOOLS = ("pytest==8.4.2", "pytest-asyncio==1.2.0", "pytest-timeout==2.4.0")


class Suite(NamedTuple):
    version: str
    arguments: tuple[str, ...]
    needs: tuple[str, ...] = ()
    networked: tuple[str, ...] = ()
    """Files and tests that need a network or a server. They are not run, and not counted."""
    terminal: bool = False
    """Its tests fail unless they have one."""


_FAST = "tests/test_fast/"
SUITES = {
    "janus": Suite("2.1.1", ("tests", "-o", "addopts="), ("pytest-codspeed==4.2.0",)),
    "aiojobs": Suite("1.4.0", ("tests", "--asyncio-mode=auto"), networked=("tests/test_aiohttp.py",)),
    "sarge": Suite("0.1.8", ("test_sarge.py",)),
    "EasyProcess": Suite(
        "1.1",
        ("tests",),
        networked=(
            f"{_FAST}test_deadlock.py",  # an X server
            f"{_FAST}test_examples.py",  # ping
            *[f"{_FAST}test_proc.py::test_{name}" for name in ("alive", "wrap", "with")],  # ping
        ),
    ),
    "invoke": Suite(
        "3.0.3",
        ("tests", "-p", "relaxed", "--capture=no", "-o", "python_files=*"),
        ("pytest-relaxed==2.0.2", "icecream==2.1.8"),
        terminal=True,
    ),
}
COLUMNS = ("Package", "Tests", "Concurrent", "Passed", "Failed", "Cannot be run twice", "Not explored")


def prepare(folder: Path, names: list[str]) -> Path:
    """Returns the environment's Python."""
    python = folder / "venv" / "bin" / "python"
    pip = [str(python), "-m", "pip", "--quiet"]
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        subprocess.run([*pip, "install", *TOOLS, "--editable", ROOT], check=True)
    for name in names:
        if not (folder / name).exists():
            suite, fetched = SUITES[name], folder / f"{name}.partial"
            wanted = [f"{name}=={suite.version}", "--no-binary", name, "--no-deps", "--dest", str(fetched)]
            subprocess.run([*pip, "download", *wanted], check=True)
            subprocess.run([*pip, "install", *TOOLS, *suite.needs, *fetched.glob("*.tar.gz")], check=True)
            fetched.rename(folder / name)
    return python


def run(python: Path, folder: Path, name: str, options: list[str]) -> list[dict[str, Any]]:
    """On a fresh copy, as tests leave files behind."""
    suite, source, summary = SUITES[name], folder / "source", folder / "summary.json"
    shutil.rmtree(source, ignore_errors=True)
    summary.unlink(missing_ok=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(source, filter="data")
    command = [str(python), "-m", "pytest", "-p", "no:relaxed", *suite.arguments, "--backlog-stdlib"]
    command += [f"--deselect={each}" if "::" in each else f"--ignore={each}" for each in suite.networked]
    command += ["--backlog-seed=0", "--color=no", f"--backlog-json={summary}", *options]
    # A test of EasyProcess expects its child to buffer what it prints.
    env = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
    start = partial(subprocess.Popen, command, cwd=next(source.iterdir()), env=env)
    with (folder / "pytest.log").open("wb", 0) as log:
        if suite.terminal:
            status = on_a_terminal(start, log)
        else:
            status = start(stdin=subprocess.DEVNULL, stdout=log, stderr=log).wait()
    if status not in (0, 1) or not summary.exists():
        sys.exit(f"pytest exited with {status}: see {log.name}")
    tests: list[dict[str, Any]] = json.loads(summary.read_text())["tests"]
    return tests


def on_a_terminal(start: Callable[..., "subprocess.Popen[bytes]"], log: BinaryIO) -> int:
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    child = start(preexec_fn=partial(os.login_tty, theirs))
    os.close(theirs)
    with open(ours, "rb", 0) as screen, suppress(OSError):  # EIO is a terminal's end of file
        shutil.copyfileobj(screen, log)
    return child.wait()


def outcomes(tests: list[dict[str, Any]]) -> Counter[str]:
    """A test that was stopped counts as concurrent, since nobody knows what it would have gone on to do."""
    counted: Counter[str] = Counter()
    for test in tests:
        if test["kind"] in ("unexplored", "unrepeatable"):
            counted[test["kind"]] += 1
        elif test["concurrent"] and test["kind"] != "skipped":
            counted["failed" if test["kind"] == "failed" else "passed"] += 1
    return counted


def share(tests: list[dict[str, Any]]) -> float:
    """Failures are left out of it, so that a false one cannot raise it."""
    counted = outcomes(tests)
    return counted["passed"] / max(counted.total(), 1)


def row(title: str, tests: list[dict[str, Any]]) -> str:
    counted = outcomes(tests)
    numbers = [len(tests), counted.total()]
    numbers += [counted[kind] for kind in ("passed", "failed", "unrepeatable", "unexplored")]
    return f"| {title} | {' | '.join(f'{number:,}' for number in numbers)} | {share(tests):.1%} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--executions", type=int, default=300, help="for each test")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each test")
    parser.add_argument("--keep", type=Path, help="a folder for the downloads and logs, which is used again")
    options = parser.parse_args()
    names = options.packages or list(SUITES)
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}")
    budget = [f"--backlog-max-executions={options.executions}", f"--backlog-max-seconds={options.seconds}"]
    everything: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        python = prepare(folder, names)
        print(f"| {' | '.join(COLUMNS)} | Explored and passed |\n{'|---' * (len(COLUMNS) + 1)}|")
        for name in names:
            tests = run(python, folder / name, name, budget)
            print(row(f"{name} {SUITES[name].version}", tests), flush=True)
            everything += [test | {"package": name} for test in tests]
    print(row("All", everything), end="\n\n")
    for test in everything:
        if test["kind"] in ("failed", "unrepeatable", "unexplored"):
            detail = test["detail"].partition("\n")[0][:160]
            print(f"{test['kind']}: {test['package']} {test['test']}: {detail}")
    return int(share(everything) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
