"""The heavy packages are no part of the `dev` extra, so their examples run only where they are installed."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "examples" / "published"
PINS = dict(line.split("==") for line in (FOLDER / "requirements.txt").read_text("utf-8").split())


@pytest.mark.parametrize(
    ("package", "shown"),
    [("invoke", "assert 0 != 0"), ("langchain", r"first\nsecond"), ("deepagents", "assert 1 == 0")],
)
def test_the_fault_is_found_and_a_correct_use_passes(package, shown):
    if [each.version for each in metadata.distributions(name=package)][:1] != [PINS[package]]:
        pytest.skip(f"it needs {package} {PINS[package]}")
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--backlog-max-executions=60"]
    done = subprocess.run([*command, FOLDER / f"test_{package}.py"], capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout
    assert shown in done.stdout
