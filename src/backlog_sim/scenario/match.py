"""Whether a result matches what a scenario expects, and if not, where they first differ."""

import json
from collections.abc import Mapping
from os.path import commonprefix
from typing import Any

from backlog_sim.scenario.errors import printable

_CONTEXT = 30


def mismatch(pattern: Any, actual: Any, path: str = "") -> str | None:
    """None on a match; otherwise a sentence about the first difference.

    A mapping matches on the keys that it lists, where None stands for an absent key. A list matches item
    by item at equal length, and a scalar matches an equal value of the same type.
    """
    if isinstance(pattern, Mapping) and isinstance(actual, Mapping):
        for key, wanted in pattern.items():
            inner = f"{path}.{key}" if path else str(key)
            if wanted is not None and key not in actual:
                return _sentence(inner, _show(wanted), f"no such key in {_show(actual)}")
            if difference := mismatch(wanted, actual.get(key), inner):
                return difference
        return None
    if isinstance(pattern, list | tuple) and isinstance(actual, list | tuple):
        if len(pattern) != len(actual):
            wanted = "1 item" if len(pattern) == 1 else f"{len(pattern)} items"
            return _sentence(path, wanted, f"{len(actual)}: {_show(actual)}")
        for index, (wanted, item) in enumerate(zip(pattern, actual, strict=True)):
            if difference := mismatch(wanted, item, f"{path}[{index}]"):
                return difference
        return None
    if type(pattern) is type(actual) and pattern == actual:
        return None
    if isinstance(pattern, str) and isinstance(actual, str) and max(len(pattern), len(actual)) > 2 * _CONTEXT:
        at = len(commonprefix([pattern, actual]))  # noqa: RUF071 (these are not paths)
        sentence = _sentence(path, _around(pattern, at), _around(actual, at))
        return f"{sentence}; they differ from character {at + 1:,}"
    return _sentence(path, "no such key" if pattern is None and path else _show(pattern), _show(actual))


def _sentence(path: str, wanted: str, got: str) -> str:
    return printable(f"{path}{': ' if path else ''}expected {wanted}, got {got}")


def _around(text: str, at: int) -> str:
    start, end = max(0, at - _CONTEXT), at + _CONTEXT
    excerpt = json.dumps(text[start:end], ensure_ascii=False)
    return f"{'...' if start else ''}{excerpt}{'...' if end < len(text) else ''} ({len(text):,} characters)"


def _show(value: Any) -> str:
    text = json.dumps(_clipped(value), ensure_ascii=False, default=repr)
    return text if len(text) <= 160 else text[:157] + "..."


def _clipped(value: Any) -> Any:
    """A search compares every execution with every outcome, so long output must not be encoded whole."""
    if isinstance(value, Mapping):
        return {key: _clipped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_clipped(item) for item in value]
    return value[: 2 * _CONTEXT] + "..." if isinstance(value, str) and len(value) > 2 * _CONTEXT else value


def is_error(value: Any) -> bool:
    """Whether a result, or a pattern, is `{error: CODE}`."""
    return isinstance(value, dict) and isinstance(value.get("error"), str)
