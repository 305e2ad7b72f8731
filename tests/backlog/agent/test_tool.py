"""Every test here runs against the blocking tool and the asyncio one."""

import asyncio
import gc
import inspect
import json
import subprocess
import sys

import jsonschema
import pytest

from backlog import Backlog, BacklogError, Command, ExecTool, PollBudget, Settled
from backlog.aio import AsyncBacklog, AsyncExecTool
from tests.backlog.agent.support import HANG, LONG, dead, ended, gated, until


@pytest.fixture(params=["blocking", "asyncio"])
def make(request):
    tables = []

    def make(window=LONG, **options):
        tables.append(table := Backlog(window))
        if request.param == "blocking":
            return table, ExecTool(table, "alice", "lab", **options)
        return table, AsyncExecTool(AsyncBacklog.over(table), "alice", "lab", **options)

    yield make
    for table in tables:
        table.close()


def got(answer):
    return asyncio.run(answer) if inspect.iscoroutine(answer) else answer


def test_an_argv_and_a_shell_line_are_passed_on_unchanged(make):
    _, tool = make()
    argv = {"argv": ["printf", "%s|", "a  b", "$HOME", "", "*"], "shell": None, "cwd": None}
    assert got(tool.invoke("exec", argv)) == {"exit_code": 0, "stdout": "a  b|$HOME||*|", "stderr": ""}
    line = json.dumps({"shell": "cat <<'X' | tr a b\n a $Y\nX\nexit 3"})
    assert got(tool.tools()["exec"](line)) == {"exit_code": 3, "stdout": " b $Y\n", "stderr": ""}


def test_a_relative_directory_starts_from_the_tools_own(make, tmp_path):
    (tmp_path / "sub").mkdir()
    _, tool = make(cwd=tmp_path)
    for cwd, expected in [(None, tmp_path), ("", tmp_path), ("sub", tmp_path / "sub"), ("/", "/")]:
        assert got(tool.invoke("exec", {"argv": ["pwd"], "cwd": cwd}))["stdout"] == f"{expected}\n"
    assert got(tool.invoke("exec", {"argv": ["pwd"], "cwd": "absent"}))["error"] == "E_TOOL_UNAVAILABLE"


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("exec", {}, "no command"),
        ("exec", {"shell": " "}, "no command"),
        ("exec", {"argv": ["ls"], "shell": "ls"}, "both"),
        ("exec", {"argv": "ls -l"}, "`argv` is not a list"),
        ("exec", {"argv": ["sleep", 1]}, "`argv` is not a list of strings"),
        ("exec", {"shell": ["ls"]}, "`shell` is not a string"),
        ("exec", {"shell": "ls", "background": True}, "no 'background'"),
        ("exec", {"shell": "a\0b"}, "NUL"),
        ("exec", {"shell": "echo \ud800"}, "ud800"),
        ("exec", '{"shell": ', "not JSON"),
        pytest.param("exec", "[" * 100_000, "not JSON", id="deep"),
        ("exec", ["ls"], "not an object"),
        ("exec_stop", "", "`handle` is missing"),
        ("exec_peek", {"handle": "one"}, "'bg-1'"),
        ("exec_wait", {"handle": "bg-9"}, "no such command"),
        ("bash", {}, "Call one of: exec, "),
    ],
)
def test_bad_arguments_give_a_result_that_names_the_cause(make, name, arguments, cause):
    table, tool = make()
    result = got(tool.invoke(name, arguments))
    assert result["error"] == "E_INVALID_ARGS"
    assert cause in result["detail"]
    assert table.standing() == []


def test_the_definitions_are_json_schemas_of_the_tools(make):
    schemas = {tool["name"]: tool["input_schema"] for tool in json.loads(json.dumps(ExecTool.definitions()))}
    assert list(schemas) == list(make()[1].tools())
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate({"argv": ["ls"], "cwd": "/"}, schemas["exec"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"argv": "ls"}, schemas["exec"])


def test_only_the_named_variables_reach_the_child(make, monkeypatch):
    monkeypatch.setenv("SHOWN", "yes")
    monkeypatch.setenv("SECRET", "no")
    _, tool = make(pass_env=["SHOWN", "NOT_SET"])
    assert got(tool.invoke("exec", {"argv": ["/usr/bin/env"]}))["stdout"] == "SHOWN=yes\n"
    assert got(tool.call(Command(["/usr/bin/env"])))["stdout"] == "SHOWN=yes\n"
    assert got(tool.call(Command(["/usr/bin/env"], env={"OWN": "1"})))["stdout"] == "OWN=1\n"
    with pytest.raises(BacklogError, match="list of names"):
        make(pass_env="PATH")


