"""The README does what it says, and no link in the manual is broken."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from backlog_sim.cli import main

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README, re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_first_example_fails_as_shown(pytester):
    pytester.makepyfile(test_job=blocks("python")[0])
    printed = " ".join(pytester.runpytest_subprocess().stdout.str().split())
    shown = [" ".join(line.split()) for line in blocks("text")[0].splitlines() if line != "…"]
    assert [line for line in shown if line not in printed] == []


def test_the_example_of_unmodified_code_passes(pytester):
    page = (ROOT / "docs" / "unmodified.md").read_text("utf-8")
    pytester.makepyfile(
        re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)[0].replace(
            "True)\ndef", "True, max_executions=50)\ndef"
        )
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_the_library_example_backgrounds_halts_and_harvests_a_real_command():
    done = subprocess.run([sys.executable, "-c", blocks("python")[1]], capture_output=True, text=True)
    assert (done.stderr, done.stdout) == ("", "bg-1 Signalled() 'listening\\n'\n")


def test_the_test_example_passes(pytester):
    pytester.makepyfile(blocks("python")[2])
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_the_caught_race_reads_as_shown(monkeypatch):
    monkeypatch.chdir(ROOT)
    command, *shown = blocks("console")[0].splitlines()
    ran = CliRunner().invoke(main, shlex.split(command)[2:])
    printed = " ".join(ran.stdout.split())
    assert ran.exit_code == 1
    assert [line for line in shown if line != "…" and " ".join(line.split()) not in printed] == []


def test_ci_runs_the_readmes_test_command():
    assert blocks("sh")[1].strip() in (ROOT / ".ci" / "run").read_text("utf-8")


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in README] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
