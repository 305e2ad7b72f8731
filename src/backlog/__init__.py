"""One table of the commands and delegated runs still going, so that a halt really stops them."""

from backlog.agent.tool import ExecTool
from backlog.backlog import Backlog
from backlog.errors import BacklogError
from backlog.names import MemberId
from backlog.values import (
    Backgrounded,
    Chunk,
    Command,
    Ended,
    Ending,
    Finished,
    Output,
    PollBudget,
    Settled,
    Signalled,
    Standing,
    Unknown,
    Verdict,
)

__all__ = [
    "Backgrounded",
    "Backlog",
    "BacklogError",
    "Chunk",
    "Command",
    "Ended",
    "Ending",
    "ExecTool",
    "Finished",
    "MemberId",
    "Output",
    "PollBudget",
    "Settled",
    "Signalled",
    "Standing",
    "Unknown",
    "Verdict",
]
