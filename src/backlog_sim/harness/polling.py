"""Fails an execution as soon as it is certain to poll its way past the limit on steps.

To get there would take a minute and gigabytes. A huge window is no mistake by itself, as a halt or an exit
may cut it short, so this waits for a stretch of nothing but idle polls, and then looks at what is to come.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from backlog_sim.engine.failure import Failure
from backlog_sim.engine.scheduler import MAX_STEPS, Scheduler
from backlog_sim.engine.tasks import Actor
from backlog_sim.spec.events import Request

STRETCH = 128
"""The waits between two looks ahead."""
_IDLE = ("turn", "time", "wait", "poll", "lock", "read", "note")


def too_many_polls(cause: str, place: tuple[int, int] | None) -> Failure:
    message = f"{cause}, which would pass the limit of {MAX_STEPS:,} steps in one execution"
    advice = (
        "Each idle poll takes up to four steps. For a long wait, use fewer `polls` and a longer interval."
    )
    return Failure("livelock", message, place=place, details=(advice,))


class _Poller(NamedTuple):
    polls_left: int
    began_ms: int
    period_ms: int
    """From one wait to the next: the interval, and any stall."""
    wakes_ms: int
    waits: int
    """In this stretch. Only by its second has it looked at all that came before the stretch."""


class PollingLimit:
    def __init__(self, scheduler: Scheduler, is_fault_to_come: Callable[[], bool]) -> None:
        self._scheduler = scheduler
        self._is_fault_to_come = is_fault_to_come
        self._begin_stretch()

    def before_wait(self, request: Request, waits: int) -> None:
        """`waits` is how many the running actor's call has made."""
        scheduler = self._scheduler
        if request.polls is None:
            return
        earlier, now_ms = self._pollers.get(scheduler.actor), scheduler.clock.now_ms
        self._pollers[scheduler.actor] = _Poller(
            request.polls - waits - 1,
            now_ms,
            max(request.interval_ms, now_ms - earlier.began_ms if earlier else 0),
            now_ms + request.interval_ms,
            1 + (earlier.waits if earlier else 0),
        )
        self._waits += 1
        if self._waits < STRETCH + 2 * len(self._pollers):
            return
        polls = self._certain_polls()
        if scheduler.steps + polls * (scheduler.steps - self._steps) // self._waits > MAX_STEPS:
            cause = f"nothing can happen for the next {polls:,} polls"
            scheduler.fail(too_many_polls(cause, scheduler.actor.place))
        self._begin_stretch()

    def _begin_stretch(self) -> None:
        self._pollers: dict[Actor, _Poller] = {}
        self._waits, self._steps, self._logged = 0, self._scheduler.steps, len(self._scheduler.log)

    def _certain_polls(self) -> int:
        scheduler, now_ms = self._scheduler, self._scheduler.clock.now_ms
        pollers = {actor: poller for actor, poller in self._pollers.items() if poller.waits > 1}
        if (
            any(event.kind not in _IDLE for event in scheduler.log[self._logged :])
            or scheduler.ready & ~sum([actor.bit for actor in pollers])
            or self._is_fault_to_come()
        ):
            return 0
        own = [poller.wakes_ms for actor, poller in pollers.items() if actor is not scheduler.actor]
        timers = Counter(scheduler.clock.pending_ms()) - Counter(own)
        closings = [poller.wakes_ms + poller.polls_left * poller.period_ms for poller in pollers.values()]
        quiet_ms = min([*timers, *closings]) - now_ms
        return sum([quiet_ms // poller.period_ms for poller in pollers.values()])
