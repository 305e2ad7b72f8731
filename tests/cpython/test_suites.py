"""CPython's own tests hold the simulation to the real standard library."""

import pytest

from tests.cpython.runner import Suite, reason_for, run, suites

EXECUTIONS = 2


@pytest.mark.parametrize("suite", suites(), ids=lambda suite: suite.name)
def test_each_case_passes_or_is_listed(suite: Suite):
    results = {
        name: run(case, 1 if suite.excuse(name, searched=True) else EXECUTIONS)
        for name, case in suite.cases().items()
        if not (suite.excuse(name, searched=False) or reason_for(name, suite.slow))
    }
    failures = [f"{name}: {result.cause}" for name, result in results.items() if result.status == "failed"]
    assert not failures, "\n\n".join(failures)
    assert any(result.status == "passed" for result in results.values())
