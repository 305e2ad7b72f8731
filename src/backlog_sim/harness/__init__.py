"""The seams of `backlog` over the simulated system, and real processes that step on command."""
