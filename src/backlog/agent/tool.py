"""The tool through which one run executes commands (T1 to T4, R4)."""

import inspect
import logging
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import MethodType
from typing import Any, Generic, NamedTuple, Self, TypeVar

from backlog.agent import results
from backlog.agent.arguments import inheriting, label, read_arguments, read_command, read_handle
from backlog.agent.definitions import DEFAULT_SHELL, for_api, tools_for
from backlog.agent.results import Fields
from backlog.agent.staging import Staging, Start
from backlog.backlog import Backlog
from backlog.calls import tool_closed
from backlog.errors import BacklogError, invalid
from backlog.names import MemberId, check_owner, check_scope
from backlog.recipient import Recipient
from backlog.stages import Stages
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
    start: Start = Start()

    @property
    def keywords(self) -> dict[str, Any]:
        return {"start": self.start.cursor.offsets} if any(self.start.cursor.offsets) else {}


class _OnClassOrInstance:
    """A method whose `self` is the class when it is called on the class."""

    def __init__(self, function: Callable[..., list[dict[str, Any]]]) -> None:
        self.__func__, self.__doc__ = function, function.__doc__

    def __get__(self, instance: object, owner: type) -> Callable[..., list[dict[str, Any]]]:
        return MethodType(self.__func__, owner if instance is None else instance)


