"""Judges an implementation that has no seams, on real processes and in real time.

The scenario's own clock stays virtual: it moves on when all that was due has been seen to happen. Only the
implementation's windows run in real time, and they are stretched or shrunk to fit what must happen in them.
"""
