"""An actor, as the code that started it sees it."""

from collections.abc import Callable
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Generic, TypeVar

from backlog_sim.engine.tasks import Abort
from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.usercode.errors import ends_the_test, is_failed_check, refuse_lazy
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.shared import ms_of

__tracebackhide__ = True  # pytest then goes straight from a `join` to what the actor raised

T = TypeVar("T")
_LAZY = (CoroutineType, GeneratorType, AsyncGeneratorType)


class Thread(Generic[T]):
    def __init__(
        self,
        execution: UserExecution,
        name: str,
        body: Callable[[], T],
        origin: str | None,
        ours: bool = False,
    ) -> None:
        """The first actor has no `origin`, and nobody to join it. `ours`: the body is a table's method."""
        self.name = execution.name(name, "actor")
        self._execution = execution
        self._body: Callable[[], T] | None = body
        self._joinable = origin is not None
        self._ours = ours
        self._done = False
        self._result: T = None  # type: ignore[assignment]  # read only once it is done
        self._error: BaseException | None = None
        self._gate = Gate(execution.scheduler)
        self._actor = execution.scheduler.add_actor(self.name, self._live)
        execution.origins[self._actor] = origin or ""
        execution.acting += 1
        execution.started()

    def join(self, timeout: float | None = None) -> T:
        """Returns what the actor returned, or raises what it raised. After a timeout it returns None."""
        execution = self._execution
        if execution.enter() is self._actor:
            raise RuntimeError("cannot join current thread")
        wait = Wait(lambda: self._done, f"{self.name} to finish", ms_of(timeout))
        done = (self._done and not execution.fine) or self._gate.wait(wait)
        execution.resume()
        execution.note(f"joins {self.name}" if done else f"gives up joining {self.name}")
        if self._error is not None:
            execution.unjoined.pop(self._actor, None)
            raise self._error
        return self._result

    def is_alive(self) -> bool:
        execution = self._execution
        execution.enter()
        execution.pause()
        alive = not self._done
        execution.note(f"finds {self.name} {'alive' if alive else 'finished'}")
        if alive:
            execution.leave()
        return alive

    def _live(self) -> None:
        execution = self._execution
        try:
            self._run()
        except BaseException as error:
            if ends_the_test(error):
                if isinstance(error, Abort):
                    raise
                execution.scheduler.escape(error)
            if execution.scheduler.verdict.over or is_failed_check(error) or not self._joinable:
                execution.crash(error)
            execution.raised(error)
            self._error = execution.unjoined[self._actor] = error
        execution.check()
        execution.plain.write()
        self._done = True
        self._gate.changed()
        execution.finished()

    def _run(self) -> None:
        """The body is let go of here, so that what it alone held is finalized while the actor lives."""
        body, self._body = self._body, None
        assert body is not None
        if self._ours:
            self._actor.fresh = True
        else:
            self._execution.resume()
        self._result = body()
        if isinstance(self._result, _LAZY):
            try:
                refuse_lazy(self._result)
            except TypeError as error:
                self._execution.scheduler.escape(error)
