"""The stages in a run, and the asyncio run. Tests that take `drive` run against both drivers."""

import asyncio
import itertools
import json
import stat
from dataclasses import dataclass

import pytest

from backlog import BacklogError, ExecTool
from backlog.agent import Cancel, Reply, Run, Steer, ToolCall
from backlog.aio import AsyncBacklog, AsyncExecTool, AsyncRun
from backlog.stages import Redactor, Stages
from tests.backlog.agent.support import dead, until
from tests.backlog.agent.test_run import DONE, EXIT, PAIR, POINTS, SLEEP, WAVE
from tests.backlog.stages.support import token


class Script:
    def __init__(self, table, form, *replies, stages=None, tools=(), **options):
        self.prompts, self.entries, self.replies = [], [], replies
        if form == "blocking":
            kind, model, shell = Run, self.model, ExecTool(table, "a/b", "lab", stages=stages)
        else:
            kind, model = AsyncRun, self.async_model
            shell = AsyncExecTool(AsyncBacklog.over(table), "a/b", "lab", stages=stages)
        tools = {**shell.tools(), "echo": lambda arguments: arguments, **dict(tools)}
        options = {"task": "task", "model": model, "journal": self.entries.append} | options
        self.run = kind(shell, tools=tools, **options)

    def model(self, prompt):
        self.prompts.append(prompt)
        return self.replies[min(len(self.prompts), len(self.replies)) - 1]

    async def async_model(self, prompt):
        await asyncio.sleep(0)
        return self.model(prompt)

    def drive(self):
        self.frozen = self.run.drive() if isinstance(self.run, Run) else asyncio.run(self.run.drive())
        return self

    @property
    def kinds(self):
        return [entry["kind"] for entry in self.entries]


@pytest.fixture(params=["blocking", "asyncio"])
def drive(request, open_table):
    return lambda *replies, **options: Script(open_table(), request.param, *replies, **options).drive()


def test_a_run_that_repeats_itself_is_steered_then_stalled_then_frozen(drive):
    again = Reply("", [ToolCall("exec", {"shell": "seq 9000; exit 1"})])
    script = drive(again, stages=Stages.standard(repeats=2, clock=itertools.count(0, 25).__next__))
    steps = [(entry["step"], entry["turns"]) for entry in script.entries if entry["kind"] == "watchdog"]
    assert steps == [("steered", 2), ("stalled", 4), ("frozen", 6)]
    assert [bool(prompt.steers) for prompt in script.prompts] == [False, False, True, False, True, False]
    assert script.kinds[-4:] == ["watchdog", "cancel_received", *EXIT]
    assert (script.frozen.how, script.entries[-3]["reason"]) == ("cancelled", "stalled")


def test_a_run_that_takes_the_advice_finishes(drive):
    script = drive(WAVE, WAVE, DONE, stages=Stages(repeats=2))
    assert (script.frozen.how, script.kinds.count("watchdog")) == ("done", 1)


@dataclass
class Login:
    password: str


@pytest.mark.parametrize("secret", ["correct-horse-" + "battery", token("ghp_")], ids=["given", "shaped"])
def test_a_planted_secret_is_in_no_result_journal_or_transcript(drive, secret, tmp_path):
    # Each copy lies across a boundary of the blocks in which a file is read, at another place.
    (tmp_path / "planted").write_text(f"{secret:>{1 << 18}}\n" * len(secret))
    calls = [
        ToolCall("exec", {"shell": f"cat {tmp_path}/planted; echo {secret} >&2"}),
        ToolCall("exec_read", {"ref": "out-1", "search": "[redacted]"}),
        ToolCall("exec_read", {"ref": "out-1", "search": secret[-8:]}, "search"),
        ToolCall("exec", json.dumps({"argv": [secret]})),
        ToolCall("echo", {secret: (Login(secret), secret.encode())}),
        ToolCall("parse", secret),
    ]
    stages = Stages.standard(redactor=Redactor([secret] * ("_" not in secret), env={}), transcripts=tmp_path)
    script = drive(
        Reply(secret, calls),
        Reply(secret),
        task=secret,
        stages=stages,
        tools={"parse": int},
        interruptions=lambda point: [Steer(secret)] * (point.call == 0),
    )
    results = script.prompts[1].turns[0].results
    assert len(results[1]["matches"]) > 10
    assert results[2]["matches"] == []
    seen = repr([results, script.prompts[1].status, script.entries]) + (tmp_path / "a_b-1.jsonl").read_text()
    assert secret[4:14] not in seen
    assert secret[-10:] not in seen


