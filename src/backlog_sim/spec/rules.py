"""Every rule as data, read from the packaged page `rules.md`, which `docs/rules.md` links to."""

import re
from collections.abc import Mapping
from importlib.resources import files
from types import MappingProxyType
from typing import Literal, NamedTuple

_RULE = re.compile(r"^### ([A-Z]\d+) (.+) \((core|strict)\)\n((?:(?!#).*\n)+)", re.MULTILINE)


class Rule(NamedTuple):
    id: str
    profile: Literal["core", "strict"]
    """A core rule's text may add further promises, each after the word "Strict:"."""
    title: str
    text: str
    """Markdown."""


_PAGE = files("backlog_sim.spec").joinpath("rules.md").read_text(encoding="utf-8")
RULES: Mapping[str, Rule] = MappingProxyType(
    {id: Rule(id, profile, title, text.strip()) for id, title, profile, text in _RULE.findall(_PAGE)}
)
"""By id, in the page's order."""
