"""The reference model: the rules as a pure state machine. It shares no logic with `backlog`.

`state` has the data, `machine` the transitions, and `judge` asks whether a history is a behaviour of it.
"""

from backlog_sim.model.machine import Move, begin, can_return, finish, moves, process_ends
from backlog_sim.model.state import Call, Member, Process, State

__all__ = [
    "Call",
    "Member",
    "Move",
    "Process",
    "State",
    "begin",
    "can_return",
    "finish",
    "moves",
    "process_ends",
]
