"""Modules that a simulated Python loads for itself, held to the real interpreter."""

import subprocess
import sys

import pytest

from tests.backlog_sim.usercode.stdlib.helpers import failure, outcomes

FILES = {
    "__init__.py": "from .state import seen\nseen.append(__name__)",
    "__main__.py": "import sys\nfrom . import seen, tool\nprint(seen, sys.argv[1:], __package__)",
    "state.py": "seen = []\nclass Box: pass\nBox.size = 1",
    "tool.py": "import mine.state\nmine.state.seen.append(__name__)\nmine.state.more = 1\nprint(mine.seen)",
    "risky.py": "import os\nos.umask(0)",
}


@pytest.fixture
def python(tmp_path):
    (tmp_path / "mine").mkdir()
    for name, text in FILES.items():
        (tmp_path / "mine" / name).write_text(text)

    def python(*words):
        done = subprocess.run([sys.executable, "-B", *words], cwd=tmp_path, capture_output=True)
        return done.returncode, done.stdout

    return python


@pytest.mark.parametrize(
    "words",
    [
        ["-c", "from mine import tool, seen; print(seen)"],
        ["-c", "import mine.nope"],
        ["-c", "from mine import nope"],
        ["-c", "import sys; sys.modules['json'] = None; import json"],
        ["-m", "mine", "a"],
        ["-mmine.tool"],
        ["-m", "no_such_module"],
    ],
)
def test_each_process_has_its_own_copy(python, words):
    real = python(*words)
    assert outcomes(lambda: (python(*words), python(*words)), max_executions=2) == {(real, real)}
    assert "mine" not in sys.modules


def test_a_copy_is_refused_what_a_script_is(python):
    assert "`os.umask`" in str(failure(lambda: python("-c", "import mine.risky")))
