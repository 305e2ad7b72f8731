"""Real processes that take each step when they are told to, and confirm it. Nothing depends on sleeping."""

from backlog_sim.harness.stepped.parent import PATIENCE_S, Gone, Puppet, Puppets, eventually

__all__ = ["PATIENCE_S", "Gone", "Puppet", "Puppets", "eventually"]
