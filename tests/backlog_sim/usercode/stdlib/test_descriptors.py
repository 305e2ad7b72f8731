"""Simulated descriptors and real ones are never taken for each other."""

import io
import os
import stat
import subprocess
import sys

import pytest

from tests.backlog_sim.usercode.stdlib.helpers import failure, outcomes


def close_a_range():
    reader, writer = os.pipe()
    os.closerange(writer, writer + 1)
    with open(reader, "rb") as file:
        return file.read()


def stat_a_pipe():
    with subprocess.Popen(["true"], stdout=subprocess.PIPE) as child:
        return stat.S_ISFIFO(os.stat(child.stdout.fileno()).st_mode)


@pytest.mark.parametrize("function", [close_a_range, stat_a_pipe])
def test_a_call_on_a_pipe_acts_as_on_a_real_one(function):
    assert outcomes(function) == {function()}


@pytest.mark.parametrize("command", ["cat script > copy; cat copy", "sh script"])
def test_a_python_child_starts_programs_that_use_real_files(tmp_path, command):
    (tmp_path / "script").write_text("echo hello\n")

    def function():
        code = f"import os; os.system({command!r})"
        done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
        return done.stdout, done.stderr

    assert outcomes(function, max_executions=10) == {function()}


def test_a_raw_file_object_on_a_pipe_is_refused_and_one_on_a_file_is_real(tmp_path):
    refusal = failure(lambda: io.FileIO(os.pipe()[0]))
    assert "Use `open` with `buffering=0`" in str(refusal)

    def write():
        with io.FileIO(file=tmp_path / "file", mode="w") as file:
            return file.write(b"ab")

    assert outcomes(write) == {2}
