"""`threading.Event`, for actors."""

from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.shared import Shared, ms_of


class Event:
    def __init__(self, execution: UserExecution, name: str) -> None:
        self.name = name
        self._execution = execution
        self._shared = Shared(execution.scheduler, name)
        self._gate = Gate(execution.scheduler)
        self._flag = False
        self._sets = 0

    def is_set(self) -> bool:
        flag = self._look()
        self._execution.note(f"finds {self.name} {'set' if flag else 'clear'}")
        self._execution.leave()
        return flag

    def set(self) -> None:
        self._change(True)

    def clear(self) -> None:
        self._change(False)

    def wait(self, timeout: float | None = None) -> bool:
        execution = self._execution
        timeout_ms = ms_of(timeout)
        flag, sets = self._look(), self._sets
        if flag or timeout_ms == 0:
            execution.note(f"finds {self.name} {'set' if flag else 'clear'}")
        else:
            execution.note(f"waits for {self.name}")
            # True even if it is clear again by now.
            flag = self._gate.wait(Wait(lambda: self._sets != sets, f"{self.name} to be set", timeout_ms))
            self._shared.read()
            execution.note(f"is woken by {self.name}" if flag else f"gives up on {self.name}")
        execution.leave()
        return flag

    def _look(self) -> bool:
        self._execution.enter()
        self._execution.scheduler.point()
        self._shared.read()
        return self._flag

    def _change(self, flag: bool) -> None:
        self._look()
        if flag != self._flag:
            self._shared.write()
            self._flag = flag
            self._sets += flag
            self._gate.changed()
        self._execution.note(f"{'sets' if flag else 'clears'} {self.name}")
        self._execution.leave()
