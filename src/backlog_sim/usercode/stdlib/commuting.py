"""Whether the next step of a preempted thread commutes with what the other threads do meanwhile.

A step that only reads, and takes or releases locks, commutes with any other, however opaque, that leaves the
values that it reads as they are and calls on none of those locks. Both are seen afterwards. A step that
writes commutes only with one that is foreseen too, and does not touch what it writes.
"""

from backlog_sim.engine.tasks import Task
from backlog_sim.usercode.stdlib.foresight import Footprint, footprint_of
from backlog_sim.usercode.stdlib.simthread import SimThread
from backlog_sim.usercode.stdlib.state import ExecutionState

MOST_FAILURES = 2
"""A place whose step was opaque this many times, and never foreseen, is not tried again."""


class ThreadStep:
    __slots__ = ("__weakref__", "_footprint", "_thread")

    def __init__(self, thread: SimThread, footprint: Footprint) -> None:
        self._thread, self._footprint = thread, footprint

    def may_commute(self, other: Task) -> bool:
        thread = self._thread.execution.threads.get(other)  # type: ignore[call-overload]
        if thread is None or not self._footprint.writes:
            return thread is not None
        its = _footprint(thread)
        return its is not None and self._footprint.writes.isdisjoint(its.reads | its.writes)

    def has_commuted(self) -> bool:
        thread, footprint = self._thread, self._footprint
        if thread.scheduler.actor.done:  # its thread-local values have yet to be finalized
            return False
        return (
            _is_undisturbed(thread)
            and footprint.locks <= thread.execution.unused_locks
            and footprint.reads_the_same()
        )


def foresee(execution: ExecutionState[SimThread], task: Task) -> ThreadStep | None:
    thread = execution.threads.get(task)  # type: ignore[call-overload]
    if thread is None or thread.position is None or (footprint := _footprint(thread)) is None:
        return None
    execution.unused_locks |= footprint.locks
    step = ThreadStep(thread, footprint)
    thread.position = *thread.position[:2], step
    return step


def _footprint(thread: SimThread) -> Footprint | None:
    if thread.position is None or not _is_undisturbed(thread):
        return None
    frame, taking = thread.position[:2]
    failures, place = thread.execution.search.opaque_steps, (id(frame.f_code), frame.f_lasti)
    if failures.get(place, 0) >= MOST_FAILURES:
        return None
    footprint = footprint_of(thread, frame, taking)
    if footprint is not None:
        failures[place] = -1
    elif failures.get(place, 0) >= 0:
        failures[place] = failures.get(place, 0) + 1
    return footprint


def _is_undisturbed(thread: SimThread) -> bool:
    """A handler would run first. And the condition of a thread that is parked looks at every state."""
    return not (thread.signals or thread.pacing.parked or thread.pacing.guests)
