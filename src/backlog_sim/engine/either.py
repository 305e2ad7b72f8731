"""Covers a bound on preemptions by whichever search looks nearer its end.

A bound takes away much of the reduction, so from about two preemptions on, all schedules often take fewer
executions than those within it. The search of all covers the bound too.
"""

from collections.abc import Iterator
from itertools import islice

from backlog_sim.engine.executor import Execution
from backlog_sim.engine.reduction import ReducedSearch

FIRST_TURN = 500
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
        spent = dict(left)
        while not self.done:
            spare = self._spare - spent[self._whole]
            search = min(left, key=left.__getitem__) if spare > 0 else self._bounded
            turn = max(FIRST_TURN, spent[search])  # a guess costs as much as the graph is large
            turn = min(turn, spare) if search is self._whole else turn
            yield from islice(search, turn)
            if not search.done:
                left[search] = search.left
                spent[search] += turn
