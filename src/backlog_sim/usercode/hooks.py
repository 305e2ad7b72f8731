"""Lets a test runner take part in calls of `explore`. It loads in every pytest run."""

from collections.abc import Callable
from typing import Any

examiners: list[Callable[[Any, Any], Any]] = []
"""The last one is given the function and the settings of each call, and returns the report."""
