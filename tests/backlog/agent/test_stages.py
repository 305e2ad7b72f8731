"""The stages in the tool, on real commands. Every test runs against the blocking tool and the asyncio one."""

import asyncio
import inspect
import json
import shutil
import signal
import sys
import zipfile
from pathlib import Path

import pytest

from backlog import BacklogError, Command, ExecTool, PollBudget
from backlog.agent import staging
from backlog.aio import AsyncBacklog, AsyncExecTool
from backlog.stages import Redactor, Stages
from tests.backlog.agent.support import LONG, ended, gated, until
from tests.backlog.stages.support import MARKER, restore, token

AT_ONCE = PollBudget(0, 5)
SECRET = "correct horse " + "battery staple"


class Blocking:
    def __init__(self, tool):
        self.tool, self.table = tool, getattr(tool.table, "blocking", tool.table)

    def __call__(self, name, **arguments):
        return self.do("invoke", name, arguments)

    def do(self, method, *arguments):
        answer = getattr(self.tool, method)(*arguments)
        return asyncio.run(answer) if inspect.iscoroutine(answer) else answer

    def read(self, ref):
        pages = [self("exec_read", ref=ref)]
        while "next_offset" in pages[-1]:
            pages.append(self("exec_read", ref=ref, offset=pages[-1]["next_offset"]))
        assert max(len(json.dumps(page)) for page in pages) <= self.tool._stages.budget
        return "".join(page["text"] for page in pages)

    def written(self, id, size):
        until(lambda: self.table.peek("alice", id).end[0] >= size)


@pytest.fixture(params=["blocking", "asyncio"])
def make(request, open_table):
    def make(stages, window=LONG, result_limit=1 << 20, **options):
        table = open_table(window, result_limit=result_limit)
        if request.param == "blocking":
            return Blocking(ExecTool(table, "alice", "lab", stages=stages, **options))
        return Blocking(AsyncExecTool(AsyncBacklog.over(table), "alice", "lab", stages=stages, **options))

    return make


def counted(last, first=1):
    return "".join(f"{n}\n" for n in range(first, last + 1))


def test_with_every_stage_off_a_result_is_as_released(make):
    tool = make(Stages())
    assert json.dumps(tool("exec", shell=r"printf '\033[1ma\rb'; kill $$")) == (
        '{"outcome": "signalled", "detail": "The command was stopped by a signal, so it has no exit code.", '
        r'"stdout": "\u001b[1ma\rb", "stderr": ""}'
    )
    assert "no 'timeout'" in tool("exec", shell="true", timeout=1)["detail"]
    assert "Call one of" in tool("exec_read", ref="out-1")["detail"]


# Real programs


