import shlex

import pytest

from tests.backlog_sim.pytest_plugin.samples import LOST_UPDATE, PRELUDE


def test_a_test_runs_in_every_order_with_each_of_its_parameters(run, write, notes):
    write(
        "test_it.py",
        PRELUDE
        + """
@pytest.mark.parametrize("names", ["ab", "xy"])
def test_orders(backlog_world, names):
    note(order_of(backlog_world, names))
""",
    )
    run().stdout.fnmatch_lines(["*2 of 2 searches exhaustive*", "*2 passed*"])
    assert set(notes()) == {"ab", "ba", "xy", "yx"}
    run("-k", "xy").assert_outcomes(passed=1, deselected=1)


def test_a_failure_shows_the_rewritten_assertion_the_timeline_and_a_command(pytester, run, write):
    write("test_it.py", LOST_UPDATE + "\ndef test_other(): pass\n")
    result = run("--backlog-trace-dir=traces")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        ['>*assert box[[]"count"] == 2', "E*assert 1 == 2", "What happened*", "*test_it.py:6*", "  pytest *"]
    )
    assert "backlog_sim/" not in result.stdout.str()
    (saved,) = (pytester.path / "traces").iterdir()
    assert "What happened" in saved.read_text()
    command = next(line for line in result.outlines if line.startswith("  pytest "))
    for arguments in ([*shlex.split(command)[1:], "-p", "no:cacheprovider"], ["--lf"]):
        again = run(*arguments)
        again.assert_outcomes(failed=1)
        again.stdout.fnmatch_lines(["E*assert 1 == 2", "1 execution; *"])


def test_the_report_has_the_output_of_the_failing_execution_alone(run, write):
    body = "def test_it(backlog_world):\n    print('saw', order := order_of(backlog_world))\n"
    write("test_it.py", f"{PRELUDE}\n{body}    assert order == 'ab'\n")
    assert [line for line in run().outlines if line.startswith("saw ")] == ["saw ba"]


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("pytest.fail('no')", "failed"),
        ("with pytest.raises(KeyError): pass", "failed"),
        ("backlog_world.event().wait()", "failed"),
        ("backlog_world.start(lambda: 1 / 0)", "failed"),
        ("raise SystemExit", "failed"),
        ("pytest.skip('no')", "skipped"),
        ("pytest.xfail('no')", "xfailed"),
    ],
)
def test_what_happens_in_one_order_decides_the_test(run, write, body, outcome):
    test = f"def test_it(backlog_world):\n    if order_of(backlog_world) == 'ba':\n        {body}\n"
    write("test_it.py", PRELUDE + test)
    result = run()
    result.assert_outcomes(**{outcome: 1})
    assert ("--backlog-replay=" in result.stdout.str()) == (outcome == "failed")


def test_an_injected_interrupt_that_escapes_fails_only_its_test(run, write):
    write(
        "test_it.py",
        """
import pytest
from backlog import Command

@pytest.mark.backlog(faults=[{"at": "wait", "interrupt": True}])
def test_it(backlog_world):
    backlog_world.program("job", ["hang"])
    backlog_world.backlog().run("alice", "lab", "job", Command(["job"]))

def test_next(): pass
""",
    )
    result = run()
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(["E*test raised Interrupted*"])


def test_xfail_sees_the_exception_that_the_test_raised(run, write):
    mark = "@pytest.mark.xfail(raises=KeyError, strict=True)"
    write(
        "test_it.py",
        f"{PRELUDE}\n{mark}\ndef test_it(backlog_world):\n    {{'ab': 1}}[order_of(backlog_world)]",
    )
    run().assert_outcomes(xfailed=1)


def test_the_marker_sets_the_search_and_the_nearest_one_wins(run, write):
    write(
        "test_it.py",
        PRELUDE
        + """
import time
from backlog import BacklogError, Command

pytestmark = pytest.mark.backlog(max_executions=4)

def test_too_large(backlog_world):
    order_of(backlog_world, "abcd")

@pytest.mark.backlog(sample=True)
def test_sampled(backlog_world):
    order_of(backlog_world, "abcd")

@pytest.mark.backlog(strategy="random", max_executions=7)
def test_random(backlog_world):
    order_of(backlog_world, "abcd")

@pytest.mark.backlog(faults=[{"at": "spawn"}])
def test_fault(backlog_world):
    backlog_world.program("job", ["hang"])
    with pytest.raises(BacklogError):
        backlog_world.backlog().run("alice", "lab", "job", Command(["job"]))

@pytest.mark.backlog(virtual_time=True)
def test_time(backlog_world):
    started = time.monotonic()
    time.sleep(3600)
    assert time.monotonic() - started == pytest.approx(3600)

def test_plain():
    pass
""",
    )
    result = run()
    result.assert_outcomes(passed=5, failed=1)
    result.stdout.fnmatch_lines(
        [
            "*test_random (sampled, 7 executions)",
            "*test_sampled (sampled, 4 executions)",
            "FAILED*test_too_large*",
        ]
    )


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("'pct'", "takes only keyword arguments"),
        ("stratgy='pct'", "stratgy"),
        ("strategy='best'", "best"),
        ("max_executions=0", "max_executions"),
        ("shards=0", "`shards` must be"),
        ("shards=True", "`shards` must be"),
        ("shard=(1, 2)", "`shards`"),
        ("faults=[{'at': 'spwan'}]", "spwan"),
        ("once='tmp_path'", "`once` must be a list"),
        ("once=['nothing']", "does not use: nothing"),
    ],
)
def test_a_bad_marker_is_an_error(run, write, arguments, told):
    write("test_it.py", f"import pytest\n@pytest.mark.backlog({arguments})\ndef test_it(backlog_world): pass")
    result = run()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f"@pytest.mark.backlog: *{told}*"])


