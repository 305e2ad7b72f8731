"""Runs the cases of the installed Python's `test` package under the simulation, and never for real.

Each file in `suites/` is named after a module of that package. It may have `only`, a list of patterns for
the cases to run, and three tables that give patterns a reason:

    [fails]           # on the plain schedule
    [fails_searched]  # on some other schedule
    [slow]            # left to benchmarks/cpython.py
"""

import gc
import importlib
import logging
import sys
import tomllib
import unittest
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from doctest import DocTestCase
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple
from unittest import mock

from backlog_sim.usercode.explore import examine
from backlog_sim.usercode.report import error_of
from backlog_sim.usercode.settings import Settings

SUITES = Path(__file__).parent / "suites"
DEFAULTS = {"lines": {"test": True, __name__: False}, "max_steps": 1_000_000}


class Result(NamedTuple):
    status: Literal["passed", "failed", "skipped"]
    cause: str = ""


@dataclass(frozen=True)
class Suite:
    name: str
    only: list[str] = field(default_factory=lambda: ["*"])
    fails: dict[str, str] = field(default_factory=dict)
    fails_searched: dict[str, str] = field(default_factory=dict)
    slow: dict[str, str] = field(default_factory=dict)

    @classmethod
    def named(cls, name: str) -> "Suite":
        name = name.removeprefix("test.")
        path = SUITES / f"{name}.toml"
        return cls(name, **tomllib.loads(path.read_text()) if path.exists() else {})

    def cases(self) -> dict[str, unittest.TestCase]:
        """By `Class.method`. Raises `SkipTest` if this Python lacks the module."""
        try:
            module = _import(f"test.{self.name}")
        except ModuleNotFoundError as error:
            raise unittest.SkipTest(f"this Python was installed without {error.name}") from error
        found = _flatten(unittest.TestLoader().loadTestsFromModule(module))
        cases = {f"{type(case).__name__}.{case._testMethodName}": case for case in found}
        return {name: case for name, case in cases.items() if any(fnmatchcase(name, p) for p in self.only)}

    def excuse(self, case: str, searched: bool) -> str | None:
        return reason_for(case, self.fails | (self.fails_searched if searched else {}))


def suites() -> list[Suite]:
    return [Suite.named(path.stem) for path in sorted(SUITES.glob("*.toml"))]


def reason_for(case: str, reasons: dict[str, str]) -> str | None:
    return next((reason for pattern, reason in reasons.items() if fnmatchcase(case, pattern)), None)


def run(case: unittest.TestCase, executions: int = 1, **options: Any) -> Result:
    """One execution is the plain schedule. The options are those of `explore`."""
    once = partial(_run_once, case)
    settings = Settings(stdlib=True, max_executions=executions, **DEFAULTS | options)
    gc.freeze()  # many cases collect several times, which would take most of the time
    try:
        with mock.patch.object(logging.root, "handlers", []):  # cases expect stderr, and not pytest's capture
            found = examine(once, settings)  # pytest's summary would list each `explore`, and vary its seed
    except unittest.SkipTest as skip:
        return Result("skipped", str(skip))
    finally:
        gc.unfreeze()
    return Result("passed") if found.failure is None else Result("failed", str(error_of(found)))


def _import(name: str) -> ModuleType:
    """A second copy of a C module would have types of its own, which no program meets and we leave alone."""
    helper: Any = importlib.import_module("test.support.import_helper")
    importlib.import_module("test.support").verbose = 0
    fresh_copy = helper.import_fresh_module
    with mock.patch.object(
        helper, "import_fresh_module", lambda name, fresh=(), *a, **k: fresh_copy(name, (), *a, **k)
    ):
        return importlib.import_module(name)


def _flatten(suite: Any) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from _flatten(each) if isinstance(each, unittest.TestSuite) else [each]


class _Errors(unittest.TestResult):
    """Keeps the exceptions themselves. `debug` would raise them, but without cleaning up."""

    def __init__(self) -> None:
        super().__init__()
        self.raised: list[BaseException] = []

    def addError(self, test: Any, err: Any) -> None:
        self.raised.append(err[1])

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self.addError(test, err)


def _run_once(case: unittest.TestCase) -> None:
    kind = type(case)
    module, result = sys.modules[kind.__module__], _Errors()
    if getattr(kind, "__unittest_skip__", False):
        raise unittest.SkipTest(kind.__unittest_skip_why__)
    with ExitStack() as stack:
        stack.callback(unittest.doModuleCleanups)
        getattr(module, "setUpModule", bool)()
        stack.callback(getattr(module, "tearDownModule", bool))
        stack.callback(kind.doClassCleanups)
        kind.setUpClass()
        stack.callback(kind.tearDownClass)
        # A doctest is made from more than a name, and sets itself up anew.
        (case if isinstance(case, DocTestCase) else kind(case._testMethodName)).run(result)
    if result.raised:
        raise result.raised[0]
    if any(isinstance(test, kind) for test, _ in result.skipped):
        raise unittest.SkipTest(result.skipped[0][1])
