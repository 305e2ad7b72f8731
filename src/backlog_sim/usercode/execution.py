"""State of one execution of a user's function, and the switch between its code and the scheduler."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

from greenlet import getcurrent

from backlog_sim.engine.events import Event
from backlog_sim.engine.failure import Failure
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.tasks import Abort, Actor
from backlog_sim.usercode.patching import thread_id
from backlog_sim.usercode.shared import Shared
from backlog_sim.usercode.sources import raised_at, source_of, stack_of, their_part

if TYPE_CHECKING:
    from backlog_sim.simos.system import System  # it needs the signals of POSIX

MOST_ABORTS = 200
"""An actor that is still calling us after this many is catching them in a loop."""
_new = tuple.__new__


class UserExecution:
    system: "System | None" = None
    """The simulated system under the standard library, with `stdlib=True`."""
    if_blocked = "Use `stdlib=True`, or give it the world's lock, event, condition or queue."
    locates_waits = False
    """Whether its deadlocks already say at which line each actor waits."""

    __slots__ = (
        "_aborts", "_counts", "_max_steps", "_on_resume", "_sources", "_thread_id", "acting", "closer",
        "ended", "fine", "origins", "plain", "scheduler", "unjoined", "waited_outside",
    )  # fmt: skip

    def __init__(self, scheduler: Scheduler, max_steps: int, on_resume: Callable[[int], None] | None) -> None:
        """`on_resume` is told the time whenever the user's code is about to run."""
        self.scheduler = scheduler
        self.plain = Shared(scheduler, "plain objects")
        self.fine = False
        """Whether others may run after each operation, as well as before it."""
        self.ended = False
        """Every actor has finished or been unwound."""
        self.waited_outside = ""
        """Where an actor was blocked for a while on something real."""
        self.acting = 0
        """How many of the user's actors have yet to finish."""
        self.closer: Actor | None = None
        """Closes the tables. It is woken when the user's actors have all finished."""
        self.origins: dict[Actor, str] = {}
        """Where each actor was started."""
        self.unjoined: dict[Actor, BaseException] = {}
        """What actors have raised that no `join` has passed on."""
        self._sources: dict[Actor, str] = {}
        self._counts: dict[tuple[str, str], int] = {}
        self._aborts: dict[Actor, int] = {}
        self._max_steps = max_steps
        self._on_resume = on_resume
        self._thread_id = thread_id()
        # `enter` meets its limit first, and has a stack to show.
        scheduler.configure(2 * max_steps, run_to_end=True)
        scheduler.on_teardown(self._end)

    def name(self, stem: str, among: str) -> str:
        """`lock`, then `lock#2`."""
        count = self._counts[among, stem] = self._counts.get((among, stem), 0) + 1
        return stem if count == 1 else f"{stem}#{count}"

    # In and out

    def check(self) -> Actor:
        """The running actor, if it may go on."""
        if self.scheduler.verdict.over or not self.is_running:
            self._refuse()
        return self.scheduler.actor

    def enter(self) -> Actor:
        """The user's code has made a call that is a step in the timeline. Logs its line."""
        scheduler, actor = self.scheduler, self.check()
        source = self._sources[actor] = source_of(sys._getframe(2)) or self.origins.get(actor, "")
        if source:
            scheduler.log.append(_new(Event, ("step", actor.name, "", source, False, False)))
        if scheduler.state.tracking:  # so that code which goes another way on the same schedule is noticed
            scheduler.state.remember(source)
        if scheduler.steps > self._max_steps:
            advice = (
                "If it waits in a loop, let it wait on an event or sleep: an actor that can always run stops "
                "time. If it is just long, raise `max_steps`."
            )
            message = f"{actor.name} is still going after {self._max_steps:,} steps"
            scheduler.fail(Failure("livelock", message, details=(advice, stack_of(sys._getframe()))))
        return actor

    def note(self, text: str) -> None:
        scheduler = self.scheduler
        scheduler.log.append(_new(Event, ("note", scheduler.actor.name, "", text, False, False)))
        if scheduler.state.tracking:
            scheduler.state.remember(text)

    def resume(self) -> None:
        """Records that the user's code runs in this step, and so may touch any of the user's objects."""
        if self.scheduler.state.tracking:
            self.plain.write()
        if self._on_resume is not None:
            self._on_resume(self.scheduler.clock.now_ms)

    def pause(self) -> None:
        self.scheduler.point()
        self.resume()

    def leave(self) -> None:
        """Back to the user's code, from an operation that another actor could notice."""
        if self.fine:
            self.scheduler.point()
        self.resume()

    @property
    def is_running(self) -> bool:
        """Whether the caller is one of this execution's actors."""
        actor = self.scheduler.actor
        return actor is not None and getcurrent() is actor.worker

    @property
    def running_id(self) -> int:
        """Of the real thread on which the running actor is."""
        return self._thread_id

    @property
    def progress(self) -> int:
        """It grows for as long as actors come to scheduling points."""
        return self.scheduler.steps + getattr(self.scheduler.actor, "progress", 0)

    def started(self) -> None:
        """The world has started an actor."""

    def unswitched(self) -> AbstractContextManager[None]:
        """For our own calls into code that would otherwise have a scheduling point at each line."""
        return nullcontext()

    # Ending

    def finished(self) -> None:
        self.acting -= 1
        if not self.acting:
            for actor, error in self.unjoined.items():
                self.scheduler.fail(crash_of(actor.name, error, ", and nothing joined it"))
            if self.closer is not None:
                self.scheduler.wake_at_quiescence(self.closer)

    def raised(self, error: BaseException) -> None:
        if source := raised_at(error):
            self.scheduler.log.append(Event("step", self.scheduler.actor.name, "", source))
        self.note(f"raises {type(error).__name__}")

    def crash(self, error: BaseException) -> NoReturn:
        if not self.scheduler.verdict.over:
            self.raised(error)
        self.scheduler.fail(crash_of(self.scheduler.actor.name, error))

    def forbid(self, message: str, frame: FrameType | None) -> NoReturn:
        """Fails the execution, whatever becomes of the error that it raises."""
        if not self.scheduler.verdict.over:
            self.note("leaves the simulation")
            self.scheduler.verdict.fail(Failure("unsupported", message, details=(stack_of(frame),)))
        raise RuntimeError(message)

    def abandon(self) -> None:
        """Leaves the running actor where it stands, for good."""
        actor = self.scheduler.actor
        # Its own frame keeps the greenlet alive. Collecting it would throw into it once more.
        _worker, actor.worker = actor.worker, None
        self.scheduler.workers.main.switch(None)

    def _refuse(self) -> NoReturn:
        if self.ended:
            raise RuntimeError(
                "this belongs to an execution that is over: make locks, tables and whatever holds them "
                "inside the function that is explored"
            )
        if not self.is_running:
            self.forbid("the world was used from a real thread or greenlet, not an actor", sys._getframe())
        actor = self.scheduler.actor
        self._aborts[actor] = self._aborts.get(actor, 0) + 1
        if self._aborts[actor] > MOST_ABORTS:
            self.abandon()
        raise Abort

    def _end(self) -> None:
        self.ended = True
        failure = self.scheduler.verdict.failure
        if failure is None:
            return
        if failure.kind == "deadlock" and self._sources and not self.locates_waits:
            places = {actor.name: f", at {source}" for actor, source in self._sources.items() if source}
            waits = [line + places.get(line.partition(" waits for ")[0], "") for line in failure.details]
            failure = replace(failure, details=tuple(waits))
        lost = [(actor, error) for actor, error in self.unjoined.items() if error is not failure.exception]
        if lost and failure.kind in ("deadlock", "livelock"):  # the others were waiting for it
            actor, error = lost.pop(0)
            failure = replace(
                crash_of(actor.name, error, f", and then {failure.message}"), details=failure.details
            )
        earlier = [f"Before that, {crash_of(actor.name, error).message}" for actor, error in lost]
        if self.waited_outside and len(self.scheduler.actors) > 1:
            earlier.append(
                f"At {self.waited_outside} a call worked or blocked outside the simulation, as on "
                "a locked database, and no other thread could run meanwhile. The failure may come of that."
            )
        self.scheduler.verdict.failure = replace(failure, details=(*failure.details, *earlier))


def crash_of(who: str, error: BaseException, then: str = "") -> Failure:
    error.__traceback__ = their_part(error.__traceback__)
    place = f" at {source}" if (source := raised_at(error)) else ""
    said, *more = str(error).splitlines() or [""]
    message = f"{who} raised {type(error).__name__}{place}{then}{said and f': {said}'}"
    return Failure("crash", message, details=tuple(more), exception=error)
