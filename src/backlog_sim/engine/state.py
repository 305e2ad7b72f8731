"""What the reduced search is told of an execution: its state's fingerprint, and each step's footprint.

That search is sound only if all shared state is in the fingerprint (`store`, or `remember` for what one
actor has learnt), and every access to it is in the footprint (`touch`).
"""

from collections.abc import Hashable

from backlog_sim.engine.registry import Registry
from backlog_sim.engine.tasks import Actor

EVERYTHING = "everything"
"""A resource that every step observes, so a step that writes it commutes with none."""


class StateTracker:
    __slots__ = ("_cells", "_resources", "actor", "code", "codes", "touched", "tracking")

    def __init__(self, registry: Registry, tracking: bool) -> None:
        self.tracking = tracking
        """False in a search that wants neither. Hot code tests it to skip the work."""
        self.codes = registry.codes
        self.touched: list[int] = []
        """The footprint since the search last cleared it."""
        self.code = 0
        """The fingerprint of all that is stored."""
        self.actor: Actor = None  # type: ignore[assignment]  # set before any actor's code runs
        self._resources = registry.resources
        self._cells: dict[Hashable, int] = {}

    def touch(self, resource: Hashable, how: int) -> None:
        """Adds to the footprint of the step."""
        if self.tracking:
            self.touched.append(self._resources[resource] | how)

    def remember(self, value: Hashable) -> None:
        """The running actor has learnt this, so its state now depends on it."""
        if self.tracking:
            self.actor.seen = self.codes[self.actor.seen, value]

    def store(self, cell: Hashable, value: Hashable) -> bool:
        """Makes `value` one part of the fingerprint. Returns whether that part changed."""
        code = self.codes[cell, value]
        old = self._cells.get(cell, 0)
        self._cells[cell] = code
        self.code ^= old ^ code
        return old != code