def pip(home):
    with zipfile.ZipFile(home / "a-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "a-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a\nVersion: 1\nRequires-Dist: b\n"
        )
        wheel.writestr(
            "a-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
    for n in range(150):
        (home / f"b-{n}-py2-none-any.whl").touch()
    options = "--isolated --disable-pip-version-check install -vv --dry-run --no-index --find-links ."
    return f"{sys.executable} -m pip {options} a", ["ERROR: No matching distribution found for b"]


def failing_suite(home):
    (home / "pytest.ini").touch()
    (home / "test_many.py").write_text(
        "import pytest\n@pytest.mark.parametrize('n', range(250))\n"
        "def test_n(n):\n    assert n not in (99, 170)\n"
    )
    line = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -v --color=yes"
    return line, [
        "test_n[99] FAILED",
        "test_n[170] FAILED",
        "assert 99 not in (99, 170)",
        "2 failed, 248 passed",
    ]


def compiler(home):
    if shutil.which("cc") is None:
        pytest.skip("there is no C compiler")
    functions = [f"int f{n}(void) {{ int unused; return 0; }}\n" for n in range(200)]
    functions[70], functions[130] = "int g(void) { return absent; }\n", "int h(void) { return 1 }\n"
    (home / "a.c").write_text("".join(functions))
    return "cc -Wall -fdiagnostics-color=always -c a.c", ["a.c:71:22: error:", "a.c:131:23: error:"]


def progress_bar(home):
    (home / "bar.py").write_text(
        "from rich.console import Console\nfrom rich.progress import Progress\n"
        "with Progress(console=Console(force_terminal=True, width=80), auto_refresh=False) as bar:\n"
        "    task = bar.add_task('fetching', total=150)\n"
        "    for _ in range(150):\n        bar.update(task, advance=1, refresh=True)\n"
        "raise OSError('the last block is damaged')\n"
    )
    return f"TERM=xterm {sys.executable} bar.py", ["100%", "OSError: the last block is damaged"]


@pytest.mark.parametrize("program", [pip, failing_suite, compiler, progress_bar])
def test_real_output_fits_with_its_errors_and_is_read_back_equal(program, tmp_path, open_table):
    line, errors = program(tmp_path)
    stages = Stages.standard(redactor=Redactor(env={}))
    tool = Blocking(ExecTool(open_table(), "alice", "lab", cwd=tmp_path, pass_env=["PATH"], stages=stages))
    result = tool("exec", shell=f"{line} 2>&1 | tee whole")
    whole = (tmp_path / "whole").read_bytes().decode()
    print(f"{len(whole)} characters became {len(json.dumps(result))}")
    assert len(json.dumps(result)) <= 8000 < len(whole)
    assert [error for error in errors if error not in result["stdout"]] == []
    assert not {"\x1b", "\r"} & set(result["stdout"])
    assert tool.read(result["stdout_ref"]) == whole


# The budget and offloads


def test_an_error_past_the_tables_limit_is_kept_and_the_whole_is_read_back(make):
    tool = make(Stages(budget=2000), result_limit=1000)
    result = tool("exec", shell="seq 3000; echo error: here; seq 3001 6000")
    whole = counted(3000) + "error: here\n" + counted(6000, 3001)
    assert list(result) == ["exit_code", "stdout", "stdout_ref", "stderr"]
    assert "error: here\n" in result["stdout"]
    assert restore(result["stdout"], whole) == whole == tool.read("out-1")
    assert tool("exec_read", ref="out-1", line=3000, last_line=3001.0)["text"] == "3000\nerror: here\n"
    match = {"line": 3001, "offset": len(counted(3000)), "text": "error: here\n"}
    assert tool("exec_read", ref="out-1", search="here") == {"matches": [match]}
    assert tool("exec_read", ref="out-1", search="here", last_line=3000) == {"matches": []}


@pytest.mark.parametrize("padding", range(3))
def test_of_a_huge_stream_only_the_ends_are_read(make, monkeypatch, padding):
    monkeypatch.setattr(staging, "_END_BYTES", 3000)
    tool = make(Stages(budget=2000), result_limit=200)
    whole = "." * padding + "€" * 9000 + "." * padding
    result = tool("exec", argv=["printf", "%s", whole])
    head, size, where, tail = MARKER.split(tool.read(result["stdout_ref"]))
    head, tail = head.removesuffix("\n").encode(), tail.encode()
    assert (head, tail) == (whole.encode()[: len(head)], whole.encode()[len(head) + int(size) :])
    assert max(len(head), len(tail)) < 3004
    assert (where, Path(result["stdout_path"]).read_text()) == ("see stdout_path", whole)
    assert len(json.dumps(result)) <= 2000


def test_only_the_owner_reads_an_offload_and_only_until_it_closes(make):
    stages = Stages(budget=2000)
    tool = make(stages)
    ref = tool("exec", shell="seq 3000")["stdout_ref"]
    other = ExecTool(tool.table, "bob", "lab", stages=stages)
    assert other.invoke("exec_read", {"ref": ref})["error"] == "E_INVALID_ARGS"
    assert tool("exec_read", ref=ref, last_line=1)["text"] == "1\n"
    tool.do("close")
    assert tool.tool._staging._offloads._file.closed


def test_the_budget_covers_the_background_and_no_result_is_lost(make, tmp_path):
    tool = make(Stages(budget=2000), AT_ONCE)
    for _ in range(8):
        tool.do("call", gated(tmp_path / "go", "seq 2000"), "build")
    (tmp_path / "go").touch()
    for id in range(1, 9):
        ended(tool.table, id)
    result = tool("exec_status")
    assert len(json.dumps(result)) <= 2000
    assert list(result) == ["status", "more_background", "background"]
    ref = result["more_background"].split("exec_read ")[1].split(",")[0]
    rows = result["background"] + [json.loads(line) for line in tool.read(ref).splitlines()]
    assert [row["handle"] for row in rows] == [f"bg-{n}" for n in range(1, 9)]
    assert tool.read(rows[0]["stdout_ref"]) == tool.read(rows[-1]["stdout_ref"]) == counted(2000)


def test_the_budget_covers_an_error_and_a_long_name(make):
    tool = make(Stages(budget=2000), AT_ONCE)
    results = [tool("exec_peek", handle="x" * 50_000), tool("exec", shell="sleep 300", what="😀" * 200)]
    assert max(len(json.dumps(result)) for result in [*results, tool("exec_status")]) <= 2000
    assert results[0]["detail"].endswith("such as 'bg-1'.")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("exec", {"shell": "true", "timeout": "5s"}, "not a number"),
        ("exec", {"shell": "true", "timeout": 0}, "out of range"),
        ("exec", {"shell": "true", "timeout": float("nan")}, "out of range"),
        ("exec_peek", {"handle": "bg-1", "new": "yes"}, "true or false"),
        ("exec_read", {"ref": "out-2"}, "such as out-1"),
        ("exec_read", {"ref": "out-1", "line": 1.5}, "whole number"),
        ("exec_read", {"ref": "out-1", "offset": -1}, "offsets from 0"),
        ("exec_read", {"ref": "out-1", "line": 50, "last_line": 10}, "not a count"),
    ],
)
def test_bad_arguments_name_their_cause(open_table, name, arguments, cause):
    tool = ExecTool(open_table(), "alice", "lab", stages=Stages.standard())
    tool.invoke("exec", {"shell": "seq 5000"})
    assert cause in tool.invoke(name, arguments)["detail"]


