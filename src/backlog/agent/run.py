"""The turn driver (D4 to D6). It has no clock and no thread, and each decision is a method of its own.

The turns are a generator of steps, so that a thread and an event loop drive one logic.

A halt that lands just after a safe point misses whatever the next call starts (H1). Two things make up
for that. A run releases its commands before it freezes, so such a command holds it for one window at most
and does not outlive it. And a run stops when its `parent` does, so a run delegated in that gap stops too.
"""

import logging
from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping
from functools import partial
from typing import Any, Generic, TypeVar

from backlog.agent.journal import Journal
from backlog.agent.results import error_fields
from backlog.agent.tool import BaseExecTool, ExecTool
from backlog.agent.turns import Cancel, Frozen, How, Prompt, Reply, SafePoint, Steer, ToolCall, Turn
from backlog.backlog import Backlog
from backlog.errors import BacklogError, invalid
from backlog.names import MemberId, check_what
from backlog.stages.watchdog import ADVICE, Watchdog
from backlog.values import check_callback, check_count

log = logging.getLogger("backlog")

Shell = TypeVar("Shell", bound=BaseExecTool[Any])
Step = Callable[[], Any]


class _Cancelled(Exception):
    """Carries a Cancel from a safe point to the run's one exit."""


class BaseRun(Generic[Shell]):
    """All that the blocking and the asyncio run share, which is all but the waiting."""

    def __init__(
        self,
        shell: Shell,
        task: str,
        *,
        model: Callable[[Prompt], Reply | Awaitable[Reply]],
        tools: Mapping[str, Callable[[Any], object]],
        interruptions: Callable[[SafePoint], Iterable[Cancel | Steer] | None] = lambda _: (),
        journal: Callable[[dict[str, Any]], object] = lambda _: None,
        max_turns: int = 50,
        what: str | None = None,
        delegated: bool = True,
        parent: "BaseRun[Any] | None" = None,
    ) -> None:
        self._table = self._table_of(shell)
        if not isinstance(parent, BaseRun | None):
            raise invalid("use the parent", parent, "Give the Run that delegated this one.")
        if not isinstance(tools, Mapping):
            raise invalid("use the tools", tools, "Give a mapping of names to functions.")
        for name, tool in tools.items():
            self._check_waiting(tool, f"the tool {name!r}", "the call's arguments")
        self._check_waiting(model, "the model", "a Prompt")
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
        self._journal = Journal(shell.owner, shell._stages, journal)
        self._watchdog = None if shell._stages.repeats is None else Watchdog(shell._stages.repeats)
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
            self._id = self._table.enrol_run(self._shell.scope, self._journal.masked(self._what))
        return self._id

    def stopping(self) -> bool:
        """Whether a halt or a Cancel has reached this run or one above it. True if the table cannot say."""
        try:
            if self._id is not None and self._table.stopping(self._id):
                return True
        except Exception:
            return True
        # Read after the table, which forgets a run that leaves.
        return self._stopped or (self._parent is not None and self._parent.stopping())

    def _table_of(self, shell: Shell) -> Backlog:
        raise NotImplementedError

    def _check_waiting(self, function: object, name: str, takes: str) -> None:
        """Checks a function that the run waits for: the model, or a tool."""
        raise NotImplementedError

    def _check_new(self) -> None:
        if self._driven:
            raise invalid("drive the run again", self._what, "Make a new Run.")

    def _begin(self) -> None:
        self._driven = True
        self._journal.open(scope=self._shell.scope, task=self._task)
        self.enrol()

    def _conclude(self, work: Callable[[], How]) -> Frozen:
        """Freezes the run, whatever `work` returns or raises."""
        how: How = "failed"
        error = None
        try:
            how = work()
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
                try:
                    self._leave()
                finally:
                    self._journal.close()
        return frozen

    # Turns

    def _steps(self) -> Generator[Step, Any, How]:
        for number in range(1, self._max_turns + 1):
            turn = yield from self._turn(number)
            self._turns.append(turn)
            if self._is_done(turn):
                return "done"
        return "limit"

    def _is_done(self, turn: Turn) -> bool:
        return not turn.reply.calls and not self._steers  # a steer is owed one more prompt (D5)

    def _turn(self, number: int) -> Generator[Step, Any, Turn]:
        yield partial(self._ask, SafePoint("before_prompt", number))
        prompt = yield self._assemble
        yield partial(self._ask, SafePoint("before_model", number))
        reply = yield partial(self._call_model, prompt)
        yield partial(self._ask, SafePoint("before_wave", number))
        results = []
        for index, call in enumerate(reply.calls):
            yield partial(self._ask, SafePoint("before_call", number, index))
            results.append((yield partial(self._make_call, call)))
        turn, closing = Turn(prompt.steers, reply, tuple(results)), SafePoint("before_close", number)
        yield partial(self._ask, closing)
        yield partial(self._watch, closing, turn)
        return turn

    # The three steps that wait, and what each does around its wait

    def _assemble(self) -> Prompt | Awaitable[Prompt]:
        raise NotImplementedError

    def _call_model(self, prompt: Prompt) -> Reply | Awaitable[Reply]:
        raise NotImplementedError

    def _make_call(self, call: ToolCall) -> object:
        raise NotImplementedError

    def _prompt(self, status: str) -> Prompt:
        steers, self._steers = self._steers, []
        return Prompt(self._task, tuple(self._turns), tuple(steers), status)

    def _accept(self, reply: object) -> Reply:
        if not isinstance(reply, Reply):
            raise invalid("use what the model returned", reply, "Return a Reply.")
        self._last_words = reply.text or self._last_words
        self._journal.note("model_replied", text=reply.text)
        return reply

    def _announce(self, call: ToolCall) -> None:
        self._write("tool_called", tool=call.name, id=call.id, arguments=call.arguments)

    def _answer(self, call: ToolCall, outcome: Callable[[], object]) -> object:
        result: object = None
        try:
            result = outcome()
        except BaseException as error:
            result = error_fields(error)
            if not isinstance(error, Exception):
                raise
            self._shell._caught(error, reported=True)
        finally:
            self._write("tool_result", tool=call.name, id=call.id, result=result)
        return self._journal.masked(result)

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

    def _watch(self, point: SafePoint, turn: Turn) -> None:
        if self._watchdog is None:
            return
        calls = zip(turn.reply.calls, turn.results, strict=True)
        if step := self._watchdog.judge([(call.name, call.arguments, result) for call, result in calls]):
            self._write("watchdog", step=step, turns=self._watchdog.turns)
            if step == "frozen":
                self._cancel(point, "stalled")
            self._steer(point, ADVICE[step])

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
        raise NotImplementedError

    def _leave(self) -> None:
        if self._id is None:
            return
        try:
            # A run that failed may never have heard of its halt, and the runs under it still have to.
            self._stopped = self._stopped or self.stopping()
        finally:
            try:
                self._table.leave(self._id)
            except BacklogError as error:
                log.warning("%s cannot leave: %s", self._id, error)

    def _write(self, kind: str, **fields: object) -> None:
        self._journal.write(kind, **fields)


