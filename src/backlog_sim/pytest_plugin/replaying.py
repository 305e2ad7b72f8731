"""Loaded into the pytest run that `backlog-sim replay` starts for a trace, to which it answers in a file."""

import json
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from backlog_sim.pytest_plugin.searches import REPLAYED_CALL
from backlog_sim.report.trace.retest import REQUEST


class Replaying:
    def __init__(self, config: pytest.Config, answer: Path, call: int | None) -> None:
        self._config, self._answer, self._call = config, answer, call
        self._searches: list[dict[str, Any]] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path) -> None:
        """pytest imports any file that it is given. A trace must not have it run `setup.py`."""
        patterns = self._config.getini("python_files")
        if not any(module_path.match(pattern) for pattern in patterns):
            pytest.exit(
                f"{module_path.name} is no test file, going by `python_files`", pytest.ExitCode.USAGE_ERROR
            )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        records = vars(report).get("backlog", ())
        self._searches += [
            {"failed": record["failed"], "trace": record.get("artifact", ["", ""])[1]}
            for record in records
            if "replayed" in record and (self._call is None or record["search"].endswith(f"#{self._call}"))
        ]
        return (yield)

    def pytest_sessionfinish(self) -> None:
        if not hasattr(self._config, "workerinput"):
            self._answer.write_text(json.dumps(self._searches), "utf-8")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    request = json.loads(os.environ[REQUEST])
    if request["call"] is not None:
        config.stash[REPLAYED_CALL] = request["call"], request["schedule"]
    if config.getoption("doctestmodules", False):
        config.option.doctestmodules = False  # it would import the file too
    config.pluginmanager.register(Replaying(config, Path(request["answer"]), request["call"]))
