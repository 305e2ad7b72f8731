"""The reference model: the rules as a pure state machine. It shares no logic with `backlog`.

`state` has the data, `machine` the transitions, and `judge` asks whether a history is a behaviour of it.
"""
