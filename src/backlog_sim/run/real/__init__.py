"""Scenarios on real processes and files, with the schedule and the clock still the scheduler's."""

from backlog_sim.run.real.run import run_real

__all__ = ["run_real"]
