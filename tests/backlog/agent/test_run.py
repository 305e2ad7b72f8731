import threading

import pytest

from backlog import Backlog, BacklogError, ExecTool
from backlog.agent import Cancel, Reply, Run, SafePoint, Steer, ToolCall
from tests.backlog.agent.support import LONG, SHORT, dead, until

PAIR = ["tool_called", "tool_result"]
EXIT = ["handoff_written", "run_frozen"]
WAVE = Reply("working", [ToolCall("echo", 1), ToolCall("echo", 2)])
DONE = Reply("all done")
SLEEP = Reply("", [ToolCall("exec", {"argv": ["sleep", "300"]})])
# Each safe point of [WAVE, DONE], with the model calls and the pairs that come before it.
POINTS = [
    (SafePoint("before_prompt", 1), 0, 0),
    (SafePoint("before_model", 1), 0, 0),
    (SafePoint("before_wave", 1), 1, 0),
    (SafePoint("before_call", 1, 0), 1, 0),
    (SafePoint("before_call", 1, 1), 1, 1),
    (SafePoint("before_close", 1), 1, 2),
    (SafePoint("before_prompt", 2), 1, 2),
    (SafePoint("before_model", 2), 1, 2),
    (SafePoint("before_wave", 2), 2, 2),
    (SafePoint("before_close", 2), 2, 2),
]


@pytest.fixture
def table():
    with Backlog(SHORT) as table:
        yield table


class Scripted:
    def __init__(self, table, *replies, owner="helper", kind=Run, tools=(), **options):
        self.prompts, self.entries, self.replies = [], [], replies
        shell = ExecTool(table, owner, f"lab/{owner}")
        tools = {**shell.tools(), "echo": lambda arguments: arguments, **dict(tools)}
        options = {"model": self.model, "journal": self.entries.append} | options
        self.run = kind(shell, "task", tools=tools, **options)

    def model(self, prompt):
        self.prompts.append(prompt)
        return self.replies[min(len(self.prompts), len(self.replies)) - 1]

    @property
    def kinds(self):
        return [entry["kind"] for entry in self.entries]


def raising(error):
    def call(*_):
        raise error

    return call


def test_a_run_is_listed_while_it_works_and_asks_at_every_safe_point(table):
    asked = []
    script = Scripted(table, WAVE, DONE, interruptions=asked.append)
    frozen = script.run.drive()
    assert (frozen.how, frozen.handoff) == ("done", "all done")
    assert asked == [point for point, _, _ in POINTS]
    assert script.kinds == PAIR * 2 + EXIT
    assert script.prompts[1].turns[0].results == (1, 2)
    assert script.prompts[0].status == "backlog: bg-1 task (run)"
    assert table.standing() == []


@pytest.mark.parametrize("by", ["halt", "cancel"])
@pytest.mark.parametrize(("point", "model_calls", "pairs"), POINTS)
def test_a_stop_at_any_safe_point_leaves_exactly_what_came_before(table, by, point, model_calls, pairs):
    class Halted(Run):
        def _ask(self, at):
            if at == point and by == "halt":
                table.halt("lab")
            super()._ask(at)

    # At a halt, the steer shows that `stopping` outranks it.
    heard = [Steer("ignored") if by == "halt" else Cancel()]
    script = Scripted(table, WAVE, DONE, kind=Halted, interruptions=lambda at: heard * (at == point))
    assert script.run.drive().how == "cancelled"
    assert script.kinds == PAIR * pairs + ["cancel_received"] + EXIT
    assert len(script.prompts) == model_calls
    assert table.standing() == []


@pytest.mark.parametrize("point", [point for point, _, _ in POINTS])
def test_a_steer_ends_no_turn_and_reaches_exactly_one_prompt(table, point):
    script = Scripted(table, WAVE, DONE, interruptions=lambda at: [Steer("left")] * (at == point))
    assert script.run.drive().how == "done"
    assert [kind for kind in script.kinds if kind != "steer_received"] == PAIR * 2 + EXIT
    assert script.kinds.count("steer_received") == 1
    turn = point.turn + (point.name != "before_prompt")
    assert [(n, p.steers) for n, p in enumerate(script.prompts, 1) if p.steers] == [(turn, ("left",))]


def test_the_turn_limit_is_limit_unless_the_last_turn_finished(table):
    assert Scripted(table, WAVE, max_turns=3).run.drive().how == "limit"
    assert Scripted(table, WAVE, DONE, max_turns=2).run.drive().how == "done"
    assert Scripted(table, DONE, max_turns=2, interruptions=lambda _: [Steer("x")]).run.drive().how == "limit"


def test_a_tools_error_is_its_result_and_the_turn_goes_on(table):
    wave = Reply("", [ToolCall("bad"), ToolCall("absent"), ToolCall("echo", 3)])
    script = Scripted(table, wave, DONE, tools={"bad": raising(ValueError("no"))})
    assert script.run.drive().how == "done"
    bad, absent, echo = script.prompts[1].turns[0].results
    assert (bad, absent["error"], echo) == ({"error": "ValueError", "detail": "no"}, "E_INVALID_ARGS", 3)


