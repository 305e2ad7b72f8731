"""langchain 1.7.1's `ShellSession` puts what a timed-out command prints later into the next one's result."""

import pytest
from langchain.agents.middleware import HostExecutionPolicy
from langchain.agents.middleware.shell_tool import ShellSession

pytestmark = pytest.mark.backlog(stdlib=True)


@pytest.fixture
def session(tmp_path):
    session = ShellSession(tmp_path, HostExecutionPolicy(termination_timeout=0.1), ("/bin/bash",), {})
    session.start()
    yield session
    session.stop(1)


def test_a_result_has_only_its_own_commands_output(session):
    first = session.execute("setsid sh -c 'sleep 2; echo first' & sleep 9", timeout=1)
    second = session.execute("sleep 3; echo second", timeout=30)
    assert (first.timed_out, second.output) == (True, "second\n")


def test_commands_that_end_in_time_are_kept_apart(session):
    outputs = [session.execute(f"echo {word}", timeout=30).output for word in ("first", "second")]
    assert outputs == ["first\n", "second\n"]