@pytest.mark.parametrize(
    "options",
    [
        {"budget": 100},
        {"sieve": 1},
        {"redactor": ["x"]},
        {"silence_s": 5},
        {"repeats": 1},
        {"transcripts": ""},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(BacklogError, match=next(iter(options))):
        Stages(**options)


# Secrets


@pytest.mark.parametrize("budget", [None, 2000])
def test_the_tables_cut_leaves_no_part_of_a_secret(make, budget):
    tool = make(Stages(redactor=Redactor([SECRET], env={}), budget=budget), result_limit=200)
    for padding in range(0, len(SECRET), 5):
        result = tool("exec", argv=["printf", "%s", "." * padding + SECRET * 30 + "." * padding])
        assert [word for word in SECRET.split() if word in result["stdout"]] == []


def test_nor_of_a_private_key(make):
    body = (token("", 64, "QZXJ") + "\n") * 8
    key = "-----{} PRIVATE KEY-----\n".join(["", body, ""]).format("BEGIN", "END")
    tool = make(Stages(redactor=Redactor(env={})), result_limit=400)
    shown = tool("exec", argv=["printf", "%s", key])["stdout"]
    assert "Q" not in shown
    assert shown.endswith("[redacted]-----END PRIVATE KEY-----\n")


def test_peeks_that_split_a_secret_show_neither_half(make, tmp_path):
    tool = make(Stages(redactor=Redactor([SECRET], env={}), extended=True), AT_ONCE)
    line = gated(tmp_path / "1", f"printf 'a {SECRET[:9]}'").argv[2]
    tool("exec", shell=f"{line}; " + gated(tmp_path / "2", f"echo '{SECRET[9:]} z'; sleep 300").argv[2])
    (tmp_path / "1").touch()
    tool.written(1, 11)
    assert tool("exec_peek", handle="bg-1", new=True)["stdout"] == "a "
    (tmp_path / "2").touch()
    tool.written(1, len(SECRET) + 5)
    assert tool("exec_peek", handle="bg-1", new=True)["stdout"] == "[redacted] z\n"
    assert tool("exec_peek", handle="bg-1")["stdout"] == "a [redacted] z\n"


def test_nor_does_a_peek_that_splits_one_of_its_characters(make, tmp_path):
    tool = make(Stages(redactor=Redactor(["open sésame"], env={}), extended=True), AT_ONCE)
    rest = gated(tmp_path / "go", r"printf '\251same.'; sleep 300").argv[2]
    shown = tool("exec", shell=r"printf 'open s\303'; " + rest)["stdout"]
    until(lambda: tool.table.peek("alice", 1).stdout)
    for _ in range(2):
        shown += tool("exec_peek", handle="bg-1", new=True)["stdout"]
    (tmp_path / "go").touch()
    tool.written(1, 13)
    assert shown + tool("exec_peek", handle="bg-1", new=True)["stdout"] == "[redacted]."


def test_a_commands_own_environment_and_its_name_are_masked(make):
    tool = make(Stages(redactor=Redactor(env={})))
    command = Command.shell("echo $MY_TOKEN", env={"MY_TOKEN": SECRET})
    assert tool.do("call", command)["stdout"] == "[redacted]\n"
    tool = make(Stages(redactor=Redactor(env={})), AT_ONCE)
    what = tool("exec", shell="sleep 300 #" + " " * 170 + token("ghp_"))["what"]
    assert what.endswith(" ghp_[redacted]")
    assert tool.table.standing()[0].what == what


# Time


def test_stamps_elapsed_time_and_silence_follow_the_clock(make, tmp_path):
    now = [30.0]
    tool = make(Stages(clock=lambda: now[0], silence_s=100), AT_ONCE)
    first = tool.do("call", gated(tmp_path / "go", "echo on; sleep 300"), "build")
    assert (first["time"], first["elapsed_s"]) == ("1970-01-01T00:00:30Z", 0)
    now[0] = 59
    assert tool("exec_status") == {"status": "backlog: bg-1 build (command)"}
    now[0] = 130
    silent = "backlog: bg-1 build (command, silent for 100 s)"
    assert tool("exec_status") == {"status": silent, "time": "1970-01-01T00:02:10Z"}
    assert tool.do("status") == silent
    assert tool("exec_wait", handle="bg-1")["silent_s"] == 100
    (tmp_path / "go").touch()
    tool.written(1, 3)
    assert tool("exec_peek", handle="bg-1") == {
        "handle": "bg-1",
        "stdout": "on\n",
        "stderr": "",
        "elapsed_s": 100,
    }
    now[0] = 229
    assert "silent" not in tool.do("status")
    tool.table.halt()
    ended(tool.table, 1)
    assert tool("exec_status")["background"][0]["elapsed_s"] == 199


# What people ask of shell tools


def test_a_signals_number_a_timeout_and_input(make, tmp_path):
    tool = make(Stages(extended=True), cwd=tmp_path, pass_env=["PATH"])
    assert tool("exec", shell="kill -USR1 $$")["signal"] == signal.SIGUSR1
    assert tool("exec", argv=["tr", "a", "b"], input="aé\n")["stdout"] == "bé\n"
    result = tool("exec", shell="sleep 300", timeout=0.05)
    assert (result["outcome"], result["timed_out"], "timeout" in result["detail"]) == (
        "signalled",
        True,
        True,
    )


def test_the_shell_can_be_chosen(make, tmp_path):
    (shell := tmp_path / "shell").write_text('#!/bin/sh\necho "$@"; sleep 300\n')
    shell.chmod(0o755)
    tool = make(None, AT_ONCE, shell=shell)
    assert str(shell) in json.dumps(tool.tool.definitions())
    assert tool("exec", shell="a line")["what"] == "a line"
    until(lambda: tool("exec_peek", handle="bg-1")["stdout"] == "-c a line\n")


def test_a_backgrounded_result_has_the_output_so_far_and_later_ones_what_is_new(make, tmp_path):
    tool = make(Stages(extended=True), AT_ONCE)
    line = gated(tmp_path / "go", "echo two; sleep 300").argv[2]
    first = tool("exec", shell=f"echo one; {line}")["stdout"]
    tool.written(1, 4)
    assert first + tool("exec_wait", handle="bg-1")["stdout"] == "one\n"
    assert tool("exec_peek", handle="bg-1", new=True)["stdout"] == ""
    (tmp_path / "go").touch()
    tool.written(1, 8)
    assert tool("exec_peek", handle="bg-1", new=True)["stdout"] == "two\n"
    assert tool("exec_peek", handle="bg-1")["stdout"] == "one\ntwo\n"


def test_a_result_survives_a_failure_in_the_stages(make, tmp_path):
    times = [0, 0, None, 0]
    tool = make(Stages(clock=lambda: float(times.pop(0))), AT_ONCE)
    tool.do("call", gated(tmp_path / "go"))
    (tmp_path / "go").touch()
    ended(tool.table, 1)
    with pytest.raises(TypeError):
        tool("exec_status")
    assert tool("exec_status")["background"][0]["stdout"] == "done\n"
