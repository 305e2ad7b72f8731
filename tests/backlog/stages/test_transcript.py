import io
import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backlog.stages import transcript
from backlog.transcript import main
from tests.backlog.stages.support import seeded

SAMPLE = Path(__file__).with_name("transcript-version-1.jsonl")
DATA = SAMPLE.read_bytes()
PRINTED = r"""2026-01-02T03:04:05Z run alice in lab
    Mend the build
the model replies
    Let me build it.
calls exec {"shell": "make"}
exec gives exit_code=2
    stderr:
        a.c:3: error: no
        make: stopped
    finished: handle="bg-1" what="serve" outcome="signalled" signal=9
        stdout:
            \x1b[2Jup
t:4: error: exec exited with 2: a.c:3: error: no
t:4: error: bg-1 was stopped by signal 9
watchdog step="steered" turns=3
handoff written
    Let me build it.
run frozen how="failed" error="TimeoutError" detail="the model\ndid not answer"
t:7: error: the run failed with TimeoutError: the model did not answer
"""


@pytest.fixture
def printed(tmp_path, monkeypatch, capsys):
    def printed(data, *flags):
        monkeypatch.chdir(tmp_path)
        Path("t").write_bytes(data)
        return main(["t", *flags]), "".join(capsys.readouterr())

    return printed


@pytest.mark.parametrize("data", [DATA, b"\xef\xbb\xbf" + DATA.replace(b"\n", b"\r\n")], ids=["clean", "BOM"])
def test_it_is_printed_for_a_person_with_a_line_for_each_error(printed, data):
    assert printed(data) == (0, PRINTED)
    assert printed(data, "--errors")[1].splitlines() == [x for x in PRINTED.splitlines() if x[:2] == "t:"]


def test_the_command_runs():
    command = [sys.executable, "-m", "backlog.transcript", SAMPLE]
    assert subprocess.check_output(command, text=True, timeout=60) == PRINTED.replace("\nt:", f"\n{SAMPLE}:")


@seeded
@given(st.integers(DATA.index(b"\n"), len(DATA)))
def test_after_a_crash_every_whole_line_is_read(size):
    entries = [entry for _, entry in transcript.read(io.BytesIO(DATA[:size])) if isinstance(entry, dict)]
    whole = [json.loads(line) for line in DATA.splitlines()]
    assert entries == whole[: DATA[: size + 1].count(b"\n")]


def test_a_crash_is_pointed_out(printed):
    status, text = printed(DATA[:-20], "--errors")
    assert (status, text.splitlines()[-2]) == (0, "t:7: error: the last line was cut short")
    assert "has not frozen" in text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a transcript"),
        (b"\xff\n", "not a transcript"),
        (DATA.replace(b": 1,", b": 2,"), "version is 2"),
    ],
    ids=range(3),
)
def test_another_file_or_version_is_refused(printed, data, cause):
    status, text = printed(data)
    assert (status, cause in text) == (2, True)


def test_a_line_is_on_disk_at_once_whatever_a_tool_returned(tmp_path):
    with closing(transcript.Transcript(str(tmp_path), "../a", {})) as writer:
        for result in {1, 2}, {(1, 2): 3}, float("nan"), "\ud800":
            writer.write({"result": result})
        with open(tmp_path / "___a-1.jsonl", "rb") as file:
            read = [entry.get("result") for _, entry in transcript.read(file)]
    assert read == [None, "{1, 2}", "{(1, 2): 3}", "nan", "\ud800"]


@pytest.mark.parametrize("result", [{"error": None}, {"error": False}, {"error": ""}, {"lost": None}])
def test_a_tools_own_result_that_says_it_has_no_error_is_not_reported_as_one(printed, result):
    entries = (
        {"format": transcript.FORMAT, "version": 1},
        {"kind": "tool_result", "tool": "get", "result": result},
    )
    assert printed("\n".join(map(json.dumps, entries)).encode(), "--errors") == (0, "")
