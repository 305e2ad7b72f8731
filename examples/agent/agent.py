"""An agent with a scripted model, on real commands: python examples/agent/agent.py

It starts a long build, carries on, delegates a soak test, gets the build's result in a later tail, and is
halted. Open the address that it prints to watch.
"""

import argparse
import queue
import threading
from typing import Any

from backlog import Backlog, ExecTool, PollBudget
from backlog.agent import Cancel, Frozen, Prompt, Reply, Run, ToolCall
from backlog.live import LiveSink
from backlog.live.monitor import serve

# `pause` is the pace of every command, so that the story can be told quickly or slowly.
BUILD = 'for n in $(seq 40); do echo "compiling unit $n of 40"; sleep {pause}; done; echo built'
LINT = "echo 'app.c:12: unused variable' >&2; echo '1 warning'"
TESTS = 'for name in parse plan emit; do sleep {pause}; echo "test_$name ok"; done'
SOAK = 'n=0; while :; do n=$((n + 1)); echo "request $n ok"; sleep {pause}; done'
SERVE = "echo 'preview is up'; while :; do sleep {pause}; echo 'GET / 200'; done"


class Lab:
    """The runtime: one table, and how runs are made on it."""

    def __init__(self, table: Backlog, live: LiveSink, pause_s: float) -> None:
        self.table = table
        self.live = live
        self.pause_s = pause_s
        self.inbox: queue.SimpleQueue[Cancel] = queue.SimpleQueue()
        self.serving = threading.Event()
        self.threads: list[threading.Thread] = []
        self.frozen: list[Frozen] = []
        shell = self.shell("lead", "lab")
        self.lead = Run(
            shell,
            "Build the app, test it and serve a preview",
            model=self.lead_model,
            tools={**shell.tools(), "delegate": self.delegate},
            interruptions=lambda _: [self.inbox.get() for _ in range(self.inbox.qsize())],
            journal=show,
            max_turns=1000,
            delegated=False,
        )

    def shell(self, owner: str, scope: str) -> ExecTool:
        return ExecTool(self.table, owner, scope, pass_env=["PATH"], on_result=self.live.result)

    def start(self, run: Run) -> None:
        self.threads.append(threading.Thread(target=lambda: self.frozen.append(run.drive())))
        self.threads[-1].start()

    def delegate(self, arguments: dict[str, str]) -> dict[str, str]:
        shell = self.shell("tester", "lab/tester")
        run = Run(
            shell,
            arguments["task"],
            model=self.tester_model,
            tools=shell.tools(),
            journal=show,
            max_turns=1000,
            parent=self.lead,
        )
        handle = run.enrol()
        self.start(run)
        return {"delegated": str(handle)}

    def halt(self) -> None:
        self.inbox.put(Cancel("the operator halted the lab"))  # a halt does not mark a root run
        print(f"operator halts lab, and reaches {self.table.halt('lab')} members\n", end="")
        for thread in self.threads:
            thread.join()

    # The models. A real one would send the prompt and `ExecTool.definitions()` to its API.

    def exec(self, what: str, line: str) -> ToolCall:
        return ToolCall("exec", {"what": what, "shell": line.format(pause=self.pause_s)})

    def lead_model(self, prompt: Prompt) -> Reply:
        results = [result for turn in prompt.turns for result in turn.results]
        if not results:
            return Reply("I will start the build.", [self.exec("build", BUILD)])
        if len(results) == 1:
            delegate = ToolCall("delegate", {"task": "soak test"})
            return Reply("It runs on, so I carry on.", [self.exec("lint", LINT), delegate])
        if not any(row["what"] == "build" for result in results for row in result.get("background", ())):
            return Reply("More checks meanwhile.", [self.exec(f"tests, part {len(results) - 2}", TESTS)])
        if results[-1].get("what") != "preview":
            return Reply("The build is done.", [self.exec("preview", SERVE)])
        self.serving.set()
        return Reply("The preview is up.", [ToolCall("exec_wait", {"handle": results[-1]["handle"]})])

    def tester_model(self, prompt: Prompt) -> Reply:
        if not prompt.turns:
            return Reply("Soaking.", [self.exec("soak", SOAK)])
        handle = prompt.turns[0].results[0].get("handle")
        return Reply("No failure so far.", [ToolCall("exec_wait", {"handle": handle})])


def show(entry: dict[str, Any]) -> None:
    """The journal, one line an entry."""
    match entry:
        case {"kind": "tool_called", "tool": tool, "arguments": arguments}:
            text = f"{tool} {next(iter(arguments.values()))}"
        case {"kind": "tool_result", "result": result}:
            text = ", ".join([summary(result), *(f"TAIL {summary(r)}" for r in result.get("background", ()))])
        case _:
            text = entry.get("reason") or entry.get("text") or entry.get("how", "")
    print(
        f"{entry['run']:8} {entry['kind']:16} {text}\n", end="", flush=True
    )  # one write, as threads share it


def summary(result: dict[str, Any]) -> str:
    keys = ("handle", "what", "outcome", "exit_code", "delegated", "error")
    return " ".join(f"{key}={result[key]}" for key in keys if key in result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pause", type=float, default=0.4, help="seconds between a command's lines")
    pause_s = parser.parse_args().pause
    live = LiveSink()
    window = PollBudget(polls=max(int(pause_s * 250), 5), interval_ms=20)  # five pauses
    with Backlog(window, sink=live) as table, serve(table, live) as url:
        print(f"monitor: {url}", flush=True)
        lab = Lab(table, live, pause_s)
        lab.start(lab.lead)
        try:
            while lab.threads[0].is_alive() and not lab.serving.wait(0.1):
                pass
            lab.threads[0].join(8 * pause_s)  # time to look at the page
        finally:  # Ctrl-C halts it early
            lab.halt()
    print("the runs froze as:", *[frozen.how for frozen in lab.frozen])


if __name__ == "__main__":
    main()
