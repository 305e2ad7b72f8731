"""The stages that a result passes through on its way to a model.

The sieve follows the cursor within a line only, so lines keep their numbers, and a display that redraws
several lines shows each state in turn. It drops NUL, so the names from `find -print0` run together.

The budget is 2,000 or more, and counts `json.dumps(result)`, so a character outside ASCII counts as its
escape. The bytes in a cut's marker are those after the sieve, while `exec_read` gives the original, which
is kept in an *offload*. If the disk is full there is none, and the marker gives only the size. If more
commands have finished than fit, `more_background` is a marker for the rest.

The table has no clock, so the tool measures time when it is called. Under `background`, `elapsed_s` runs
until the result was collected, and silence counts from the call at which output was last noticed.
"""

from backlog.stages.options import Stages
from backlog.stages.redact import Redactor

__all__ = ["Redactor", "Stages"]