def test_a_model_can_list_peek_wait_for_and_stop_a_command(make):
    table, tool = make(PollBudget(0, 5))
    handle = {"handle": got(tool.invoke("exec", {"shell": "echo up; sleep 300", "what": "serve"}))["handle"]}
    assert got(tool.invoke("exec_status")) == {"status": "backlog: bg-1 serve (command)"}
    assert got(tool.status()) == "backlog: bg-1 serve (command)"
    until(lambda: got(tool.invoke("exec_peek", handle)) == handle | {"stdout": "up\n", "stderr": ""})
    assert got(tool.invoke("exec_wait", handle))["outcome"] == "backgrounded"
    stopped = got(tool.invoke("exec_stop", handle))
    [row] = stopped.get("background") or until(lambda: got(tool.invoke("exec_status")).get("background"))
    assert (stopped["stopped"], row["outcome"], row["stdout"]) == (True, "signalled", "up\n")
    assert table.standing() == []


def test_a_finished_command_comes_last_once_and_survives_a_failed_call(make, tmp_path):
    table, tool = make(PollBudget(0, 5))
    got(tool.call(gated(tmp_path / "go"), "build"))
    (tmp_path / "go").touch()
    ended(table, 1)
    assert list(got(tool.invoke("exec", {"argv": ["/absent"]}))) == ["error", "detail"]
    row = {"handle": "bg-1", "what": "build", "exit_code": 0, "stdout": "done\n", "stderr": ""}
    assert list(got(tool.invoke("exec_status")).items()) == [
        ("status", "backlog: none"),
        ("background", [row]),
    ]
    assert "background" not in got(tool.call(Command(["true"])))


def test_on_result_hears_each_result_and_cannot_cost_one(make):
    heard = []
    _, tool = make(on_result=lambda *told: heard.append(told) or 1 / 0)
    assert got(tool.call(Command(["echo", "hi"])))["stdout"] == "hi\n"
    [(owner, what, verdict, background)] = heard
    assert (owner, what, type(verdict), background) == ("alice", "echo hi", Settled, [])


@pytest.mark.parametrize("how", ["close", "drop"])
def test_closing_or_dropping_the_tool_releases_its_run(make, how):
    table, tool = make(PollBudget(0, 5))
    got(tool.call(HANG))
    [pid] = table.processes()["alice"]
    if how == "close":
        got(tool.close())
        assert "closed" in got(tool.invoke("exec", {"shell": "true"}))["detail"]
    else:
        del tool
        gc.collect()
    until(lambda: dead(pid))


def test_importing_the_library_loads_nothing_heavy():
    code = "import sys, backlog, backlog.live; print({'asyncio', 'starlette', 'psutil'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_hosts_own_call_starts_in_the_tools_directory_too(make, tmp_path):
    (tmp_path / "sub").mkdir()
    _, tool = make(cwd=tmp_path)
    for cwd, expected in [(None, tmp_path), ("sub", tmp_path / "sub"), ("/", "/")]:
        assert got(tool.call(Command(["pwd"], cwd)))["stdout"] == f"{expected}\n"


def test_a_long_script_is_not_repeated_in_every_status(make):
    _, tool = make(PollBudget(0, 5))
    what = got(tool.invoke("exec", {"shell": "sleep 300 # " + "x" * 50_000}))["what"]
    assert what == ("sleep 300 # " + "x" * 200)[:199] + "…"
    assert got(tool.status()) == f"backlog: bg-1 {what} (command)"


@pytest.mark.parametrize("rest", [r'", "what": "half \ud83d"', r' # half \udcff"'])
def test_half_a_character_from_a_model_does_not_make_results_unsendable(make, rest):
    _, tool = make(PollBudget(0, 5))
    result = got(tool.invoke("exec", '{"shell": "sleep 300' + rest + "}"))
    assert b"half ?" in json.dumps(result, ensure_ascii=False).encode()


def test_a_script_that_is_too_long_to_start_is_not_blamed_on_a_missing_program(make):
    detail = got(make()[1].invoke("exec", {"shell": "echo " + "x" * 3_000_000}))["detail"]
    assert "Shorten" in detail
    assert "installed" not in detail


def test_a_tool_refuses_the_other_form_of_table():
    with Backlog() as table:
        with pytest.raises(BacklogError, match="AsyncExecTool"):
            ExecTool(AsyncBacklog.over(table), "alice", "lab")
        with pytest.raises(BacklogError, match=r"AsyncBacklog\.over"):
            AsyncExecTool(table, "alice", "lab")


def test_a_tool_refuses_what_is_no_table():
    with pytest.raises(BacklogError, match="Give a Backlog"):
        ExecTool(None, "alice", "lab")


def test_a_callback_that_would_never_be_awaited_is_refused(make):
    async def callback(*_):
        pass

    with pytest.raises(BacklogError, match=r"on_result.*never awaited"):
        make(on_result=callback)
    with pytest.raises(BacklogError, match=r"sink.*never awaited"):
        AsyncBacklog(sink=callback)
