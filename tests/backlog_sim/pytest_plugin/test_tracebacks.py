import pytest

from backlog_sim.usercode.stdlib import program  # noqa: F401 (pytester would forget it after each run)

TESTS = """
import asyncio, queue, subprocess, threading, unittest
import pytest
from backlog_sim import explore

def wait():
    subprocess.Popen(["sleep", "600"]).wait(timeout=1)

@pytest.mark.backlog(stdlib=True)
class TestMarked:
    def test_timeout(self):
        wait()

    def test_missing_program(self):
        subprocess.run(["no-such-program"])

    async def test_chained(self):
        await asyncio.wait_for(asyncio.sleep(9), 1)

    def test_no_frame_is_the_users(self):
        threading.Thread(target=queue.Queue().get_nowait).start()

@pytest.mark.backlog(stdlib=True)
class Case(unittest.TestCase):
    def test_case(self):
        wait()

def test_explore():
    explore(wait, stdlib=True)
"""


def files_in(result):
    places = [line.partition(":")[0] for line in result.outlines if not line.startswith((" ", "E "))]
    return {place.rpartition("/")[2] for place in places if place.endswith(".py") and " " not in place}


@pytest.mark.parametrize("style", ["auto", "short"])
def test_a_failed_search_shows_only_the_users_frames(run, write, style):
    write("test_it.py", TESTS)
    result = run(f"--tb={style}", "--junitxml=junit.xml")
    result.assert_outcomes(failed=6)
    assert files_in(result) == {"test_it.py"}
    result.stdout.fnmatch_lines(
        ["*.wait(timeout=1)", "E *TimeoutExpired*", "*- the schedule -*", "E *Empty", "*- the schedule -*"]
    )


def test_full_trace_shows_the_standard_librarys_frames(run, write):
    write("test_it.py", TESTS)
    assert "subprocess.py" in files_in(run("--full-trace", "--tb=short", "-k", "test_timeout"))


def test_a_test_with_no_concurrency_fails_under_the_flag_as_it_does_without(run, write):
    write("test_it.py", "import queue\ndef test_it():\n    queue.Queue().get_nowait()\n")
    assert "queue.py" in files_in(run("--backlog-stdlib"))
