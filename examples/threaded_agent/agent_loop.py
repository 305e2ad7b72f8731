"""An agent that works through its commands on a thread, and a stop button that another thread presses."""

import threading
from collections.abc import Sequence

from backlog import Backlog, Command


class Agent:
    """Has a race: once `stop` has returned, the agent can still start one more command, which runs on."""

    def __init__(self, table: Backlog, commands: Sequence[Command], stopped=None) -> None:
        self.table = table
        self.commands = commands
        self.stopped = stopped or threading.Event()  # a test passes in the world's

    def work(self) -> None:
        for command in self.commands:
            if self.stopped.is_set():
                return
            self.execute(command)

    def execute(self, command: Command) -> None:
        self.table.run("agent", "lab", str(command), command)

    def stop(self) -> None:
        self.stopped.set()
        self.table.halt("lab")


class FixedAgent(Agent):
    """A halt reaches only what is in the table by then. So the agent looks again after each command."""

    def execute(self, command: Command) -> None:
        super().execute(command)
        if self.stopped.is_set():
            self.table.release("agent")
