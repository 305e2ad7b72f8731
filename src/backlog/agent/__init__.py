"""What an agent sees of the table: the exec tool, and a turn driver that a halt can stop."""

from backlog.agent.run import Run
from backlog.agent.turns import Cancel, Frozen, Prompt, Reply, SafePoint, Steer, ToolCall, Turn

__all__ = ["Cancel", "Frozen", "Prompt", "Reply", "Run", "SafePoint", "Steer", "ToolCall", "Turn"]
