"""The rules as code: the events that can be observed, the reference model, and the invariants."""
