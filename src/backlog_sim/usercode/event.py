"""`threading.Event`, for actors."""

from backlog_sim.engine.waiting import Gate, Wait
from backlog_sim.usercode.execution import UserExecution
from backlog_sim.usercode.shared import Shared, ms_of


class Event:
    def __init__(self, scene: UserExecution, name: str) -> None:
        self.name = name
        self._scene = scene
        self._shared = Shared(scene.scheduler, name)
        self._gate = Gate(scene.scheduler)
        self._flag = False
        self._sets = 0

    def is_set(self) -> bool:
        flag = self._look()
        self._scene.note(f"finds {self.name} {'set' if flag else 'clear'}")
        self._scene.leave()
        return flag

    def set(self) -> None:
        self._change(True)

    def clear(self) -> None:
        self._change(False)

    def wait(self, timeout: float | None = None) -> bool:
        scene = self._scene
        timeout_ms = ms_of(timeout)
        flag, sets = self._look(), self._sets
        if flag or timeout_ms == 0:
            scene.note(f"finds {self.name} {'set' if flag else 'clear'}")
        else:
            scene.note(f"waits for {self.name}")
            # True even if it is clear again by now.
            flag = self._gate.wait(Wait(lambda: self._sets != sets, f"{self.name} to be set", timeout_ms))
            self._shared.read()
            scene.note(f"is woken by {self.name}" if flag else f"gives up on {self.name}")
        scene.leave()
        return flag

    def _look(self) -> bool:
        self._scene.enter()
        self._scene.scheduler.point()
        self._shared.read()
        return self._flag

    def _change(self, flag: bool) -> None:
        self._look()
        if flag != self._flag:
            self._shared.write()
            self._flag = flag
            self._sets += flag
            self._gate.changed()
        self._scene.note(f"{'sets' if flag else 'clears'} {self.name}")
        self._scene.leave()
