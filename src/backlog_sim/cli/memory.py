"""Keeps Python's collector off a big search's graph. To walk it or to free it takes seconds, in which
Ctrl-C goes unheard, and the system frees it at once when the process ends."""

import atexit
import gc
from collections.abc import Callable

BIG = 1_000
"""Executions after which a case's graph is worth freeing before the next case."""
_NEVER = 1 << 30


def hold_full_collections() -> Callable[[], None]:
    """Returns what undoes it. Short-lived garbage is still collected."""
    thresholds = gc.get_threshold()
    gc.set_threshold(*thresholds[:2], _NEVER)
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)

    def release() -> None:
        gc.collect(1)  # so that none is due before the process ends
        gc.set_threshold(*thresholds)

    return release


class Sweeper:
    """Frees what earlier cases left, once that has added up."""

    def __init__(self) -> None:
        self.executions = 0

    def before_case(self) -> None:
        if self.executions >= BIG:
            self.executions = 0
            gc.collect()
