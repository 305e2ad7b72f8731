import importlib
import pkgutil

import pytest

import backlog_sim.pytest_plugin

# pytester forgets each module that a run imports, and importing the simulator again takes longer than a test.
for module in pkgutil.iter_modules(backlog_sim.pytest_plugin.__path__, "backlog_sim.pytest_plugin."):
    importlib.import_module(module.name)


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs pytest with this plugin and those that the arguments name. Only `fresh` starts a process."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "backlog_sim.pytest_plugin")
    monkeypatch.setenv("COLUMNS", "160")

    def run(*arguments, fresh=False):
        arguments = ("--strict-markers", "-W", "ignore::pytest.PytestAssertRewriteWarning", *arguments)
        return (
            pytester.runpytest_subprocess(*arguments) if fresh else pytester.runpytest_inprocess(*arguments)
        )

    return run


@pytest.fixture
def write(pytester):
    def write(name, text):
        path = pytester.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write


@pytest.fixture
def notes(pytester):
    """Takes the lines that the inner tests have written with `note`."""

    def take():
        path = pytester.path / "notes"
        lines = path.read_text().splitlines()
        path.unlink()
        return lines

    return take
