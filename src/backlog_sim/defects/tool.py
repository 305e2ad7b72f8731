"""Defects of the tool, over a sound table."""

import weakref
from collections.abc import Callable

from backlog import BacklogError, ExecTool, Finished
from backlog.agent.results import Fields, status_line
from backlog.agent.tool import Request
from backlog_sim.defects.defect import defect

Harvest = Callable[..., list[Finished]]


@defect("close-does-not-release", "R4", "Closing a tool that has been used leaves its commands going.")
class CloseDoesNotRelease(ExecTool):
    def _make(self, request: Request) -> Fields:
        self._release.detach()
        self._release = weakref.finalize(self, lambda owner: None, self.owner)
        return super()._make(request)


@defect("exit-code-beside-outcome", "T1", "The result of a killed command has an `exit_code` too, of 137.")
class ExitCodeBesideOutcome(ExecTool):
    def _make(self, request: Request) -> Fields:
        fields = super()._make(request)
        return fields | {"exit_code": 137} if fields.get("outcome") == "signalled" else fields


@defect("tail-dropped", "T2", "A backgrounded verdict comes without the results that were harvested for it.")
class TailDropped(ExecTool):
    def _make(self, request: Request) -> Fields:
        fields = super()._make(request)
        if fields.get("outcome") == "backgrounded":
            fields.pop("background", None)
        return fields


@defect("failed-call-harvests", "T2", "A call that raises harvests too, and those results are lost.")
class FailedCallHarvests(ExecTool):
    def _make(self, request: Request) -> Fields:
        try:
            return super()._make(request)
        except BacklogError:
            self.table.harvest(self.owner)
            raise


@defect("result-in-own-tail", "T3", "A command that ends as it is backgrounded is in its own `background`.")
class ResultInOwnTail(ExecTool):
    def _tail(self, harvest: Harvest, answer: object) -> list[Finished]:
        return super()._tail(harvest, None)


@defect("status-lists-all", "T4", "The status line lists the members of every scope.")
class StatusListsAll(ExecTool):
    def status(self) -> str:
        return status_line(self.table.standing())


@defect("status-spans-lines", "T4", "A line break in `what` reaches the status line.", strict=True)
class StatusSpansLines(ExecTool):
    def status(self) -> str:
        listed = "; ".join(f"{m.id} {m.what} ({m.kind})" for m in self.table.standing(self.scope))
        return f"backlog: {listed or 'none'}"
