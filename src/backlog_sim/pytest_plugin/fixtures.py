"""Sets a test's function-scoped fixtures up and tears them down around each execution.

pytest has no public way to do that, to copy a test or to filter its tracebacks, so the imports of its
insides are all in this file.
"""

import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from _pytest import python
from _pytest.logging import caplog_records_key
from _pytest.pathlib import rm_rf
from _pytest.tmpdir import tmppath_result_key

from backlog_sim.engine.tasks import Abort
from backlog_sim.pytest_plugin.records import Shard, name_with
from backlog_sim.usercode.sources import is_standard

_CallSpec: Any = vars(python).get("CallSpec") or vars(python)["CallSpec2"]  # it was renamed
_DEFERRED = object()


class PerExecutionFixtures:
    """Made before the test's setup, which then passes over the fixtures that each execution makes."""

    def __init__(self, item: pytest.Function, once: Collection[str]) -> None:
        self._item = item
        self._kept: dict[str, Any] = {}
        self._floor: int | None = None
        self._attributes: dict[str, Any] = {}
        self._properties: list[tuple[str, object]] = []
        self._scratch: Path | None = None
        self._files: set[Path] = set()
        # The teardown of `tmp_path` needs the test's report, so it is made once and emptied instead.
        self._empties = "tmp_path" not in once
        for name, definitions in item._fixtureinfo.name2fixturedefs.items():
            if definitions and definitions[-1].scope == "function" and name not in (*once, "tmp_path"):
                item.funcargs[name] = _DEFERRED

    def defer(self, name: str) -> None:
        """For a function-scoped fixture that a plugin adds during the test's setup."""
        self._item.funcargs[name] = _DEFERRED

    def begin(self) -> None:
        """After the test's setup, and before its first execution."""
        item = self._item
        self._kept = dict(item._request._fixture_defs)
        self._floor = len(self._finalizers)
        self._attributes = dict(getattr(item.instance, "__dict__", {}))
        self._properties = list(item.user_properties)
        path = item.funcargs.get("tmp_path")
        if self._empties and isinstance(path, Path):
            root = item._request.getfixturevalue("tmp_path_factory").getbasetemp()
            if path.is_relative_to(root):  # a project may have put a folder of its own under that name
                self._scratch, self._files = path, set(path.iterdir())

    def set_up(self) -> dict[str, object]:
        """Returns the test's arguments."""
        __tracebackhide__ = True
        self.reset()
        self.fill()
        return self.arguments()

    def reset(self) -> None:
        """Undoes what the execution before did to the test's instance and to `tmp_path`."""
        item = self._item
        if hasattr(item.instance, "__dict__"):
            vars(item.instance).clear()
            vars(item.instance).update(self._attributes)
        item.user_properties[:] = self._properties
        if self._scratch is not None:
            for path in set(self._scratch.iterdir()) - self._files:
                rm_rf(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        item.stash.setdefault(tmppath_result_key, {})  # a `tmp_path` from `getfixturevalue` takes it away

    def fill(self) -> None:
        __tracebackhide__ = True
        item = self._item
        item._initrequest()
        item._request._fixture_defs.update(self._kept)
        item._request._fillfixtures()

    def arguments(self) -> dict[str, object]:
        return {name: self._item.funcargs[name] for name in self._item._fixtureinfo.argnames}

    def tear_down(self) -> None:
        """Stops at the first finalizer that raises. `abandon` runs the rest."""
        __tracebackhide__ = True
        while self._floor is not None and len(self._finalizers) > self._floor:
            self._finalizers.pop()()

    def abandon(self) -> None:
        """Runs the finalizers that a failure has left. No error of theirs may replace that failure."""
        if self._floor is None:
            return
        _drain(self._finalizers, self._floor)
        # A timeout can strike inside pytest's bookkeeping, and a half-made fixture fails each later test.
        for name, definitions in self._item._request._arg2fixturedefs.items():
            for definition in () if name in self._kept else definitions:
                if definition.scope == "function":
                    _drain(definition._finalizers, 0)
                    definition.cached_result = None

    @property
    def _finalizers(self) -> list[Callable[[], object]]:
        return self._item.session._setupstate.stack[self._item][0]


def cut_short(fixture: pytest.FixtureDef[object], abort: Abort) -> None:
    """Another actor failed during its setup. pytest tears down only a fixture that it has a result for."""
    fixture.cached_result = (None, None, (abort, None))


def _drain(finalizers: list[Callable[[], object]], floor: int) -> None:
    while len(finalizers) > floor:
        with suppress(Exception, pytest.fail.Exception, BaseExceptionGroup, Abort):
            finalizers.pop()()


def forget_output(config: pytest.Config) -> None:
    """So that `caplog` and the report hold what one execution printed and logged, not thousands."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture is not None and capture.is_globally_capturing():
        capture.read_global_capture()
    logs = config.pluginmanager.get_plugin("logging-plugin")
    if logs is not None:
        logs.caplog_handler.clear()
        logs.report_handler.clear()


def end_setup_logs(item: pytest.Item) -> None:
    """What fixtures logged is not among `caplog.records`, as in a test that is not searched."""
    phases = item.stash.get(caplog_records_key, None)
    logs = item.config.pluginmanager.get_plugin("logging-plugin")
    if logs is not None and phases is not None:
        phases["setup"] = list(logs.caplog_handler.records)
        if phases["setup"]:
            logs.caplog_handler.clear()


def warnings_restorer() -> Callable[[], None]:
    """Returns what puts the filters, and the warnings that pytest has recorded, back as they are now."""
    module: Any = warnings
    filters, show = list(module.filters), module._showwarnmsg_impl
    log = getattr(show, "__self__", [])
    length = len(log)

    def restore() -> None:
        del log[length:]
        module.filters[:], module._showwarnmsg_impl = filters, show
        module._filters_mutated()

    return restore


def hide_library_frames(item: pytest.Item) -> None:
    """Those of the standard library and the simulator would bury the user's line and the schedule.

    pytest applies this filter to each exception of a chain, and to none under `--full-trace`.
    """

    def is_shown(entry: Any) -> bool:
        variables = entry.frame.f_globals
        return not (is_standard(variables) or str(variables.get("__name__")).startswith("backlog_sim."))

    def filtered(excinfo: pytest.ExceptionInfo[BaseException]) -> Any:
        shown = type(item)._traceback_filter(item, excinfo).filter(is_shown)
        if shown and item.config.getoption("tbstyle", "auto") == "auto":  # it shows the last frame in full
            shown[-1] = shown[-1].with_repr_style("long")
        return shown

    vars(item)["_traceback_filter"] = filtered


def function_fixtures(item: pytest.Function) -> list[Any]:
    """The functions of the test's function-scoped fixtures."""
    closest = [each[-1] for each in item._fixtureinfo.name2fixturedefs.values() if each]
    return [definition.func for definition in closest if definition.scope == "function"]


def scope_of(item: pytest.Function, fixture: str) -> str | None:
    definitions = item._fixtureinfo.name2fixturedefs.get(fixture)
    return definitions[-1].scope if definitions else None


def shard_of(item: pytest.Function, shard: Shard) -> pytest.Function:
    """A copy of the test, with the shard in its id as if it were one more parameter."""
    assert item.parent is not None
    spec = getattr(item, "callspec", None) or _CallSpec()
    return type(item).from_parent(
        item.parent,
        name=name_with(item.name, shard),
        callspec=replace(spec, _idlist=[*spec._idlist, shard.label]),
        fixtureinfo=item._fixtureinfo,
        originalname=item.originalname,
    )
