"""What the log says of a simulated process's end."""

from typing import NamedTuple

Ending = int | str
"""An exit code, `signalled`, `left_the_table`, `wait_refused`, or `running` for a command that runs on."""


class Death(NamedTuple):
    ending: Ending
    root: bool = True
    """Whether this was the command's own process, and not a descendant."""
    last: bool = True
    """Whether nothing of the tree lives on."""
