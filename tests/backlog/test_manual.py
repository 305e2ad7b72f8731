"""The library's pages: their examples run, and they list exactly the public names."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {
    name: (DOCS / f"{name}.md").read_text("utf-8") for name in ("embedding", "processes", "monitor", "stages")
}
EXAMPLES = {
    f"{name}-{number}": code
    for name, page in PAGES.items()
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S), 1)
}
PRINTS = {
    "embedding-1": "0 hello\n\nsleep 300 runs on as bg-2\n",
    "embedding-2": "exec ['argv', 'shell', 'cwd', 'what']\n",
    "monitor-1": "open http://127.0.0.1:",
    "monitor-3": "bg-1 out hello\n",
}


def test_every_page_has_examples():
    assert {name.partition("-")[0] for name in EXAMPLES} == set(PAGES)
    assert set(PRINTS) <= set(EXAMPLES)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_cleanly_and_leaves_no_file(name, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", EXAMPLES[name]], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(PRINTS.get(name, ""))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "module", ["", ".agent", ".aio", ".host", ".live", ".live.monitor", ".seams", ".stages"]
)
def test_a_module_exports_the_names_that_the_manual_lists(module):
    [row] = re.findall(rf"^\| `backlog{module}` \|(.*)", PAGES["embedding"], re.M)
    exporter = importlib.import_module(f"backlog{module}")
    assert sorted(re.findall(r"`(\w+)`", row)) == sorted(exporter.__all__)
    assert all(hasattr(exporter, name) for name in exporter.__all__)
