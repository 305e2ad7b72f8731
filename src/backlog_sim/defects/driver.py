"""Defects of the turn driver."""

from collections.abc import Iterable

from backlog import BacklogError
from backlog.agent import Cancel, Frozen, Prompt, Reply, Run, SafePoint, Steer, ToolCall
from backlog.agent.turns import How
from backlog_sim.defects.defect import defect


@defect("failed-run-stays", "D3", "A run that fails does not leave the table.")
class FailedRunStays(Run):
    failed = False

    def _freeze(self, frozen: Frozen) -> None:
        self.failed = frozen.how == "failed"
        super()._freeze(frozen)

    def _leave(self) -> None:
        if not self.failed:
            super()._leave()


@defect("no-safe-point-in-wave", "D4", "A run asks before its wave, and then makes every call of it.")
class NoSafePointInWave(Run):
    def _ask(self, point: SafePoint) -> None:
        if not point.call:
            super()._ask(point)


@defect("steer-outranks-stopping", "D4", "A run that finds a steer does not ask whether it has been halted.")
class SteerOutranksStopping(Run):
    def _pending(self, point: SafePoint) -> Iterable[Cancel | Steer]:
        return self._interruptions(point) or [Cancel("stopping")] * self.stopping()


@defect("runs-on-unasked", "D4", "A run that cannot ask the table takes that for a no.")
class RunsOnUnasked(Run):
    def stopping(self) -> bool:
        try:
            return self._id is not None and self._shell.table.stopping(self._id)
        except BacklogError:
            return False


@defect("model-after-cancel", "D5", "A cancelled run calls the model once more, for its handoff.")
class ModelAfterCancel(Run):
    def _freeze(self, frozen: Frozen) -> None:
        if frozen.how == "cancelled":
            self._model(Prompt("Sum up.", tuple(self._turns), (), ""))
        super()._freeze(frozen)


@defect("steer-lost", "D5", "A steer that comes while the prompt is on its way is dropped with the old ones.")
class SteerLost(Run):
    def _call_model(self, prompt: Prompt) -> Reply:
        self._steers.clear()
        return super()._call_model(prompt)


@defect("tool-error-ends-run", "D5", "A tool's error ends the run, and its call gets no result.")
class ToolErrorEndsRun(Run):
    def _make_call(self, call: ToolCall) -> object:
        self._write("tool_called", tool=call.name, id=call.id, arguments=call.arguments)
        result = self._use_tool(call)
        self._write("tool_result", tool=call.name, id=call.id, result=result)
        return result


@defect("frozen-twice", "D6", "A cancel freezes the run on the spot, and its exit freezes it again.")
class FrozenTwice(Run):
    def _cancel(self, point: SafePoint, reason: str) -> None:
        try:
            super()._cancel(point, reason)
        finally:
            self._freeze(Frozen("cancelled", self._last_words))


@defect("limit-is-done", "D6", "A run that runs out of turns says that it is done.")
class LimitIsDone(Run):
    def _take_turns(self) -> How:
        super()._take_turns()
        return "done"


@defect("frozen-unwarned", "V8", "The watchdog freezes a run at its first step, with no warning.")
class FrozenUnwarned(Run):
    def _write(self, kind: str, **fields: object) -> None:
        super()._write(kind, **fields | ({"step": "frozen"} if kind == "watchdog" else {}))
        if kind == "watchdog":
            self._cancel(SafePoint("before_close", len(self._turns) + 1), "stalled")