@pytest.mark.parametrize(
    "broken",
    [
        {"model": raising(OSError())},
        {"model": lambda _: "text"},
        {"interruptions": raising(OSError())},
        {"interruptions": lambda _: ["stop"]},
    ],
)
def test_a_broken_model_or_source_fails_the_run_which_still_leaves(table, broken):
    script = Scripted(table, WAVE, **broken)
    frozen = script.run.drive()
    assert (frozen.how, script.kinds, table.standing()) == ("failed", EXIT, [])
    assert isinstance(frozen.error, OSError | BacklogError)


def test_ctrl_c_in_a_tool_closes_the_pair_freezes_once_and_is_raised(table):
    script = Scripted(table, WAVE, tools={"echo": raising(KeyboardInterrupt())})
    with pytest.raises(KeyboardInterrupt):
        script.run.drive()
    assert (script.kinds, script.entries[-1]["how"], table.standing()) == (PAIR + EXIT, "failed", [])


@pytest.mark.parametrize("nth", range(6))
def test_ctrl_c_in_any_journal_write_still_freezes_once_and_leaves(table, nth):
    kinds = []

    def journal(entry):
        kinds.append(entry["kind"])
        if len(kinds) == nth + 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Scripted(table, WAVE, DONE, journal=journal).run.drive()
    assert (kinds[-2:], kinds.count("run_frozen"), table.standing()) == (EXIT, 1, [])


def test_a_run_that_cannot_ask_stops(table):
    script = Scripted(table, WAVE, tools={"echo": lambda _: table._calls.guard.apply(lambda: 1 / 0)})
    assert script.run.drive().how == "cancelled"
    assert script.kinds == [*PAIR, "cancel_received", *EXIT]


def test_a_run_freezes_only_once(table):
    script = Scripted(table, DONE)
    script.run.drive()
    with pytest.raises(BacklogError, match="again"):
        script.run.drive()
    assert script.kinds == EXIT


def test_a_root_run_is_not_enrolled_and_a_halt_does_not_cancel_it(table):
    script = Scripted(table, WAVE, DONE, delegated=False, tools={"echo": lambda _: table.halt()})
    assert script.run.drive().how == "done"
    assert script.prompts[1].turns[0].results == (0, 0)


def test_a_halt_frees_a_run_that_waits_on_a_command():
    with Backlog(LONG) as table:
        script = Scripted(table, SLEEP)
        thread = threading.Thread(target=script.run.drive)
        thread.start()
        until(table.processes)
        assert table.halt("lab") == 2
        thread.join(20)
        assert script.kinds == [*PAIR, "cancel_received", *EXIT]
        assert script.entries[1]["result"]["outcome"] == "signalled"


def test_a_command_that_a_halt_just_missed_is_killed_before_the_run_freezes(table):
    pids = []

    def journal(entry):
        if entry["kind"] == "tool_called":
            assert table.halt("lab") == 1
        elif entry["kind"] == "tool_result":
            pids.extend(table.processes()["helper"])
        elif entry["kind"] == "run_frozen":
            until(lambda: all(map(dead, pids)))

    assert Scripted(table, SLEEP, journal=journal).run.drive().how == "cancelled"
    assert pids


def test_a_run_delegated_just_after_a_halt_stops_with_its_parent(table):
    def delegate(_):
        table.halt("lab")
        child = Scripted(table, WAVE, owner="child", parent=parent.run)
        return child.run.drive().how, child.prompts

    parent = Scripted(table, WAVE, tools={"echo": delegate})
    assert parent.run.drive().how == "cancelled"
    assert parent.entries[1]["result"] == ("cancelled", [])


def test_a_child_hears_of_a_halt_even_if_its_parent_failed_first(table):
    parent = Scripted(table, model=lambda _: table.halt("lab") / 0)
    assert parent.run.drive().how == "failed"
    assert Scripted(table, DONE, owner="child", parent=parent.run).run.drive().how == "cancelled"


@pytest.mark.parametrize("no_calls", [None, iter(())])
def test_a_reply_with_no_calls_is_done_however_a_model_api_spells_that(table, no_calls):
    replies = Reply(None, (call for call in WAVE.calls)), Reply("all done", no_calls)
    scripted = Scripted(table, *replies)
    assert scripted.run.drive().how == "done"
    assert scripted.prompts[1].turns[0].reply == Reply("", WAVE.calls)
    assert len(scripted.prompts[1].turns[0].reply.calls) == 2


@pytest.mark.parametrize("calls", [[{"name": "exec"}], ToolCall("exec"), "exec"])
def test_a_reply_refuses_calls_of_another_kind(calls):
    with pytest.raises(BacklogError, match="list of ToolCall"):
        Reply("", calls)


async def never_awaited(_):
    pass


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ({"model": never_awaited}, "the model"),
        ({"journal": never_awaited}, "the journal"),
        ({"journal": []}, "the journal"),
        ({"interruptions": never_awaited}, "the interruptions"),
        ({"tools": {"fetch": never_awaited}}, "the tool 'fetch'"),
        ({"tools": [print]}, "the tools"),
        ({"parent": "bg-1"}, "the parent"),
    ],
)
def test_a_run_refuses_parts_that_it_could_not_call(table, option, named):
    with pytest.raises(BacklogError, match=f"cannot use {named}"):
        Run(ExecTool(table, "helper", "lab"), "task", **{"model": print, "tools": {}} | option)
