"""Judges an implementation in any language, through its adapter.

Begin at `adapter`, which hands a case to `seams` or to `blackbox`. `process` and `protocol` carry the lines
of both. `history` and `vectors` need no adapter, and `own` is the adapter of `backlog` itself.
"""
