"""Shrinks a long schedule, in which taking out one deviation would shift the numbers of all the later ones.

So a deviation is tied to how far the task that it follows has come, and not to the number of its choice.
"""

from collections.abc import Mapping

from backlog_sim.engine.executor import Execution, Executor
from backlog_sim.engine.replay import Follower
from backlog_sim.engine.scheduler import Scheduler
from backlog_sim.engine.shrink import fails_alike

Anchor = tuple[int, int, int]
"""The task that ran last, its progress, and how many choices came at that progress before."""


class AnchoredFollower(Follower):
    def __init__(
        self, turns: dict[int, str], anchored: Mapping[Anchor, str], put_off: Anchor | None = None
    ) -> None:
        """The preemption at `put_off` is not made. Its task runs at the next choice that costs nothing."""
        super().__init__(turns, lenient=True)
        self.anchors: dict[Anchor, str] = {}
        """Of the deviations that it took."""
        self.switches: dict[Anchor, str] = {}
        """Those, and the plain choices at which the task that ran last could not go on."""
        self._all_turns = turns
        self._anchored = anchored
        self._put_off = put_off
        self._owed = ""
        self._repeats: dict[tuple[int, int], int] = {}

    def __call__(self, scheduler: Scheduler, enabled: int) -> int:
        last = scheduler.tasks.get(scheduler.last)
        place = scheduler.last, last.progress if last else 0
        anchor = *place, self._repeats.get(place, 0)
        self._repeats[place] = anchor[2] + 1
        name = self._anchored.get(anchor)
        if anchor == self._put_off:
            self._owed, name = name or "", None
        elif self._owed and not (enabled & scheduler.last or scheduler.picking):
            self._owed, name = "", self._owed
        others = enabled & ~scheduler.last & ~scheduler.costly
        if name and others and not (scheduler.picking or enabled & scheduler.task_ids[name].bit):
            name = scheduler.tasks[
                scheduler.plain_choice(others)
            ].name  # the switch may matter, not its target
        if name:
            self._all_turns[self.count] = name
        bit = super().__call__(scheduler, enabled)
        if self.count - 1 in self.deviations:
            self.anchors[anchor] = self.switches[anchor] = self.deviations[self.count - 1]
        elif bit != scheduler.last and not scheduler.picking:
            self.switches[anchor] = scheduler.tasks[bit].name
        return bit


def simplify(
    executor: Executor, failing: Execution, budget: int, floor: int = 0
) -> tuple[Execution, Follower] | None:
    """Leaves out runs of deviations, long runs first. None if the schedule does not fail again.

    All schedules with fewer preemptions than `floor` are known to pass.
    """
    follower = AnchoredFollower(dict(enumerate(failing.choices)), {})
    best = executor.execute(follower)[0]
    if not fails_alike(best, failing):
        return None

    tried: set[object] = set()

    def helps(anchors: dict[Anchor, str], put_off: Anchor | None = None) -> bool:
        nonlocal best, follower, budget
        if (key := (put_off, *anchors.items())) in tried:
            return False
        tried.add(key)
        budget -= 1
        its = AnchoredFollower({}, anchors, put_off)
        trial = executor.execute(its)[0]
        simpler = (its.preemptions, len(its.anchors)) < (follower.preemptions, len(follower.anchors))
        if simpler and fails_alike(trial, best):
            best, follower = trial, its
        return follower is its

    def drop(size: int) -> bool:
        """Without a deviation, the task that it stopped runs on."""
        shrunk, end = False, len(follower.anchors)
        while end > 0 and budget > 0:
            kept = list(follower.anchors.items())
            del kept[max(end - size, 0) : end]
            shrunk |= helps(dict(kept))
            end = min(end - size, len(follower.anchors))
        return shrunk

    def skip(size: int) -> bool:
        """The switch before a run goes straight to its last target, so the tasks between run later."""
        shrunk, end = False, len(follower.switches)
        while end > size and budget > 0 and follower.preemptions > max(floor, 1):
            kept = list(follower.switches.items())
            kept[end - size - 1 : end] = [(kept[end - size - 1][0], kept[end - 1][1])]
            shrunk |= helps(dict(kept))
            end = min(end - size, len(follower.switches))
        return shrunk

    size = len(follower.anchors)
    while size and budget > 0:
        shrunk = drop(size) | skip(size)
        for anchor in list(follower.anchors)[:budget] if size == 1 and budget > 0 else ():
            shrunk |= follower.preemptions > floor and helps(follower.anchors, anchor)
        size = size // 2 or int(shrunk)
    return best, follower
