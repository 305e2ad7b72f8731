"""Runs the real `backlog` through every interleaving."""
