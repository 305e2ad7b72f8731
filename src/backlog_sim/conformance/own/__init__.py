"""The adapter of `backlog` itself, in both modes: `backlog-sim adapter`."""
