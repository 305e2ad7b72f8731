"""The reference model: the rules as a pure state machine. It shares no logic with `backlog`.

A `State` (`state.py`) is one table, the processes behind it and the calls in flight. A call is not one atomic
operation: it begins, makes one or more *moves* (`machine.py`) and returns, and the moves of different calls
interleave. Some moves can be seen from outside, such as a spawn or a kill. Moves on the table cannot. Where
the rules leave a choice the model has a move for each option, so it is nondeterministic.

An implementation is right if some path through the model shows the events that it showed. That is trace
inclusion, or refinement. It generalises linearizability (Herlihy and Wing, 1990), in which each call makes
exactly one hidden move. Two searches look for such a path:

- `judge.py` checks a simulated execution as it runs. It keeps the set of all states that explain the events
  so far. For each event it closes the set under the caller's hidden moves, and keeps the states that allow
  the event: the subset construction, done on the fly. An empty set is a violation.
- `conformance/history/search.py` checks a recorded history, in which the lock cannot be seen. It searches
  depth first, remembers the states that it has tried, and puts each hidden move off until a line needs it.
  This follows the just-in-time linearization of Lowe's "Testing for linearizability" (2017).

Each move names the rule that allows it, so a failure can cite one.
"""
