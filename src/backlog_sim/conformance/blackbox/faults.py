"""The faults that can be brought about from outside."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from backlog.values import STREAMS
from backlog_sim.conformance.process import AdapterProcess
from backlog_sim.conformance.protocol.messages import Hello
from backlog_sim.scenario.types import Scenario


def out_of_reach(scenario: Scenario, hello: Hello) -> str | None:
    """Why one of the scenario's faults cannot be injected without seams, or None if all can."""
    for fault, _ in scenario.faults:
        if not fault.refuses:
            return f"only seams can {'interrupt' if fault.interrupt else 'stall'} a `{fault.at}` call"
        on_files = hello.has("scratch_root") and len(scenario.actors) == 1 and not scenario.sink
        every_read = fault.at == "read" and fault.nth is None and fault.actor is None
        if fault.at != "spawn" and not (on_files and (fault.at == "scratch" or every_read)):
            return f"only seams can make this `{fault.at}` call fail"
    return None


class Faults:
    """Fails a spawn by naming a missing program, and a scratch or read call by damaging the scratch root."""

    def __init__(self, scenario: Scenario, adapter: AdapterProcess) -> None:
        self._faults = [fault for fault, _ in scenario.faults]
        self.root = ""
        if adapter.hello.has("scratch_root"):
            self.root = os.path.realpath(tempfile.mkdtemp(dir=adapter.directory))
        self._counts: Counter[int] = Counter()
        self._root_is_away = False

    def inject(self, actor: str, program: str) -> Iterator[str]:
        """Call before a command starts. Sets up its faults, and yields the seams that will fail."""
        for seam in ("scratch", "spawn", "read"):
            due = False
            for index, fault in enumerate(self._faults):
                if fault.at == seam and fault.program in (None, program) and fault.actor in (None, actor):
                    self._counts[index] += 1
                    due |= fault.nth in (None, self._counts[index])
            if due:
                yield seam
            if due and seam == "scratch":
                os.rename(self.root, f"{self.root}.away")
                open(self.root, "x").close()
                self._root_is_away = True
                return

    def restore(self) -> None:
        """Puts the scratch root back, once the call that was to fail has returned."""
        if self._root_is_away:
            os.unlink(self.root)
            os.rename(f"{self.root}.away", self.root)
            self._root_is_away = False

    def delete_output(self, program: str, directory: str) -> None:
        """Makes reads fail. Call after the process has started, and before it has written."""
        for fault in self._faults if directory.startswith(self.root + "/") else ():
            if fault.at == "read" and fault.program in (None, program):
                for stream in [fault.stream] if fault.stream else STREAMS:
                    Path(directory, stream).unlink(missing_ok=True)
