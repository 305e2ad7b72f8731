"""The tool through which one run executes commands (T1 to T4, R4)."""

import copy
import inspect
import logging
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar

from backlog.agent import results
from backlog.agent.arguments import TOOLS, inheriting, label, read_arguments, read_command, read_handle
from backlog.agent.results import Fields
from backlog.backlog import Backlog
from backlog.calls import tool_closed
from backlog.errors import BacklogError, invalid
from backlog.names import MemberId, check_owner, check_scope
from backlog.recipient import Recipient
from backlog.values import Backgrounded, Command, Finished, Settled, Verdict, Word, check_callback

log = logging.getLogger("backlog")

OnResult = Callable[[str, str, Verdict | None, Sequence[Finished]], object]
"""Is told of each tool result: the owner, `what`, the call's verdict if it has one, and its `background`."""
Table = TypeVar("Table")


class Request(NamedTuple):
    """The call on the table that one use of the tool comes down to."""

    verb: str
    arguments: tuple[Any, ...]
    what: str
    id: MemberId = MemberId(0)


class BaseExecTool(Generic[Table]):
    """All that the blocking and the asyncio tool share, which is all but making the calls."""

    def __init__(
        self,
        table: Table,
        owner: str,
        scope: str,
        *,
        cwd: Word | None = None,
        pass_env: Iterable[str] | None = None,
        on_result: OnResult | None = None,
    ) -> None:
        """`cwd` is where commands start. `pass_env` names the only variables that they inherit."""
        self._check_table(table)
        check_owner(owner)
        check_scope(scope)
        self._pass_env = None if pass_env is None else tuple(pass_env)
        if isinstance(pass_env, str) or not all(isinstance(name, str) for name in self._pass_env or ()):
            raise invalid("use pass_env", pass_env, "Give a list of names, such as ['PATH', 'HOME'].")
        if on_result is not None:
            check_callback(on_result, "on_result", "the owner, `what`, the verdict and the background")
        self.table = table
        self.owner = owner
        self.scope = scope
        self._cwd = None if cwd is None else os.fspath(cwd)
        self._on_result = on_result
        self._release = weakref.finalize(self, self._releaser(), owner)

    @staticmethod
    def definitions() -> list[dict[str, Any]]:
        """For a model's tool list: each tool's `name`, `description` and JSON Schema, `input_schema`."""
        return [{"name": name, **copy.deepcopy(tool)} for name, tool in TOOLS.items()]

    def _check_table(self, table: Table) -> None:
        raise NotImplementedError

    def _releaser(self) -> Callable[[str], object]:
        raise NotImplementedError

    def _check_open(self) -> None:
        if not self._release.alive:  # nothing would ever release this command
            raise tool_closed()

    def _recipient(self) -> Recipient:
        release = self._release
        return Recipient(self.owner, lambda: not release.alive)

    def _starting(self, command: Command, what: str | None) -> Request:
        self._check_open()
        what = label(str(command)) if what is None else what
        command = inheriting(command, self._cwd, self._pass_env)
        return Request("run", (self.owner, self.scope, what, command), what)

    def _request(self, name: str, sent: object) -> Request:
        self._check_open()
        arguments = read_arguments(name, sent)
        if name == "exec":
            return self._starting(read_command(arguments), label(arguments.get("what", "")) or None)
        if name == "exec_status":
            return Request("standing", (self.scope,), name)
        id = read_handle(arguments)
        return Request(name.removeprefix("exec_"), (self.owner, id), str(id), id)

    def _caught(self, error: Exception, *, reported: bool) -> None:
        if isinstance(self.table, Backlog):
            self.table._caught(error, reported=reported)

    def _tail(self, harvest: Callable[..., list[Finished]], answer: object) -> list[Finished]:
        if not self._release.alive:  # what the owner has now was started through its next tool
            return []
        try:
            return harvest(skip=answer.id if isinstance(answer, Backgrounded) else None)
        except BacklogError:  # it has put back what it took, and must not cost the result in hand
            return []

    def _result(self, request: Request, answer: Any, tail: Sequence[Finished]) -> Fields:
        if self._on_result is not None:
            verdict = answer if isinstance(answer, Settled | Backgrounded) else None
            try:
                self._on_result(self.owner, request.what, verdict, tail)
            except Exception as error:
                self._caught(error, reported=False)
                log.exception("on_result failed for %r", self.owner)
        match request.verb:
            case "standing":
                delivered = {row.id for row in tail}
                fields = results.status_fields([member for member in answer if member.id not in delivered])
            case "peek":
                fields = results.peek_fields(request.id, answer)
            case "stop":
                fields = results.stop_fields(request.id, answer)
            case _:
                fields = results.verdict_fields(answer)
        return results.with_background(fields, tail)


class ExecTool(BaseExecTool[Backlog]):
    """Closing the tool, or dropping it, releases its run."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, command: Command, what: str | None = None) -> Fields:
        """Runs the command. The run's finished commands follow its result, under `background`."""
        return self._make(self._starting(command, what))

    def invoke(self, name: str, arguments: object = None) -> Fields:
        """Answers a model's call of one of the `definitions`. A `BacklogError` becomes the result."""
        try:
            return self._make(self._request(name, arguments))
        except BacklogError as error:
            return results.error_fields(error)

    def tools(self) -> dict[str, Callable[[object], Fields]]:
        """`invoke` as one callable for each name."""
        return {name: partial(self.invoke, name) for name in TOOLS}

    def status(self) -> str:
        """One line that lists the members under the run's scope."""
        return results.status_line(self.table.standing(self.scope))

    def close(self) -> None:
        self._release()

    def _check_table(self, table: Backlog) -> None:
        if inspect.iscoroutinefunction(table.run):
            raise invalid("use the table", table, "Give its `blocking`, or use an AsyncExecTool.")

    def _releaser(self) -> Callable[[str], object]:
        return self.table.release

    def _make(self, request: Request) -> Fields:
        recipient = self._recipient()
        arguments = request.arguments
        if request.verb in ("run", "wait"):
            arguments = (recipient, *arguments[1:])
        try:
            answer = getattr(self.table, request.verb)(*arguments)
            return self._result(request, answer, self._tail(partial(self.table.harvest, recipient), answer))
        except BaseException:
            self.table._put_back(recipient)
            raise
