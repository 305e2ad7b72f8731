"""invoke 3.0.3 raises `CommandTimedOut` for a command that has exited with 0."""

import pytest
from invoke import Context
from invoke.exceptions import CommandTimedOut
from invoke.runners import Local

pytestmark = pytest.mark.backlog(stdlib=True)


def test_a_command_that_succeeded_has_not_timed_out():
    try:
        Local(Context()).run("sleep 0.02", timeout=0.03, in_stream=False)
    except CommandTimedOut as timeout:
        assert timeout.result.exited != 0  # noqa: PT017 (it need not be raised)


def test_a_command_with_time_to_spare_gives_its_output():
    result = Local(Context()).run("echo out; echo err >&2", timeout=30, hide=True, in_stream=False)
    assert (result.stdout, result.stderr) == ("out\n", "err\n")
