import re
import subprocess
import sys


def test_the_example_agent_builds_delegates_gets_its_tail_and_is_halted(pytestconfig):
    command = [sys.executable, pytestconfig.rootpath / "examples/agent/agent.py", "--pause", "0.02"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    story = [
        r"monitor: http://127\.0\.0\.1:\d+/#",
        "what=build outcome=backgrounded",
        "exec lint",
        "delegated=bg-",
        "TAIL handle=bg-1 what=build exit_code=0",
        "tester +cancel_received +stopping",
        "the runs froze as: cancelled cancelled",
    ]
    assert re.search(".*".join(story), done.stdout, re.DOTALL), done.stdout
