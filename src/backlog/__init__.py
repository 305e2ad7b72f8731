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
    Finished,
    Output,
    PollBudget,
    Settled,
    Signalled,
    Standing,
    Unknown,
)

__all__ = [
    "Backgrounded",
    "Backlog",
    "BacklogError",
    "Chunk",
    "Command",
    "Ended",
    "ExecTool",
    "Finished",
    "MemberId",
    "Output",
    "PollBudget",
    "Settled",
    "Signalled",
    "Standing",
    "Unknown",
]
