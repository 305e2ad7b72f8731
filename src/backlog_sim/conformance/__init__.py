"""Judges an implementation in any language, through its adapter."""
