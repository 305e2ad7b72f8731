"""The pytest plugin. This module loads in every pytest run, so it imports almost nothing.

The rest is imported when a run first meets a scenario file or a search.
"""

from __future__ import annotations

import os
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from backlog_sim.usercode import hooks

if TYPE_CHECKING:
    from backlog import Backlog
    from backlog_sim import World
    from backlog_sim.pytest_plugin.plugin import Plugin
    from backlog_sim.pytest_plugin.results import ResultCollector

MARKER = (
    "backlog(stdlib, strategy, max_executions, sample, faults, virtual_time, shards, once, ...): "
    "how a test is searched. It takes `backlog_world`, or has `stdlib=True`."
)
_CHOICES = {"backend": ("sim", "real"), "strategy": ("exhaustive", "pct", "random")}
_OPTIONS = (
    ("seed", "N", "the seed of sampled searches (default: a new one for each run)"),
    ("strategy", None, "use this strategy for every search"),
    ("max-executions", "N", "use this budget for every search"),
    ("preemptions", "N", "search scenario files only for schedules with at most N preemptions"),
    ("shards", "N", "split every search into N tests"),
    ("replay", "SCHEDULE", "run only this schedule, as a failure prints it"),
    ("trace-dir", "DIR", "save each failure there"),
    ("backend", None, "run scenario files on fake or on real processes"),
    ("adapter", "COMMAND", "run scenario files against another implementation"),
    ("adapter-timeout", "SECONDS", "how long that implementation may take to answer"),
    ("known-failures", "FILE", "the cases that this implementation is known to fail"),
    ("defect", "NAME", "run scenario files against a table with this seeded defect"),
    ("max-seconds", "SECONDS", "with stdlib: end each test's search after this long"),
    ("total-seconds", "SECONDS", "with stdlib: once the run has taken this long, try only plain schedules"),
    ("max-lag-ms", "N", "with stdlib: how long runnable work may be held up while time moves"),
    ("json", "FILE", "with stdlib: write what became of each test there"),
)
_SWITCHES = (
    ("bundled", "run the bundled scenarios too"),
    ("stdlib", "explore every test, with the standard library simulated"),
    ("record", "with stdlib: run each unknown program once for real, and replay what it did"),
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("backlog", "backlog-sim")
    for name, metavar, purpose in _OPTIONS:
        kind = {"N": int, "SECONDS": float}.get(metavar or "", str)
        group.addoption(
            f"--backlog-{name}", metavar=metavar, type=kind, choices=_CHOICES.get(name), help=purpose
        )
    for name, purpose in _SWITCHES:
        group.addoption(f"--backlog-{name}", action="store_true", help=purpose)
    parser.addini("backlog_scenarios", "folders in which every YAML file is a scenario", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", MARKER)
    config.pluginmanager.register(LazyLoader(config), "backlog_sim.gate")


class LazyLoader:
    """Loads the rest of the plugin only when the run meets a scenario file or a search."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.from_controller: dict[str, Any] = getattr(config, "workerinput", {}).get("backlog", {})
        """What an xdist controller gave this worker."""
        seed = self.from_controller.get("seed", config.option.backlog_seed)
        self.seed: int = int.from_bytes(os.urandom(4)) if seed is None else seed
        self.started = time.monotonic()
        self.folders: list[Path] = []
        self.item: pytest.Item | None = None
        self._plugin: Plugin | None = None
        self._collector: ResultCollector | None = None

    def load(self) -> Plugin:
        if self._plugin is None:
            from backlog_sim.pytest_plugin.plugin import Plugin
            from backlog_sim.pytest_plugin.results import ResultCollector

            self._plugin = Plugin(self.config, self.seed, self.from_controller, self.started)
            if not self.from_controller:
                self._collector = ResultCollector(self.config, self._plugin.options)
                self.config.pluginmanager.register(self._collector, "backlog_sim.results")
            self.config.pluginmanager.register(self._plugin, "backlog_sim.searches")
        return self._plugin

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        for folder in self.config.getini("backlog_scenarios"):
            if not folder.is_dir():
                raise pytest.UsageError(f"backlog_scenarios: {folder} is not a folder")
            self.folders += [Path(os.path.abspath(folder)), folder.resolve()]
            # Otherwise a project with `testpaths` would pass without running one scenario.
            if self.config.args_source is pytest.Config.ArgsSource.TESTPATHS and not any(
                folder.resolve().is_relative_to(Path(path).resolve()) for path in self.config.args
            ):
                self.config.args.append(os.path.relpath(folder))
        if self.config.option.backlog_bundled and str(_bundled()) not in self.config.args:
            self.config.args.append(str(_bundled()))
        if any(self.config.getoption(f"--backlog-{name}") is not None for name, _, _ in _OPTIONS[1:]):
            self.load()  # a bad option is refused before anything runs
        if self.config.option.backlog_stdlib:
            self.load()
        hooks.examiners.append(self._examine)
        self.config.add_cleanup(lambda: hooks.examiners.remove(self._examine))

    def _examine(self, function: Any, settings: Any) -> Any:
        return self.load().examine_call(self.item, function, settings)

    def pytest_report_header(self) -> str:
        return f"backlog-sim: --backlog-seed={self.seed}"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        from backlog_sim.pytest_plugin.records import failed_schedules

        spread = self.config.option.dist in ("load", "worksteal")
        from_controller = {"seed": self.seed, "schedules": failed_schedules(self.config), "spread": spread}
        node.workerinput["backlog"] = from_controller

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A folder of scenarios counts even if it has a name that pytest passes over, such as `build`."""
        if not (any(map(collection_path.is_relative_to, self.folders)) and collection_path.is_dir()):
            return None
        ignored = [Path(os.path.abspath(path)) for path in self.config.option.ignore or ()]
        passed_over = any(map(collection_path.match, self.config.getini("norecursedirs")))
        return False if passed_over and collection_path not in ignored else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        name = file_path.name.lower()
        if not name.endswith((".yaml", ".yml")):
            return None
        bundled = "scenarios" in file_path.parts and file_path.is_relative_to(_bundled())
        if bundled or name.endswith(".backlog.yaml") or any(map(file_path.is_relative_to, self.folders)):
            return self.load().collect_file(file_path, parent)
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self) -> Generator[None, Any, Any]:
        made = yield
        splits_all = self.config.option.backlog_stdlib and self.config.option.backlog_shards
        if isinstance(made, list) and (splits_all or any(map(_concerns_us, made))):
            return self.load().collect_tests(made)
        return made

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self.item = item
        # Not at collection, where no hook is shown the methods of a `unittest.TestCase`.
        if self.config.option.backlog_stdlib or any(
            "stdlib" in m.kwargs for m in item.iter_markers("backlog")
        ):
            self.load().expect_stdlib()

    def pytest_runtest_logfinish(self) -> None:
        self.item = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        # An xdist controller collects nothing, so a report is the first that it hears of a search.
        if hasattr(report, "backlog") and not self.from_controller:
            self.load()
            assert self._collector is not None
            self._collector.enter(report)
        return (yield)


def _bundled() -> Path:
    from backlog_sim.scenario.bundled import bundled_folder

    return bundled_folder()


def _concerns_us(node: object) -> bool:
    return isinstance(node, pytest.Function) and (
        "backlog_world" in node.fixturenames or node.get_closest_marker("backlog") is not None
    )


@pytest.fixture
def backlog_world(request: pytest.FixtureRequest) -> World:
    """A simulated world. The test runs once for each interleaving of the actors that it starts."""
    from backlog_sim.pytest_plugin.worlds import world_of

    return world_of(request.node)


@pytest.fixture
def backlog_options() -> dict[str, Any]:
    """The arguments of the `backlog` fixture's table. Override it to set a window or a sink."""
    return {}


@pytest.fixture
def backlog(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, backlog_options: dict[str, Any]
) -> Iterator[Backlog]:
    """A real table. The test fails if it leaves a process running or a result's files behind."""
    from backlog_sim.pytest_plugin.leaks import watched_table

    if "backlog_world" in request.fixturenames:
        message = "`backlog` runs real processes, which cannot be explored: use `backlog_world.backlog()`"
        pytest.fail(message, pytrace=False)
    yield from watched_table(tmp_path_factory.mktemp("backlog"), backlog_options)
