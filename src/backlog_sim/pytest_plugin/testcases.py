"""Runs a `unittest.TestCase` as one execution."""

import unittest
from collections.abc import Callable
from typing import Any

import pytest


class CaseResult(unittest.TestResult):
    """pytest's own result would keep the errors for its report, where no search sees them."""

    def __init__(self, item: pytest.Function, fail: Callable[[BaseException], object]) -> None:
        """`fail` ends the execution at once, or a `tearDown` that then hangs would hide the error."""
        super().__init__()
        self._item, self._fail = item, fail
        self._case: Any = item.instance
        self.expects_failure = any(
            getattr(each, "__unittest_expecting_failure__", False) for each in (self._case, item.obj)
        )
        self.errored = False
        """In the latest execution, in a way that `expectedFailure` does not excuse."""

    def renew(self) -> None:
        """What `__init__` made, such as the context of an `IsolatedAsyncioTestCase`."""
        vars(self._case).update(vars(type(self._case)(self._item.name)))

    def run(self) -> None:
        __tracebackhide__ = True
        self.errored = False
        self._case(result=self)

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self.errored = self.errored or isinstance(err[1], Exception)
        self._fail(err[1])

    addFailure = addError

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self._fail(err[1])

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err is not None:
            err[1].add_note(f"in the subtest {subtest}")
            self.addError(test, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        if test is self._case:  # and not one of its subtests
            self._fail(pytest.skip.Exception(reason, _use_item_location=True))

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        """It is one only if no schedule fails."""

    def addDuration(self, test: unittest.TestCase, elapsed: float) -> None:
        """pytest times the whole search."""
