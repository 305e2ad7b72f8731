"""What the scheduler chooses among."""

from collections.abc import Callable, Hashable

from backlog_sim.engine.registry import TaskId
from backlog_sim.engine.workers import Worker

LIKELY, POSSIBLE, UNLIKELY = 2, 3, 6
"""Weights, by which a search orders its preemptions."""


class Abort(BaseException):
    """Unwinds an actor once its execution is over."""


class Interrupted(KeyboardInterrupt):
    """A simulated Ctrl-C."""


class Task:
    """Something that can take a step. A plain task's step is one call of `step`, which never blocks."""

    __slots__ = ("bit", "id", "name", "progress", "site", "step", "waits_for", "weight")

    def __init__(self, name: str, id: TaskId, step: Callable[[], None] | None) -> None:
        self.name = name
        self.id = id
        self.bit = id.bit
        self.step = step
        self.progress = 0
        """How far it has come, if its program counts that. Shrinking ties deviations to it."""
        self.site: Hashable = None
        """Where in its code it stands, if its program says so."""
        self.weight = LIKELY
        """How unlikely it is that preempting it there matters."""
        self.waits_for: str | Callable[[], str] = ""
        """For the report of a deadlock. Text that changes while it waits is given as a function."""

    def awaited(self) -> str:
        return self.waits_for if isinstance(self.waits_for, str) else self.waits_for()


class Actor(Task):
    """A thread of control. Its step is a stretch of `body`, from one scheduling point to the next."""

    __slots__ = ("background", "body", "done", "fresh", "held", "place", "seen", "worker")

    def __init__(self, name: str, id: TaskId, body: Callable[[], object]) -> None:
        super().__init__(name, id, None)
        self.body = body
        self.worker: Worker | None = None
        self.done = False
        self.background = False
        """It only waits for the others, so a deadlock is not about it."""
        self.fresh = False
        """It has done nothing since it was chosen, so its next scheduling point would repeat that one."""
        self.seen = 0
        """The fingerprint of all that it remembers."""
        self.held: list[Hashable] = []
        """The locks that it holds, as resources. A step that ends while it holds one writes it."""
        self.place: tuple[int, int] | None = None
        """The line and column of its script that it has come to."""