class BaseExecTool(Generic[Table]):
    """All that the blocking and the asyncio tool share, which is all but making the calls."""

    _tools = tools_for()
    _stages = Stages()
    _staging: Staging | None = None

    def __init__(
        self,
        table: Table,
        owner: str,
        scope: str,
        *,
        cwd: Word | None = None,
        pass_env: Iterable[str] | None = None,
        on_result: OnResult | None = None,
        shell: Word = DEFAULT_SHELL,
        stages: Stages | None = None,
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
        if not isinstance(stages, Stages | None):
            raise invalid(
                "use the stages", stages, "Give a backlog.stages.Stages, such as Stages.standard()."
            )
        self._shell = Command.shell("", shell=shell).argv[0]
        self._stages = on = stages or self._stages
        if stages is not None or self._shell != DEFAULT_SHELL:
            self._tools = tools_for(self._shell, extended=on.extended, offloads=on.budget is not None)
        self.table = table
        if on.sieve or on.budget or on.redactor or on.clock is not None or on.extended:
            self._staging = Staging(on, partial(self._blocking().peek, owner))
        self.owner = owner
        self.scope = scope
        self._cwd = None if cwd is None else os.fspath(cwd)
        self._on_result = on_result
        self._release = weakref.finalize(self, self._blocking().release, owner)

    @_OnClassOrInstance
    def definitions(self, api: str | None = None) -> list[dict[str, Any]]:
        """For a model's tool list: each tool's `name`, `description` and JSON Schema, `input_schema`.

        With an `api`, in the strict form that it takes. On the class, those of a tool with no options.
        """
        return for_api(self._tools, api)

    def _check_table(self, table: Table) -> None:
        raise NotImplementedError

    def _blocking(self) -> Backlog:
        raise NotImplementedError

    def _check_open(self) -> None:
        if not self._release.alive:  # nothing would ever release this command
            raise tool_closed()

    def _recipient(self) -> Recipient:
        release = self._release
        return Recipient(self.owner, lambda: not release.alive)

    def _starting(self, command: Command, what: str | None, *, cut: bool = False) -> Request:
        self._check_open()
        cut = cut or what is None
        command = inheriting(command, self._cwd, self._pass_env)
        start = Start() if self._staging is None else self._staging.starting(command)
        # Masked before it is cut, which could leave half a secret.
        what = self._masked(self._name(command) if what is None else what)
        what = label(what) if cut else what
        return Request("run", (self.owner, self.scope, what, command), what, start=start)

    def _name(self, command: Command) -> str:
        is_line = isinstance(command, Command) and command.argv[:-1] == (self._shell, "-c")
        return command.argv[-1] if is_line else str(command)

    def _masked(self, text: str) -> str:
        return self._staging.mask(text) if self._staging and isinstance(text, str) else text

    def _request(self, name: str, sent: object) -> Request:
        self._check_open()
        arguments = read_arguments(self._tools, name, sent)
        if name == "exec":
            return self._starting(
                read_command(arguments, self._shell), arguments.get("what") or None, cut=True
            )
        if name == "exec_status":
            return Request("standing", (self.scope,), name)
        if name == "exec_read":
            return Request("read", (arguments,), name)
        id = read_handle(arguments)
        start = Start(cursor=self._staging.cursor(id)) if self._staging and arguments.get("new") else Start()
        return Request(name.removeprefix("exec_"), (self.owner, id), str(id), id, start)

    def _caught(self, error: Exception, *, reported: bool) -> None:
        """See `Backlog._caught`. `reported` says that the caller is told of the error in some result."""
        if isinstance(self.table, Backlog):
            self.table._caught(error, reported=reported)

    def _tail(self, harvest: Callable[..., list[Finished]], answer: object) -> list[Finished]:
        """The finished commands that follow this answer, as its `background` (T2, T3)."""
        if not self._release.alive:  # what the owner has now was started through its next tool
            return []
        try:
            return harvest(skip=answer.id if isinstance(answer, Backgrounded) else None)
        except BacklogError:  # it has put back what it took, and must not cost the result in hand
            return []

    def _tell(self, request: Request, answer: object, tail: Sequence[Finished]) -> None:
        if self._on_result is not None:
            verdict = answer if isinstance(answer, Settled | Backgrounded) else None
            try:
                self._on_result(self.owner, request.what, verdict, tail)
            except Exception as error:
                self._caught(error, reported=False)
                log.exception("on_result failed for %r", self.owner)

    def _result(self, request: Request, answer: Any, tail: Sequence[Finished]) -> Fields:
        if request.verb == "standing":
            delivered = {row.id for row in tail}
            answer = [member for member in answer if member.id not in delivered]
        if self._staging is not None:
            return self._staging.result(request.verb, request.id, request.start, answer, tail)
        match request.verb:
            case "standing":
                fields = results.status_fields(answer)
            case "peek":
                fields = results.peek_fields(request.id, answer)
            case "stop":
                fields = results.stop_fields(request.id, answer)
            case _:
                fields = results.verdict_fields(answer)
        return results.with_background(fields, tail)

    def _error(self, error: BacklogError) -> Fields:
        fields = results.error_fields(error)
        return fields if self._staging is None else self._staging.error(fields)

    def _status(self) -> str:
        members = self._blocking().standing(self.scope)
        return results.status_line(members) if self._staging is None else self._staging.status(members)

    def _drop_offloads(self) -> None:
        if self._staging is not None:
            self._staging.close()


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
            return self._error(error)

    def tools(self) -> dict[str, Callable[[object], Fields]]:
        """`invoke` as one callable for each name."""
        return {name: partial(self.invoke, name) for name in self._tools}

    def status(self) -> str:
        """One line that lists the members under the run's scope."""
        return self._status()

    def close(self) -> None:
        self._release()
        self._drop_offloads()

    def _check_table(self, table: Backlog) -> None:
        if not hasattr(table, "run"):  # not `isinstance`: the simulator gives tables that forward
            raise invalid("use the table", table, "Give a Backlog.")
        if inspect.iscoroutinefunction(table.run):
            raise invalid("use the table", table, "Give its `blocking`, or use an AsyncExecTool.")

    def _blocking(self) -> Backlog:
        return self.table

    def _make(self, request: Request) -> Fields:
        recipient = self._recipient()
        arguments = request.arguments
        if request.verb in ("run", "wait"):
            arguments = (recipient, *arguments[1:])
        try:
            answerer = self._staging if request.verb == "read" else self.table
            answer = getattr(answerer, request.verb)(*arguments, **request.keywords)
            tail = self._tail(partial(self.table.harvest, recipient), answer)
            result = self._result(request, answer, tail)
            self._tell(request, answer, tail)
            return result
        except BaseException:
            self.table._put_back(recipient)
            raise
