"""`threading.Lock` and `threading.RLock`, for actors.

Taking a lock belongs to the stretch of code after it, and releasing it to the stretch before. Only an actor
that asks without waiting could tell otherwise, so a holder stops before its release when one is about to ask.
"""

from backlog_sim.engine.tasks import Actor
from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.shared import ms_of


class Lock:
    def __init__(self, execution: UserExecution, name: str) -> None:
        self.name = name
        self._execution = execution
        self._holder: Actor | None = None
        self._askers = 0
        self._gate = Gate(execution.scheduler)

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        self._execution.enter()
        if timeout == -1:
            return self._take(None if blocking else 0)
        if not blocking:
            raise ValueError("can't specify a timeout for a non-blocking call")
        if timeout < 0:
            raise ValueError("timeout value must be a non-negative number")
        return self._take(ms_of(timeout))

    __enter__ = acquire

    def release(self) -> None:
        self._execution.enter()
        self._give()

    def __exit__(self, *_: object) -> None:
        self._execution.enter()
        self._give()

    def locked(self) -> bool:
        execution = self._execution
        execution.enter()
        held = not self._ask()
        execution.note(f"finds {self.name} {'held' if held else 'free'}")
        execution.leave()
        return held

    def _take(self, timeout_ms: int | None) -> bool:
        execution = self._execution
        if timeout_ms == 0:
            free = self._ask()
        else:
            free = self._gate.wait(Wait(self._is_free, self._awaited, timeout_ms))
            execution.resume()
        if not free:
            execution.note(f"does not get {self.name}")
            execution.leave()
            return False
        self._holder = execution.scheduler.actor
        self._gate.changed()
        execution.note(f"takes {self.name}")
        return True

    def _give(self) -> None:
        self._let_go()
        self._execution.leave()

    def _let_go(self) -> None:
        if self._askers:
            self._execution.pause()
        if self._holder is None:
            raise RuntimeError("release unlocked lock")
        self._holder = None
        self._gate.changed()
        self._execution.note(f"releases {self.name}")

    def _ask(self) -> bool:
        self._askers += 1
        self._execution.pause()
        self._askers -= 1
        return self._holder is None

    def _is_free(self) -> bool:
        return self._holder is None

    def _awaited(self) -> str:
        return f"{self.name}, which {self._holder.name if self._holder else 'nobody'} holds"

    # For a condition

    def _is_owned(self) -> bool:
        return self._holder is not None

    def _suspend(self) -> int:
        self._let_go()
        return 0

    def _restore(self, depth: int) -> None:
        self._take(None)


class RLock(Lock):
    _depth = 0
    """How many times its holder has taken it again."""

    def _take(self, timeout_ms: int | None) -> bool:
        if not self._is_owned():
            return super()._take(timeout_ms)
        self._depth += 1
        self._execution.note(f"takes {self.name} again")
        return True

    def _give(self) -> None:
        if not self._is_owned():
            raise RuntimeError("cannot release un-acquired lock")
        if self._depth:
            self._depth -= 1
            self._execution.note(f"releases {self.name} once")
        else:
            super()._give()

    def _is_owned(self) -> bool:
        return self._holder is self._execution.scheduler.actor

    def _suspend(self) -> int:
        depth, self._depth = self._depth, 0
        self._let_go()
        return depth

    def _restore(self, depth: int) -> None:
        self._take(None)
        self._depth = depth
