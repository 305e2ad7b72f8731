"""Runs a scenario to a verdict: the one runner behind every backend and every front end."""
