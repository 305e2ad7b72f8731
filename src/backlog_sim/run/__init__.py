"""Plays a scenario: the one runner behind every backend and every front end."""
