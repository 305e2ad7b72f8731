"""How one execution ended."""

from collections.abc import Hashable

from backlog_sim.engine.failure import Failure


class Verdict:
    __slots__ = ("escaped", "failure", "marks", "outcome", "over", "pruned")

    def __init__(self) -> None:
        self.over = False
        """No task takes another step. Actors that have not finished are being unwound."""
        self.pruned = False
        """The search had nothing more to learn from it."""
        self.failure: Failure | None = None
        self.escaped: BaseException | None = None
        """A bug in the harness, or a real Ctrl-C. It ends the search, and says nothing of the program."""
        self.outcome: Hashable = None
        """The program's result. A search gathers the distinct ones."""
        self.marks: list[Hashable] = []
        """What the execution got to, such as a fault firing. A search gathers these too."""

    def fail(self, failure: Failure) -> None:
        """Only the first failure counts: later ones come of the unwinding."""
        if not self.over:
            self.failure, self.over = failure, True

    def escape(self, error: BaseException | None) -> None:
        self.escaped, self.over = self.escaped or error, True
