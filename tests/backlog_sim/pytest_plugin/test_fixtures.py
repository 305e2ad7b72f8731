from collections import Counter

from tests.backlog_sim.pytest_plugin.samples import PRELUDE


def test_each_execution_has_function_fixtures_of_its_own(run, write, notes):
    write(
        "test_it.py",
        PRELUDE
        + """
import logging, os

def noting(name, **options):
    @pytest.fixture(name=name, **options)
    def fixture():
        note(f"+{name}")
        yield []
        note(f"-{name}")
    return fixture

wide, fresh, kept = noting("wide", scope="module"), noting("fresh"), noting("kept")
auto, late = noting("auto", autouse=True), noting("late")

@pytest.mark.backlog(once=["kept"])
class TestIt:
    def setup_method(self):
        self.seen = []

    def test_it(self, backlog_world, wide, fresh, kept, tmp_path, monkeypatch, caplog, capsys, request):
        assert (fresh, self.seen, list(tmp_path.iterdir()), caplog.messages) == ([], [], [], [])
        assert not hasattr(self, "used") and "USED" not in os.environ and not capsys.readouterr().out
        assert request.getfixturevalue("late") == []
        for used in (fresh, self.seen, request.getfixturevalue("late")):
            used.append(1)
        self.used = True
        (tmp_path / "a/b").mkdir(parents=True)
        monkeypatch.setenv("USED", "1")
        logging.warning("used")
        print("used")
        assert caplog.messages == ["used"]
        request.addfinalizer(lambda: note("finalizer"))
        order_of(backlog_world)
        note("execution")
""",
    )
    run().assert_outcomes(passed=1)
    counts = Counter(notes())
    executions = counts.pop("execution")
    assert executions > 1
    each = dict.fromkeys(["+fresh", "-fresh", "+auto", "-auto", "+late", "-late", "finalizer"], executions)
    assert counts == each | dict.fromkeys(["+wide", "-wide", "+kept", "-kept"], 1)


def test_a_fixture_may_build_on_the_world_or_override_it(run, write, notes):
    write(
        "test_it.py",
        PRELUDE
        + """
from backlog import Command, PollBudget

@pytest.fixture
def backlog_world(backlog_world):
    backlog_world.program("server", ["hang"])
    return backlog_world

@pytest.fixture(params=[0, 1])
def table(backlog_world, request):
    with backlog_world.backlog(window=PollBudget(request.param, 20)) as table:
        operator = backlog_world.start(table.halt)
        yield table
        note(f"{request.param}:{operator.join()}")

def test_it(table):
    table.run("alice", "lab", "serve", Command(["server"]))
""",
    )
    run().assert_outcomes(passed=2)
    assert set(notes()) == {"0:0", "0:1", "1:0", "1:1"}


def test_a_teardown_that_fails_in_one_order_fails_the_test(run, write):
    write(
        "test_it.py",
        PRELUDE
        + """
@pytest.fixture
def orders():
    yield (orders := [])
    assert orders == ["ab"]

def test_it(backlog_world, orders):
    orders.append(order_of(backlog_world))
""",
    )
    run().stdout.fnmatch_lines(["E*assert [[]'ba'] == [[]'ab']", "*1 failed in*"])


def test_after_a_failure_fixtures_are_torn_down_and_cannot_hide_it(run, write, notes):
    write(
        "test_it.py",
        PRELUDE
        + """
@pytest.fixture
def plain():
    note("up")
    yield
    note("down")

@pytest.fixture
def done(backlog_world, plain):
    yield (done := backlog_world.event())
    done.wait()

def test_assertion(backlog_world, done):
    assert order_of(backlog_world) == "ab"
    done.set()

def test_other_actor(backlog_world, done):
    backlog_world.start(lambda: 1 / 0).join()

@pytest.fixture
def waiting(backlog_world, plain):
    backlog_world.start(lambda: pytest.fail("during the setup")).join()

def test_setup_cut_short(waiting):
    pass

def test_skip(backlog_world, done):
    pytest.skip("no")
""",
    )
    result = run()
    result.assert_outcomes(failed=3, skipped=1)
    result.stdout.fnmatch_lines(
        ["E*assert 'ba' == 'ab'", "E*ZeroDivisionError*", "E*Failed: during the setup"]
    )
    result.stdout.fnmatch_lines(["  pytest test_it.py::test_setup_cut_short --backlog-replay=*"])
    seen = notes()
    assert seen == ["up", "down"] * (len(seen) // 2)
