"""Test files that were not written for the simulator. A test's name ends with the kind that it should get."""

RACY = """
import threading

def count():
    total = [0]
    def add():
        seen = total[0]
        total[0] = seen + 1
    threads = [threading.Thread(target=add) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return total[0]

def fork_join():
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()

def note(text):
    with open("notes", "a") as file:
        print(text, file=file)
"""

FUNCTIONS = """
import contextvars, logging, os, socket, subprocess, threading, time, warnings
from unittest import mock
import pytest
from backlog_sim import explore
from racy import count, fork_join, note

RUNS, VARIABLE = [], contextvars.ContextVar("variable", default=0)

@pytest.fixture
def worker():
    logging.getLogger("a").warning("set up")
    stop = threading.Event()
    thread = threading.Thread(target=stop.wait)
    thread.start()
    yield []
    stop.set()
    thread.join()

@pytest.fixture(scope="module")
def year():
    return time.gmtime().tm_year

@pytest.fixture
def nosy(request):
    yield
    request.node.rep_call

def test_once_sequential():
    note("passes")
    assert threading.active_count() == 1

def test_once_failed():
    note("fails")
    assert 1 == 2

def test_race_failed():
    assert count() == 2

def test_bounded():
    assert count() in (1, 2)

def test_fixtures_exhaustive(tmp_path, monkeypatch, capsys, caplog, recwarn):
    (tmp_path / "new").mkdir()
    assert "BACKLOG_KEY" not in os.environ and VARIABLE.get() == 0
    monkeypatch.setenv("BACKLOG_KEY", "1")
    VARIABLE.set(1)
    print("out")
    logging.getLogger("a").warning("log")
    warnings.warn("once")
    with mock.patch("os.getcwd") as getcwd:
        fork_join()
        os.getcwd()
    assert (capsys.readouterr().out, caplog.messages) == ("out\\n", ["log"])
    assert len(recwarn) == getcwd.call_count == 1

def test_own_fixture_exhaustive(worker, caplog):
    worker.append(1)
    assert (worker, caplog.messages, len(caplog.get_records("setup"))) == ([1], [], 1)

def test_capfd_exhaustive(capfd):
    os.write(1, b"mine\\n")
    fork_join()
    assert capfd.readouterr().out == "mine\\n"

def test_late_fixtures_exhaustive(request):
    (request.getfixturevalue("tmp_path") / "new").mkdir()
    assert request.getfixturevalue("year") > 2000
    fork_join()

def test_leftover_exhaustive():
    assert subprocess.Popen(["sleep", "60"]).pid

def test_warning_exhaustive():
    warnings.warn("shown once", DeprecationWarning)
    fork_join()

@pytest.mark.filterwarnings("error")
def test_filter_exhaustive():
    with pytest.raises(UserWarning):
        warnings.warn("raised")
    warnings.simplefilter("ignore")
    fork_join()

class TestMethods:
    def setup_method(self):
        self.items = []

    def test_method_exhaustive(self):
        self.items.append(fork_join())
        assert self.items == [None]

def test_state_unrepeatable():
    RUNS.append(fork_join())
    assert len(RUNS) == 1

@pytest.mark.xfail(strict=True, raises=AssertionError)
def test_race_xfailed():
    assert count() == 2

@pytest.mark.skip
def test_mark_skipped():
    assert False

def test_call_skipped():
    pytest.skip(str(count()))

@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["tcp", "udp"])
def test_socket_unexplored(kind):
    note("socket")
    with socket.socket(type=kind) as server:
        server.bind(("127.0.0.1", 0))
    note("for real")

@pytest.mark.xfail(strict=True)
def test_fork_unexplored():
    os.fork() or os._exit(0)

@pytest.mark.backlog(stdlib=True)
def test_demanded_failed():
    os.fork() or os._exit(0)

REAL_PIPE = os.pipe()

@pytest.mark.backlog(stuck_after=0.2)
def test_stuck_unexplored():
    os.read(REAL_PIPE[0], 1)

def test_report_unexplored(nosy):
    assert True

def test_explore_unexplored():
    explore(lambda world: None)

def test_table_unexplored(backlog):
    note("for real")

def test_hypothesis_unexplored():
    note("for real")
test_hypothesis_unexplored.is_hypothesis_test = True

def doctest_unexplored():
    '''
    >>> note("for real")
    '''

@pytest.mark.backlog(stdlib=False)
def test_opted_out():
    assert time.gmtime().tm_year > 2000 and "__hash__" not in vars(threading.Thread)
"""

CASES = """
import asyncio, contextvars, threading, unittest
from racy import count, fork_join

STEPS, VARIABLE = [], contextvars.ContextVar("variable", default=0)

class Plain(unittest.TestCase):
    def setUp(self):
        self.assertIn(STEPS, ([], ["set up", "torn down", "cleaned up"]))
        STEPS[:] = ["set up"]
        self.addCleanup(STEPS.append, "cleaned up")

    def tearDown(self):
        STEPS.append("torn down")

    def test_case_exhaustive(self):
        fork_join()

    def test_case_race_failed(self):
        self.assertEqual(count(), 2)

    def test_subtest_failed(self):
        with self.subTest(size=3):
            self.assertEqual(count(), 2)

    @unittest.expectedFailure
    def test_case_xfailed(self):
        self.assertEqual(count(), 2)

    @unittest.expectedFailure
    def test_success_failed(self):
        fork_join()

    @unittest.skip("no")
    def test_decorated_skipped(self):
        self.fail()

    def test_case_skipped(self):
        self.skipTest("no")

class Hanging(unittest.TestCase):
    def tearDown(self):
        threading.Event().wait()

    def test_first_error_failed(self):
        self.fail("the first error")

class Isolated(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.assertEqual(VARIABLE.get(), 0)
        VARIABLE.set(1)

    async def test_isolated_race_failed(self):
        self.assertEqual(await asyncio.to_thread(count), 2)

    async def test_isolated_exhaustive(self):
        await asyncio.sleep(3600)
        fork_join()
"""

ASYNC = """
import asyncio
import pytest
from racy import count, fork_join
HEAD

@FIXTURE
async def loop():
    task = asyncio.create_task(asyncio.sleep(10**6))
    yield asyncio.get_running_loop()
    task.cancel()

async def test_race_failed(loop):
    assert await asyncio.to_thread(count) == 2

async def test_hang_failed():
    await asyncio.Event().wait()

async def test_sleep_exhaustive(loop):
    await asyncio.sleep(3600)
    assert asyncio.get_running_loop() is loop

class TestMethods:
    async def test_thread_exhaustive(self, loop):
        fork_join()
        assert asyncio.get_running_loop() is loop
"""

ANYIO = (
    ASYNC.replace("FIXTURE", "pytest.fixture").replace(
        "HEAD",
        """
pytestmark = pytest.mark.anyio

@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"
""",
    )
    + """
@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_trio_unexplored(anyio_backend):
    assert False

@pytest.fixture(scope="module")
async def wide(anyio_backend):
    yield

async def test_wide_unexplored(wide):
    assert False
"""
)

WIDER_LOOPS = """
import pytest_asyncio

@pytest_asyncio.fixture(loop_scope="module")
async def wide():
    yield

@pytest.mark.asyncio(loop_scope="module")
async def test_wide_unexplored():
    assert False

async def test_wide_fixture_unexplored(wide):
    assert False
"""
