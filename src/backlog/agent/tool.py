"""The tool through which one run executes commands (T1 to T4, R4)."""

import weakref
from typing import Self

from backlog.agent.results import Fields, status_line, verdict_fields
from backlog.backlog import Backlog
from backlog.errors import BacklogError
from backlog.names import check_owner, check_scope
from backlog.values import Backgrounded, Command


class ExecTool:
    """Closing the tool, or dropping it, releases its run."""

    def __init__(self, table: Backlog, owner: str, scope: str) -> None:
        check_owner(owner)
        check_scope(scope)
        self._table = table
        self._owner = owner
        self._scope = scope
        self._release = weakref.finalize(self, table.release, owner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, command: Command, what: str | None = None) -> Fields:
        """Runs the command. The run's finished commands follow its result, under `background`."""
        if not self._release.alive:  # nothing would ever release this command
            raise BacklogError("E_INVALID_ARGS", "use the tool", "it is closed", "Make a new ExecTool.")
        verdict = self._table.run(self._owner, self._scope, str(command) if what is None else what, command)
        own = verdict.id if isinstance(verdict, Backgrounded) else None
        try:
            return verdict_fields(verdict, self._table.harvest(self._owner, skip=own))
        except BacklogError:  # the table broke just now, which must not cost the result in hand
            return verdict_fields(verdict)

    def status(self) -> str:
        """One line that lists the members under the run's scope."""
        return status_line(self._table.standing(self._scope))

    def close(self) -> None:
        self._release()