class Run(BaseRun[ExecTool]):
    """One agent's stretch of work. `shell` gives its table, owner and scope, and is closed at the end.

    A root run (`delegated=False`) is not enrolled, so only a Cancel from `interruptions` stops it (D1).
    """

    def drive(self) -> Frozen:
        """Takes turns until the run freezes. Ctrl-C freezes it as failed, and is raised again."""
        self._check_new()
        return self._conclude(self._take_turns)

    def _take_turns(self) -> How:
        self._begin()
        steps, answer = self._steps(), None
        while True:
            try:
                step = steps.send(answer)
            except StopIteration as done:
                how: How = done.value
                return how
            answer = step()

    def _assemble(self) -> Prompt:
        return self._prompt(self._shell.status())

    def _call_model(self, prompt: Prompt) -> Reply:
        return self._accept(self._model(prompt))

    def _make_call(self, call: ToolCall) -> object:
        self._announce(call)
        return self._answer(call, partial(self._use_tool, call))

    def _table_of(self, shell: ExecTool) -> Backlog:
        if not isinstance(shell, ExecTool):
            raise invalid("make the run", shell, "Give the ExecTool that owns its commands.")
        return shell.table

    def _check_waiting(self, function: object, name: str, takes: str) -> None:
        check_callback(function, name, takes)

    def _release(self) -> None:
        self._shell.close()
