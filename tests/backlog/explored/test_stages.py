"""The stages on every schedule, in virtual time."""

from backlog import ExecTool, PollBudget
from backlog.agent import Reply, Run, ToolCall
from backlog.stages import Redactor, Stages
from backlog_sim import explore


def test_however_peeks_fall_between_writes_they_add_up_to_the_masked_output():
    def peeks(world):
        world.program("p", [{"out": "a hun"}, {"sleep": 5}, {"out": "ter22 z"}, "hang"])
        stages = Stages(redactor=Redactor(["hunter22"], env={}), extended=True)
        with ExecTool(world.backlog(PollBudget(0, 20)), "alice", "lab", stages=stages) as tool:
            new = {"handle": "bg-1", "new": True}
            shown = [tool.invoke("exec", {"argv": ["p"]})]
            world.sleep(5)
            shown.append(tool.invoke("exec_peek", new))
            world.settle()
            return tuple([result["stdout"] for result in [*shown, tool.invoke("exec_peek", new)]])

    report = explore(peeks)
    assert report.exhaustive
    assert {"".join(shown) for shown in report.outcomes} == {"a [redacted] z"}
    assert {("a ", "", "[redacted] z"), ("", "a [redacted] z", "")} <= report.outcomes


def test_a_run_that_waits_on_a_silent_command_is_frozen_once_whenever_a_halt_comes():
    def waits(world):
        world.program("p", ["hang"])
        table, journal = world.backlog(PollBudget(1, 1000)), []
        stages = Stages(clock=lambda: world.now() / 1000, silence_s=3, repeats=2)
        shell = ExecTool(table, "alice", "lab", stages=stages)

        def model(prompt):
            first = ToolCall("exec", {"argv": ["p"]})
            return Reply("", [ToolCall("exec_wait", {"handle": "bg-2"}) if prompt.turns else first])

        agent = world.start(Run(shell, "x", model=model, tools=shell.tools(), journal=journal.append).drive)
        world.sleep(world.choose([2500, 4500, 6500, 8500]))
        table.halt("lab")
        assert agent.join().how == "cancelled"
        world.settle()
        assert world.alive("p") == 0
        return tuple(
            [entry.get("step") or entry["reason"] for entry in journal if {"step", "reason"} & set(entry)]
        )

    report = explore(waits)
    assert report.exhaustive
    warned = "steered", "stalled"
    assert report.outcomes == {(*warned[:n], "stopping") for n in range(3)} | {(*warned, "frozen", "stalled")}
