"""The server as a process, under the official client."""

import asyncio
import json
import os
import pkgutil
import signal
import sys
import tomllib
from pathlib import Path

import psutil
import pytest

from backlog.mcp import cli
from tests.backlog.agent.support import dead, until

TREE = "sleep 300 & echo $$ $! > {0}.new; mv {0}.new {0}; wait"


class Session:
    def __init__(self, home, *flags):
        from mcp import Client, StdioServerParameters  # not at collection, as it is slow

        self.home = home
        (home / "tmp").mkdir()
        env = {"TMPDIR": str(home / "tmp"), "SHOWN": "yes", "HIDDEN": "no", "MY_TOKEN": "a-planted-value"}
        arguments = ["-m", "backlog.mcp", "--cwd", str(home), *flags]
        self.client = Client(StdioServerParameters(command=sys.executable, args=arguments, env=env))

    async def call(self, name, progress=None, **arguments):
        answer = await self.client.call_tool(name, arguments, 60, progress)
        result = json.loads(answer.content[0].text)
        assert answer.is_error == ("error" in result)
        return result

    async def pids(self, name):
        """Of a `TREE`: its shell, and that shell's child."""
        await asyncio.to_thread(until, (self.home / name).exists)
        return [int(pid) for pid in (self.home / name).read_text().split()]

    def server(self):
        [found] = [each for each in psutil.Process().children() if str(self.home) in each.cmdline()]
        return found


async def all_dead(pids):
    await asyncio.to_thread(until, lambda: all(map(dead, pids)))


def test_a_client_runs_reads_back_hears_progress_and_cancels(tmp_path):
    flags = "--window 60 --budget 3000 --pass-env PATH,SHOWN --pass-env MY_TOKEN --transcripts"
    session = Session(tmp_path, *flags.split(), str(tmp_path))

    async def main():
        async with session.client as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == ["exec", "exec_status", "exec_wait", "exec_peek", "exec_stop", "exec_read"]
            result = await session.call("exec", shell="pwd; echo $SHOWN$HIDDEN $MY_TOKEN; cat; seq 9000")
            assert result["stdout"].startswith(f"{tmp_path}\nyes [redacted]\n1\n")
            assert len(json.dumps(result)) <= 3000
            page = await session.call("exec_read", ref=result["stdout_ref"], line=5002, last_line=5002)
            assert page["text"] == "5000\n"
            assert "not a list" in (await session.call("exec", argv="ls -l"))["detail"]
            assert "Call one of" in (await session.call("bash"))["detail"]

            heard = asyncio.Event()

            async def progress(*_):
                heard.set()

            call = asyncio.create_task(session.call("exec", progress, shell=TREE.format("cancelled")))
            pids = await session.pids("cancelled")
            await asyncio.wait_for(heard.wait(), 60)
            call.cancel()
            await all_dead(pids)
            assert "background" not in await session.call("exec_status")

    asyncio.run(main())
    recorded = (tmp_path / "mcp-1.jsonl").read_text()
    assert (recorded.count('"tool_result"'), "a-planted-value" in recorded) == (6, False)


@pytest.mark.parametrize("end", ["disconnect", "kill"])
def test_a_client_backgrounds_peeks_and_stops_and_nothing_outlives_the_end(tmp_path, end):
    session = Session(tmp_path, "--window", "0")

    async def main():
        async with session.client:
            handle = (await session.call("exec", shell="echo up; " + TREE.format("stopped")))["handle"]
            pids = await session.pids("stopped")
            assert (await session.call("exec_peek", handle=handle))["stdout"] == "up\n"
            assert (await session.call("exec_stop", handle=handle))["stopped"]
            await all_dead(pids)

            await session.call("exec", shell=TREE.format("left"))
            pids, server = await session.pids("left"), session.server()
            pids += [server.pid, *[each.pid for each in server.children(recursive=True)]]
            if end == "kill":
                os.kill(server.pid, signal.SIGKILL)
                await all_dead(pids)  # before the client can end the server's process group
        await all_dead(pids)

    asyncio.run(main())
    until(lambda: not any((tmp_path / "tmp").iterdir()))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cwd absent", "not a directory"),
        ("--window 5s", "number of seconds"),
        ("--budget 10", "2000 or more"),
        ("--pass-env A=b", "names only"),
        ("--shell absent", "not a program"),
        ("--transcripts /dev/null", "write the transcript"),
    ],
)
def test_a_bad_flag_is_refused_with_its_cause(flags, cause, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit, match="2"):
        cli.main(flags.split())
    assert cause in capsys.readouterr().err


def test_without_the_extra_it_says_what_to_install(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(SystemExit, match="2"):
        cli.main([])
    assert "pip install" in capsys.readouterr().err


def test_the_console_script_is_the_same_command():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text("utf-8"))["project"]
    assert pkgutil.resolve_name(project["scripts"]["backlog-mcp"]) is cli.main