def test_each_run_has_a_private_transcript_with_its_journal(drive, tmp_path):
    stages = Stages(transcripts=tmp_path / "new", clock=lambda: 60)
    drive(DONE, stages=stages)
    script = drive(WAVE, DONE, stages=stages)
    path = tmp_path / "new" / "a_b-2.jsonl"
    header, *lines = map(json.loads, path.read_text().splitlines())
    time = {"time": "1970-01-01T00:01:00Z"}
    assert (
        header
        == {"format": "backlog-transcript", "version": 1, "run": "a/b", "scope": "lab", "task": "task"} | time
    )
    assert [line for line in lines if line["kind"] != "model_replied"] == [e | time for e in script.entries]
    assert [line["text"] for line in lines if line["kind"] == "model_replied"] == ["working", "all done"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_run_whose_transcript_cannot_be_written_fails_before_it_starts(drive, tmp_path):
    (tmp_path / "file").touch()
    script = drive(DONE, stages=Stages(transcripts=tmp_path / "file"))
    assert (script.frozen.how, script.frozen.error.action) == ("failed", "write the transcript")
    assert (script.prompts, script.kinds) == ([], EXIT)


@pytest.mark.parametrize("heard", [Cancel(), Steer("left")])
@pytest.mark.parametrize("point", [point for point, _, _ in POINTS])
def test_the_asyncio_run_does_what_the_blocking_one_does(open_table, point, heard):
    options = {"interruptions": lambda at: [heard] * (at == point), "tools": {"echo": lambda n: 1 / (n - 1)}}
    one, other = (
        Script(open_table(), form, WAVE, DONE, **options).drive() for form in ("blocking", "asyncio")
    )
    assert (one.frozen, one.entries, one.prompts) == (other.frozen, other.entries, other.prompts)


@pytest.mark.parametrize(("by", "how"), [("halt", "cancelled"), ("cancel", "failed")])
def test_an_asyncio_run_that_is_stopped_in_a_command_kills_it_and_leaves(open_table, by, how):
    table = open_table()
    script = Script(table, "asyncio", SLEEP)

    async def main():
        task = asyncio.create_task(script.run.drive())
        [pid] = await asyncio.to_thread(until, lambda: table.processes().get("a/b"))
        table.halt("lab") if by == "halt" else task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() == (by == "cancel")
        return pid

    pid = asyncio.run(main())
    assert script.kinds == PAIR + ["cancel_received"] * (by == "halt") + EXIT
    assert script.entries[-1]["how"] == how
    assert [member for member in table.standing() if member.kind == "run"] == []
    until(lambda: dead(pid))


def test_a_dropped_asyncio_run_still_freezes_and_leaves(open_table):
    table = open_table()
    script = Script(table, "asyncio", DONE)
    coroutine = script.run.drive()
    coroutine.send(None)
    coroutine.close()
    assert (script.kinds, table.standing()) == (EXIT, [])


def test_a_blocking_run_stops_with_its_asyncio_parent(open_table):
    table = open_table()
    parent = Script(table, "asyncio", DONE).run
    parent.enrol()
    table.halt()
    assert Script(table, "blocking", DONE, parent=parent).drive().frozen.how == "cancelled"


def test_the_asyncio_run_refuses_a_blocking_tool(open_table):
    with pytest.raises(BacklogError, match="AsyncExecTool"):
        AsyncRun(ExecTool(open_table(), "a", "lab"), "task", model=print, tools={})
