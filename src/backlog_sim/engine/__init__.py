"""Runs concurrent tasks in a chosen order over virtual time, and searches, shrinks and replays those orders.

It knows nothing of commands or tables, and imports nothing else of the project.
"""
