"""A simulated operating system.

Scenarios use `processes` and `files`, which keep the footprints that the reduction needs. Unmodified code
uses `system`, which has descriptors, pids and a shell. Both kinds of process share `life` and `programs`.
"""
