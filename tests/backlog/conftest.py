import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from backlog import Backlog, PollBudget
from backlog.host import FileSpawner, PipeSpawner, TempScratch
from tests.backlog.host.support import Gate, Hosts, Sleepers


@pytest.fixture
def scratch_root(tmp_path):
    root = tmp_path / "scratch"
    root.mkdir()
    return root


@pytest.fixture
def open_table(scratch_root):
    """Makes tables on the real seams, and checks that closing them leaves no file."""
    with ExitStack() as stack:

        def make(window=PollBudget(1000, 20), **options):  # noqa: B008
            return stack.enter_context(Backlog(window, **{"scratch": TempScratch(scratch_root)} | options))

        yield make
    assert list(scratch_root.glob("*")) == []


@pytest.fixture(params=[FileSpawner, PipeSpawner])
def either_spawner(request):
    return request.param()


@pytest.fixture
def sleep():
    sleepers = Sleepers()
    yield sleepers
    sleepers.kill()


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


@pytest.fixture
def hosts():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        Path(home).chmod(0o755)
        hosts = Hosts(Path(home))
        yield hosts
        hosts.stop()
