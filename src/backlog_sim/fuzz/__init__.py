"""Generated scenarios: Hypothesis strategies, a campaign that uses them, and a state machine."""

from backlog_sim.fuzz.drawing import scenario_of
from backlog_sim.fuzz.machine import BacklogMachine
from backlog_sim.fuzz.strategies import moments, programs, scenarios, windows

__all__ = ["BacklogMachine", "moments", "programs", "scenario_of", "scenarios", "windows"]
