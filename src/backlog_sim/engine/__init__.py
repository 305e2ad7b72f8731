"""Choosing schedules: every one, a sample, one given one, or the simplest that still fails."""
