"""Covers a bound on preemptions by whichever search looks nearer its end.

A bound takes away much of the reduction, so from about two preemptions on, all schedules often take fewer
executions than those within it. The search of all covers the bound too.
"""

from collections.abc import Iterator
from itertools import islice

from backlog_sim.engine.executor import Execution
from backlog_sim.engine.reduction import ReducedSearch

FIRST_TURN, LEAST_TURN = 1_200, 500
"""In executions. The bounded search has the first, so a small one never looks beyond its bound."""


class EitherSearch:
    def __init__(self, bounded: ReducedSearch, whole: ReducedSearch, spare: int) -> None:
        """`spare` is the most executions to risk on the whole."""
        self._spare = spare
        self._bounded, self._whole = bounded, whole

    @property
    def done(self) -> bool:
        return self._bounded.done or self._whole.done

    @property
    def cut(self) -> bool:
        return self._bounded.cut and not self._whole.done

    @property
    def left(self) -> int:
        return self._bounded.left

    def __iter__(self) -> Iterator[Execution]:
        left = {self._bounded: 0, self._whole: 0}
        spent, turn = 0, FIRST_TURN
        while not self.done:
            search = min(left, key=left.__getitem__) if self._spare > 0 else self._bounded
            if search is self._whole:
                turn = min(turn, self._spare)
                self._spare -= turn
            yield from islice(search, turn)
            if not search.done:
                left[search] = search.left
                spent += turn
                turn = max(LEAST_TURN, spent // 2)
