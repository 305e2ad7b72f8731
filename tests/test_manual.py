"""Runs every fenced block of the manual, and follows every link.

A page's blocks run in order, in one new folder. A block that fits none of these forms fails:

- `python NAME` or `json NAME` is saved as that file, which a later command must name. `diff NAME` edits it.
- `python` is run by pytest if it has a test, and otherwise as a script.
- `sh` has commands, which must succeed. In `console` each follows `$ `, and the lines under it must be in its
  output, in that order. `…` stands for any text. A command with no lines under it must succeed.
- `text` is an exchange in the adapter protocol, and `json` an MCP client's configuration.

To keep this quick, `scenarios/` and the bundled folder hold only a few files. Nothing is installed: a command
that would is checked for what it names, and the one that runs these tests is looked for in `.ci/run`.
"""

import importlib
import json
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

import backlog_sim.pytest_plugin
from backlog.mcp.cli import parser as mcp_parser
from backlog_sim.cli import main
from tests.backlog_sim.commanding import cli
from tests.backlog_sim.conformance.test_protocol import check, lines_of

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
RUN_ELSEWHERE = {"scenarios.md"}  # by the tests of the scenario format
FEW_SCENARIOS = ["halt/halt-race.yaml", "core/not-in-own-tail.yaml", "scratch/truncation-is-told.yaml"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
BLOCK = re.compile(r"^ *```(\w*) ?(.*?)\n(.*?)^ *```", re.M | re.S)

# pytester forgets each module that a run imports, and importing the simulator again takes longer than a page.
for module in pkgutil.iter_modules(backlog_sim.pytest_plugin.__path__, "backlog_sim.pytest_plugin."):
    importlib.import_module(module.name)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


class Reader:
    """Does what the blocks of one page say."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.unused_files = set()

    def follow(self, language, name, text):
        if name:
            Path(name).write_text(patched(name, text) if language == "diff" else text, "utf-8")
            self.unused_files.add(name)
        elif language == "python" and "\ndef test_" in text:
            result = self.pytester.runpytest_inprocess(self.pytester.makepyfile(test_example=text))
            result.assert_outcomes(passed=text.count("\ndef test_"))
        elif language == "python":
            self.run_script(text)
        elif language == "sh":
            for line in text.splitlines():
                self.type(line, [])
        elif language == "console":
            assert text.startswith("$ ")
            for session in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.M)[1:]:
                line, *shown = session.splitlines()
                self.type(line, shown)
        elif language == "text" and all(line[:2] in ("> ", "< ") for line in text.splitlines()):
            assert check(lines_of(text))
        elif language == "json":
            [server] = json.loads(text)["mcpServers"].values()
            assert Path(server["command"]).name in PROJECT["scripts"]
            mcp_parser().parse_args(server["args"])
        else:
            pytest.fail(f"nothing runs this block:\n{text}")

    def run_script(self, code):
        scratch = Path("scratch").absolute()
        scratch.mkdir()
        environment = os.environ | {"TMPDIR": str(scratch)}
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
        assert (done.returncode, done.stderr) == (0, "")
        scratch.rmdir()  # fails if the example left a file

    def type(self, line, shown):
        if ".[dev]" in line:
            assert line in (ROOT / ".ci" / "run").read_text("utf-8")
            return
        for command in line.split(" && "):
            status, output = self.run(shlex.split(command, comments=True))
            assert status in ((0, 1) if shown else (0,)), f"{command}\n{output}"
        rest = " ".join(output.split())
        for piece in "…".join(shown).split("…"):
            if piece := " ".join(piece.split()):
                _, found, rest = rest.partition(piece)
                assert found, f"`{line}` does not print `{piece}` there:\n{output}"

    def run(self, words):
        """The exit status and the output."""
        self.unused_files -= set(words)
        words = [str(path) for word in words for path in (Path().glob(word) if "*" in word else [word])]
        match Path(words[0]).name, *words[1:]:
            case *command, ">", file:
                status, output = self.run(command)
                Path(file).write_text(output, "utf-8")
                return status, ""
            case "backlog-sim", *arguments:
                result = cli(*arguments)
                return result.exit_code, result.stdout if result.exit_code < 2 else result.output
            case "pytest", *arguments:
                result = self.pytester.runpytest_inprocess(*arguments)
                return result.ret, result.stdout.str()
            case "python3", "-m", "venv", _:
                return 0, ""
            case "pip", "install", *_, target:
                path, *extras = re.findall(r"[^\[\],]+", target)
                assert (ROOT / path).exists()
                assert set(extras) <= set(PROJECT["optional-dependencies"])
                return 0, ""
        done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.returncode, done.stdout


def patched(name, diff):
    before, after = (
        "".join(line[1:] + "\n" for line in diff.splitlines() if line[:1] != sign) for sign in "+-"
    )
    text = Path(name).read_text("utf-8")
    assert text.count(before) == 1
    return text.replace(before, after)


@pytest.fixture
def reader(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "backlog_sim.pytest_plugin")
    monkeypatch.setenv(
        "PYTEST_ADDOPTS", "--backlog-seed=0 --ignore=examples -W ignore::pytest.PytestAssertRewriteWarning"
    )
    monkeypatch.setenv("COLUMNS", "80")
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("__pycache__"))
    scenarios = pytester.path / "scenarios"
    for name in FEW_SCENARIOS:
        (scenarios / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / "scenarios" / name, scenarios / name)
    for module in ("cli.run", "scenario.bundled"):
        monkeypatch.setattr(
            importlib.import_module(f"backlog_sim.{module}"), "bundled_folder", lambda: scenarios
        )
    return Reader(pytester)


@each([page for page in PAGES if blocks(page) and page.name not in RUN_ELSEWHERE])
def test_every_example_does_what_the_page_says(page, reader):
    for language, name, text in blocks(page):
        if "node " in text and not (shutil.which("node") or os.environ.get("CI")):
            pytest.skip("the rest needs Node.js")
        reader.follow(language, name, text)
    assert reader.unused_files == set()


def test_the_readme_has_the_test_command_of_ci():
    assert any(".[dev]" in text for language, _, text in blocks(README) if language == "sh")


def described_flags():
    """Each flag of the project's commands and of its plugin, with its help."""
    context = click.Context(main)
    for name in main.list_commands(context):
        for option in main.get_command(context, name).params:
            if isinstance(option, click.Option):
                yield from ((flag, option.help) for flag in option.opts)
    for action in mcp_parser()._actions:
        yield from ((flag, action.help) for flag in action.option_strings)
    plugin = backlog_sim.pytest_plugin
    yield from ((f"--backlog-{row[0]}", row[-1]) for row in (*plugin._OPTIONS, *plugin._SWITCHES))


def test_every_flag_has_help_since_the_manual_does_not_list_them():
    assert [flag for flag, purpose in described_flags() if not purpose] == []


@each([page for page in PAGES if page.parent.name == "docs" and page.name != "figures.md"])
def test_every_flag_that_a_page_names_exists(page):
    of_other_commands = {"--pdb", "--full-trace", "--errors"}
    named = set(re.findall(r"(?<=[` ])--[a-z][a-z-]*[a-z](?=[` =])", prose(page)))
    assert named - of_other_commands - {flag for flag, _ in described_flags()} == set()


def test_the_manual_is_short():
    pages = [*ROOT.glob("docs/*.md")]
    assert len(pages) <= 12
    assert sum([page.read_text("utf-8").count("\n") for page in (*pages, ROOT / "README.md")]) < 2_500


def test_the_readme_lists_every_page():
    text = README.read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each(PAGES)
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"(?:\]\(|\]: )(?!https?:)([^)\s]+)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
