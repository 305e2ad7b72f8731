"""The turn driver (D4 to D6). It has no clock and no thread, and each decision is a method of its own.

A halt that lands just after a safe point misses whatever the next call starts (H1). Two things make up
for that. A run releases its commands before it freezes, so such a command holds it for one window at most
and does not outlive it. And a run stops when its `parent` does, so a run delegated in that gap stops too.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from backlog.agent.results import error_fields
from backlog.agent.tool import ExecTool
from backlog.agent.turns import Cancel, Frozen, How, Prompt, Reply, SafePoint, Steer, ToolCall, Turn
from backlog.errors import BacklogError, invalid
from backlog.names import MemberId, check_what
from backlog.values import check_callback, check_count

log = logging.getLogger("backlog")


class _Cancelled(Exception):
    """Carries a Cancel from a safe point to the run's one exit."""


class Run:
    """One agent's stretch of work. `shell` gives its table, owner and scope, and is closed at the end.

    A root run (`delegated=False`) is not enrolled, so only a Cancel from `interruptions` stops it (D1).
    """

    def __init__(
        self,
        shell: ExecTool,
        task: str,
        *,
        model: Callable[[Prompt], Reply],
        tools: Mapping[str, Callable[[Any], object]],
        interruptions: Callable[[SafePoint], Iterable[Cancel | Steer] | None] = lambda _: (),
        journal: Callable[[dict[str, Any]], object] = lambda _: None,
        max_turns: int = 50,
        what: str | None = None,
        delegated: bool = True,
        parent: "Run | None" = None,
    ) -> None:
        if not isinstance(shell, ExecTool):
            raise invalid("make the run", shell, "Give the ExecTool that owns its commands.")
        if not isinstance(parent, Run | None):
            raise invalid("use the parent", parent, "Give the Run that delegated this one.")
        if not isinstance(tools, Mapping):
            raise invalid("use the tools", tools, "Give a mapping of names to functions.")
        for name, tool in tools.items():
            check_callback(tool, f"the tool {name!r}", "the call's arguments")
        check_callback(model, "the model", "a Prompt")
        check_callback(interruptions, "the interruptions", "a SafePoint")
        check_callback(journal, "the journal", "an entry")
        check_count(max_turns, "max_turns", 1)
        self._what = task if what is None else what
        check_what(self._what)
        self._shell = shell
        self._task = task
        self._model = model
        self._tools = tools
        self._interruptions = interruptions
        self._journal = journal
        self._max_turns = max_turns
        self._delegated = delegated
        self._parent = parent
        self._id: MemberId | None = None
        self._driven = False
        self._stopped = False
        self._turns: list[Turn] = []
        self._steers: list[str] = []
        self._last_words = ""

    def enrol(self) -> MemberId | None:
        """Enters a delegated run, once. `drive` does it too; call it first to have the handle at once."""
        if self._delegated and self._id is None:
            self._id = self._shell.table.enrol_run(self._shell.scope, self._what)
        return self._id

    def stopping(self) -> bool:
        """Whether a halt or a Cancel has reached this run or one above it. True if the table cannot say."""
        try:
            if self._id is not None and self._shell.table.stopping(self._id):
                return True
        except Exception:
            return True
        # Read after the table, which forgets a run that leaves.
        return self._stopped or (self._parent is not None and self._parent.stopping())

    def drive(self) -> Frozen:
        """Takes turns until the run freezes. Ctrl-C freezes it as failed, and is raised again."""
        if self._driven:
            raise invalid("drive the run again", self._what, "Make a new Run.")
        how: How = "failed"
        error = None
        try:
            self._driven = True
            self.enrol()
            how = self._take_turns()
        except _Cancelled:
            how = "cancelled"
        except BaseException as raised:
            error = raised
            if not isinstance(raised, Exception):
                raise
            self._shell._caught(raised, reported=True)
        finally:
            frozen = Frozen(how, self._last_words, error)
            try:
                self._freeze(frozen)
            finally:
                self._leave()
        return frozen

    # Turns

    def _take_turns(self) -> How:
        for number in range(1, self._max_turns + 1):
            turn = self._take_turn(number)
            self._turns.append(turn)
            if self._is_done(turn):
                return "done"
        return "limit"

    def _is_done(self, turn: Turn) -> bool:
        return not turn.reply.calls and not self._steers  # a steer is owed one more prompt (D5)

    def _take_turn(self, number: int) -> Turn:
        self._ask(SafePoint("before_prompt", number))
        prompt = self._assemble()
        self._ask(SafePoint("before_model", number))
        reply = self._call_model(prompt)
        self._ask(SafePoint("before_wave", number))
        results = []
        for index, call in enumerate(reply.calls):
            self._ask(SafePoint("before_call", number, index))
            results.append(self._make_call(call))
        self._ask(SafePoint("before_close", number))
        return Turn(prompt.steers, reply, tuple(results))

    def _assemble(self) -> Prompt:
        steers, self._steers = self._steers, []
        return Prompt(self._task, tuple(self._turns), tuple(steers), self._shell.status())

    def _call_model(self, prompt: Prompt) -> Reply:
        reply = self._model(prompt)
        if not isinstance(reply, Reply):
            raise invalid("use what the model returned", reply, "Return a Reply.")
        self._last_words = reply.text or self._last_words
        return reply

    def _make_call(self, call: ToolCall) -> object:
        self._write("tool_called", tool=call.name, id=call.id, arguments=call.arguments)
        result: object = None
        try:
            result = self._use_tool(call)
        except BaseException as error:
            result = error_fields(error)
            if not isinstance(error, Exception):
                raise
            self._shell._caught(error, reported=True)
        finally:
            self._write("tool_result", tool=call.name, id=call.id, result=result)
        return result

    def _use_tool(self, call: ToolCall) -> object:
        if call.name not in self._tools:
            raise invalid("find the tool", call.name, f"Call one of: {', '.join(self._tools)}.")
        return self._tools[call.name](call.arguments)

    # Safe points

    def _ask(self, point: SafePoint) -> None:
        for interruption in self._pending(point):
            match interruption:
                case Steer(text):
                    self._steer(point, text)
                case Cancel(reason):
                    self._cancel(point, reason)
                case _:
                    raise invalid("use the interruption", interruption, "Give a Cancel or a Steer.")

    def _pending(self, point: SafePoint) -> Iterable[Cancel | Steer]:
        return [Cancel("stopping")] if self.stopping() else self._interruptions(point) or ()

    def _steer(self, point: SafePoint, text: str) -> None:
        self._write("steer_received", at=point.name, text=text)
        self._steers.append(text)

    def _cancel(self, point: SafePoint, reason: str) -> None:
        self._stopped = True
        self._write("cancel_received", at=point.name, reason=reason)
        raise _Cancelled

    # The one exit

    def _freeze(self, frozen: Frozen) -> None:
        """A journal that fails here raises from `drive`, as there is nowhere left to record it."""
        how = "failed"
        try:
            try:
                self._release()
            finally:
                self._write("handoff_written", text=frozen.handoff)
            how = frozen.how
        finally:
            self._write("run_frozen", how=how, **({} if frozen.error is None else error_fields(frozen.error)))

    def _release(self) -> None:
        self._shell.close()

    def _leave(self) -> None:
        if self._id is None:
            return
        try:
            # A run that failed may never have heard of its halt, and the runs under it still have to.
            self._stopped = self._stopped or self.stopping()
        finally:
            try:
                self._shell.table.leave(self._id)
            except BacklogError as error:
                log.warning("%s cannot leave: %s", self._id, error)

    def _write(self, kind: str, **fields: object) -> None:
        self._journal({"kind": kind, "run": self._shell.owner, **fields})
