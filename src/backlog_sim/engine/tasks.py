"""What the scheduler chooses among, and the greenlets on which actors run."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

from greenlet import greenlet

from backlog_sim.engine.registry import TaskId
from backlog_sim.spec.events import Request


class Abort(BaseException):
    """Unwinds an actor once its execution is over."""


class Interrupted(KeyboardInterrupt):
    """A simulated Ctrl-C."""


class Task:
    """Something that can take a step. An event of a fake process runs in place, as `step()`."""

    __slots__ = ("bit", "name", "seat", "step")

    def __init__(self, name: str, seat: TaskId, step: Callable[[], None] | None) -> None:
        self.name = name
        self.seat = seat
        self.bit = seat.bit
        self.step = step


class Call:
    """An actor's call on a table. Calls nest when a sink or a finalizer makes one."""

    __slots__ = ("caller", "cancelled", "job", "outer", "request", "unsent", "waits")

    def __init__(self, caller: str, request: Request, job: str, outer: "Call | None") -> None:
        self.caller = caller
        self.request = request
        self.job = job
        self.outer = outer
        self.waits = 0
        self.cancelled = False
        """Its task was cancelled during a step, and has not been told yet."""
        self.unsent: list[tuple[str, str, bytes]] = []
        """Job, stream and bytes of its reads since its last look: they tell whose output a chunk is."""


class Actor(Task):
    """Stands for a thread."""

    __slots__ = (
        "background",
        "body",
        "call",
        "done",
        "fresh",
        "held",
        "place",
        "seen",
        "waits_for",
        "worker",
    )

    def __init__(self, name: str, seat: TaskId, body: Callable[[], object]) -> None:
        super().__init__(name, seat, None)
        self.body = body
        self.worker: greenlet | None = None
        self.done = False
        self.background = False
        """It only waits for the others, so a deadlock is not about it."""
        self.fresh = False
        """It has done nothing since it was chosen, so its next scheduling point would repeat that one."""
        self.seen = 0
        """The fingerprint of all that it remembers."""
        self.held: list[Hashable] = []
        """The table locks that it holds, as resources."""
        self.waits_for = ""
        self.call: Call | None = None
        self.place: tuple[int, int] | None = None


class _Idle(threading.local):
    """Starting a greenlet costs as much as twenty switches, so they are used again."""

    def __init__(self) -> None:
        self.workers: list[greenlet] = []


idle = _Idle()


def new_worker() -> greenlet:
    return greenlet(_work)


def _work(play: Callable[[], tuple[greenlet, Any]]) -> None:
    while True:
        target, message = play()
        del play  # an idle worker must not keep its last world alive
        play = target.switch(message)