UNEXPLORABLE = {
    "subtests": "@pytest.fixture\ndef subtests(): pass\ndef test_it(backlog_world, subtests): pass",
    "marker alone": "@pytest.mark.backlog(sample=True)\ndef test_it(): pass",
    "asked for late": "def test_it(request): request.getfixturevalue('backlog_world')",
    "async": "async def test_it(backlog_world): pass",
    "returns a generator": "def test_it(backlog_world): return (x for x in 'a')",
    "real table": "def test_it(backlog_world, backlog): pass",
    "wider scope": "@pytest.fixture(scope='module')\ndef f(backlog_world): pass\ndef test_it(f): pass",
    "made once": """
@pytest.fixture
def f(backlog_world): pass
@pytest.mark.backlog(once=["f"])
def test_it(f): pass
""",
    "unittest": """
import unittest
@pytest.mark.usefixtures("backlog_world")
class TestIt(unittest.TestCase):
    def test_it(self): pass
""",
    "hypothesis": """
def test_it(backlog_world): pass
test_it.is_hypothesis_test = True
""",
}


@pytest.mark.parametrize("way", UNEXPLORABLE)
def test_a_use_that_cannot_be_explored_is_refused(run, write, way):
    write("test_it.py", f"import pytest\n{UNEXPLORABLE[way]}")
    result = run("--tb=line")
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.re_match_lines([r".*(backlog_world|generator)"])


def test_a_test_that_another_plugin_calls_does_not_pass_unexplored(pytester, run, write):
    pytester.makeconftest(
        """
        import pytest

        class Caller:
            @pytest.hookimpl(tryfirst=True)
            def pytest_pyfunc_call(self):
                return True

        def pytest_collection_finish(session):
            session.config.pluginmanager.register(Caller())
        """
    )
    write("test_it.py", "def test_it(backlog_world): pass")
    run().stdout.fnmatch_lines(["*another plugin called this test*", "*1 failed*"])


def test_calls_of_explore_get_the_seed_and_count_in_the_summary(pytester, run, write, notes):
    write(
        "test_it.py",
        PRELUDE
        + """
from backlog_sim import explore

def test_it():
    explore(order_of)
    explore(lambda world: note(order_of(world, "abcde")), strategy="random", max_executions=5)
    explore(lambda world: note(order_of(world, "vwxyz")), strategy="random", max_executions=5, seed=1)
""",
    )
    seen = []
    for seed in (1, 1, 2):
        result = run(f"--backlog-seed={seed}")
        seen.append(notes())
    result.stdout.fnmatch_lines(["*1 of 3 searches exhaustive*", "*test_it#2 (sampled, 5 executions)"])
    assert seen[0] == seen[1]
    assert seen[0][:5] != seen[2][:5]
    assert seen[0][5:] == seen[2][5:]


@pytest.mark.parametrize(
    ("marker", "line", "told"),
    [
        ("", "backlog_world.sometimes('reversed', order == 'cba')", None),
        ("", "backlog_world.sometimes('doubled', order == 'aab')", "*doubled*"),
        ("", "order == 'cba' and backlog_world.sometimes('rare', False)", "*rare*"),
        (", faults=[{'at': 'kill'}]", "pass", "*never fired*"),
    ],
)
def test_the_shards_of_a_test_are_judged_together(run, write, marker, line, told):
    test = f"def test_it(backlog_world):\n    order = order_of(backlog_world, 'abc')\n    {line}\n"
    write("test_it.py", f"{PRELUDE}\n@pytest.mark.backlog(shards=3{marker})\n{test}")
    result = run()
    result.assert_outcomes(passed=3 - bool(told), failed=bool(told))
    result.stdout.fnmatch_lines(
        [told, "*all 3 shards together*"] if told else ["*1 of 1 searches exhaustive*"]
    )


def test_shards_keep_parameters_marks_and_classes(run, write, notes):
    write(
        "test_it.py",
        PRELUDE
        + """
@pytest.mark.backlog(shards=2)
class TestIt:
    @pytest.mark.parametrize("names", ["ab", pytest.param("xy", marks=pytest.mark.backlog(shards=1))])
    def test_it(self, backlog_world, names):
        note(order_of(backlog_world, names))
""",
    )
    ids = [line.split()[0].rpartition("::")[2] for line in run("-v").outlines if "PASSED" in line]
    assert ids == ["test_it[ab-shard1of2]", "test_it[ab-shard2of2]", "test_it[xy]"]
    assert set(notes()) == {"ab", "ba", "xy", "yx"}


def test_one_shard_is_not_reported_as_an_exhaustive_search(pytester, run, write):
    write(
        "test_it.py",
        """
import pytest
from backlog_sim import explore

@pytest.mark.backlog(shards=2)
def test_marked(backlog_world):
    backlog_world.choose(range(4))

def test_called():
    explore(lambda world: world.choose(range(4)), shard="1/2")
""",
    )
    result = run("-k", "not shard2", "--junitxml=junit.xml")
    result.stdout.fnmatch_lines(["*0 of 2 searches exhaustive*", "*test_called#1 (only 1 of 2 shards ran*"])
    assert (pytester.path / "junit.xml").read_text().count('"backlog_exhaustive" value="shard"') == 2


def test_the_schedule_does_not_repeat_pytests_account_of_the_assertion(run, write):
    write("test_it.py", "def test_it(backlog_world):\n    assert len('ab') == 3")
    result = run("-rN")
    result.stdout.fnmatch_lines(["*the schedule*", "test raised AssertionError*"])
    assert result.stdout.str().count("where 2 = len") == 1
