"""deepagents 0.7.32's `LocalShellBackend` kills only the shell when a command times out."""

import pytest
from deepagents.backends import LocalShellBackend

pytestmark = pytest.mark.backlog(stdlib=True)


def test_nothing_outlives_a_timeout(backlog_world, tmp_path):
    LocalShellBackend(tmp_path).execute("sleep 5 & wait", timeout=1)
    backlog_world.sleep(100)
    assert backlog_world.alive() == 0


def test_a_command_that_ends_in_time_leaves_nothing(backlog_world, tmp_path):
    result = LocalShellBackend(tmp_path).execute("sleep 5 & wait; echo done", timeout=10)
    assert (result.output, result.exit_code, backlog_world.alive()) == ("done\n", 0, 0)
