"""YAML text as a tree of values that know where they stand.

The tree is built from the parser's events. The parser keeps its own stack, so nesting and aliases are
refused as they pass a limit, before anything has recursed over them or written them out.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.reader import ReaderError

from backlog_sim.scenario import limits
from backlog_sim.scenario.errors import LINE_BREAK, START, Mistakes, quote
from backlog_sim.scenario.measure import measured, place_of
from backlog_sim.scenario.scanner import TabScanner
from backlog_sim.scenario.types import Place

_TOO_LARGE = f"the file is larger than the limit of {limits.FILE_BYTES >> 20} MiB"
_FALSE_DASH = re.compile(r"^ *[\u2010-\u2015\u2022\u2212] ", re.MULTILINE)
_FALSE_SPACE = re.compile(r"(?:^ *-?|:)\xa0", re.MULTILINE)
_WHOLE_ANCHOR = re.compile(r"[&*][\w-]+(?![^\s,\]}])")
_JSON_SCALARS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_HINTS = {
    "'\\t'": "indent with spaces, not tabs",
    "mapping values are not allowed": "check the indentation, and put text that holds ': ' in quotes",
    "block end": "check the indentation",
    "'`'": "leave out the Markdown fence",
    "unknown escape": "write a backslash as \\\\, or use single quotes",
}


@dataclass(frozen=True, slots=True)
class Node:
    value: "dict[str, Node] | list[Node] | str | int | float | bool | None"
    place: Place
    span: tuple[int, int]
    """Where it starts and ends in the text. A block mapping or list ends where its last value does."""
    text: str = ""
    """A scalar as it was spelt, without quotes."""
    key_place: Place = START
    """Where its key stands, if it is a value in a mapping."""

    def plain(self) -> Any:
        """As JSON values."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    @property
    def children(self) -> "list[Node]":
        if isinstance(self.value, dict):
            return list(self.value.values())
        return self.value if isinstance(self.value, list) else []

    def walk(self) -> "Iterator[Node]":
        """This node and all below it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def get(self, key: str) -> "Node | None":
        """The value of that key, if this is a mapping that has it."""
        return self.value.get(key) if isinstance(self.value, dict) else None

    @property
    def is_scalar(self) -> bool:
        return not (self.value is None or isinstance(self.value, dict | list))

    @property
    def weight(self) -> int:
        """What it counts for against `limits.VALUES`, without its children."""
        return limits.weight_of(self.text)

    def describe(self) -> str:
        if isinstance(self.value, dict | list):
            return "a mapping" if isinstance(self.value, dict) else "a list"
        if isinstance(self.value, str):
            return f"the text {quote(self.value)}"
        return "nothing" if self.value is None else self.text[:60]


def items_of(node: Node | None) -> list[Node]:
    """Where a list is due, one value is a list of one, and no value is an empty list."""
    if node is None or node.value is None:
        return []
    return node.value if isinstance(node.value, list) else [node]


def read_source(path: Path) -> str:
    """A file's text, with its line endings as they are."""
    mistakes = Mistakes(str(path))
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
        if len(data) > limits.FILE_BYTES:
            raise mistakes.fatal(START, _TOO_LARGE)
        return data.decode(json.detect_encoding(data))  # YAML and JSON allow the same encodings
    except OSError as error:
        raise mistakes.fatal(START, f"cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError as error:
        place = _place_after(error.object[: error.start].decode(error.encoding, "replace"))
        raise mistakes.fatal(place, f"this is not {error.encoding} text; save the file as UTF-8") from None


def parse(mistakes: Mistakes) -> Node:
    """The one document in `mistakes.source`. Mistakes that can be read past are only collected."""
    text = _within_size(mistakes)
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = TabScanner
    tree = _Tree(mistakes, yaml, yaml.parse(text))
    try:
        return tree.document()
    except ReaderError as error:
        cause = f"YAML does not allow the character U+{error.character:04X}; write it as an escape in quotes"
        raise mistakes.fatal(_place_after(text[: error.position]), cause) from None
    except MarkedYAMLError as error:
        if found := _FALSE_SPACE.search(text):  # invisible, and the parser trips only on a later line
            mistakes.add(_place_after(text[: found.end() - 1]), "a no-break space; type a plain space")
        if found := _FALSE_DASH.search(text):
            mistakes.add(_place_after(text[: found.end() - 2]), "a word processor's dash; type a plain -")
        cause = f"not valid YAML: {str(error.problem)[:200]}"
        if error.context and error.context_mark:
            cause += f" ({error.context} on line {error.context_mark.line + 1})"
        cause += "".join(f"; {hint}" for sign, hint in _HINTS.items() if sign in cause)
        raise mistakes.fatal(place_of(error.problem_mark or error.context_mark), cause) from None
    except (AssertionError, ValueError, OverflowError, NotImplementedError) as error:
        # How the parser meets an unknown %YAML version, an escape past Unicode, and some misplaced comments.
        raise mistakes.fatal(tree.reached, f"not valid YAML after this point: {str(error)[:200]}") from None


def parse_roughly(mistakes: Mistakes) -> Node:
    """As `parse`, with libyaml, which is some thirty times faster than ruamel.yaml.

    It reads YAML 1.1, so the tree is good only for measuring, and an error of syntax may be none.
    """
    import yaml

    text = _within_size(mistakes).replace("\t", " ")
    try:
        events = (_with_whole_anchor(event, text) for event in yaml.parse(text, yaml.CBaseLoader))
        return _Tree(mistakes, YAML(typ="safe", pure=True), events).document()
    except (yaml.YAMLError, ValueError) as error:
        raise mistakes.fatal(START, str(error)) from None


def _with_whole_anchor(event: Any, text: str) -> Any:
    """libyaml ends an anchor's name at a colon or the like, and takes the rest for the value."""
    if getattr(event, "anchor", None) and not _WHOLE_ANCHOR.match(text, event.start_mark.index):
        raise ValueError("an anchor that YAML 1.1 reads in another way")
    return event


def _within_size(mistakes: Mistakes) -> str:
    if len(mistakes.source[: limits.FILE_BYTES + 1].encode(errors="replace")) > limits.FILE_BYTES:
        raise Mistakes(mistakes.file).past_limit(START, _TOO_LARGE)
    return mistakes.source


class _Tree:
    """Takes the events of either parser, whose classes have the same names."""

    def __init__(self, mistakes: Mistakes, yaml: YAML, events: Iterable[Any]) -> None:
        self.mistakes = mistakes
        self.yaml = yaml
        self.events = measured(events, mistakes)
        self.anchors: dict[str, Node] = {}
        self.reached = START

    def document(self) -> Node:
        root = None
        for event in self.events:
            if _kind(event) == "DocumentStartEvent":
                node = self.node(next(self.events))
                if node.value is None:  # a stray `---` holds nothing that could be missed
                    continue
                if root is not None:
                    raise self.mistakes.fatal(
                        place_of(event.start_mark), "a second YAML document; use one file each, or `cases`"
                    )
                root = node
        if root is None:
            raise self.mistakes.fatal(START, "the file is empty; a scenario needs at least `actors`")
        return root

    def node(self, event: Any) -> Node:
        """The node that starts with this event."""
        place = self.reached = place_of(event.start_mark)
        span = event.start_mark.index, event.end_mark.index
        if _kind(event) == "AliasEvent":
            if event.anchor not in self.anchors:
                cause = f"no anchor {quote(event.anchor)} ends before this alias; put text with * in quotes"
                raise self.mistakes.fatal(place, cause)
            return replace(self.anchors[event.anchor], place=place, span=span)
        if getattr(event, "ctag", None) is not None:
            self.mistakes.add(place, "YAML tags are not supported; put text that starts with ! in quotes")
        is_scalar = _kind(event) == "ScalarEvent"
        node = self.scalar(event, place, span) if is_scalar else self.collection(event, place)
        if event.anchor is not None:
            self.anchors[event.anchor] = node
        return node

    def scalar(self, event: Any, place: Place, span: tuple[int, int]) -> Node:
        try:  # JSON writes a character past U+FFFF as two escapes
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            cause = "half of a surrogate pair; write the character, or use {hex: ...}"
            raise self.mistakes.fatal(place, cause) from None
        value = text
        if not event.style and len(text) <= 100:
            tag = self.yaml.resolver.resolve(ScalarNode, text, (True, False))
            if str(tag) in _JSON_SCALARS:
                value = _SCALARS.construct_non_recursive_object(ScalarNode(tag, text))
        return Node(value, place, span, text)

    def collection(self, start: Any, place: Place) -> Node:
        children = []
        while not _kind(event := next(self.events)).endswith("EndEvent"):
            children.append(self.node(event))
        end = event.end_mark.index if start.flow_style or not children else children[-1].span[1]
        value = self.mapping(children) if _kind(start) == "MappingStartEvent" else children
        return Node(value, place, (start.start_mark.index, end))

    def mapping(self, children: list[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for key, node in zip(children[::2], children[1::2], strict=True):
            if isinstance(key.value, dict | list):
                self.mistakes.add(key.place, f"a key must be a word, not {key.describe()}")
            elif key.text == "<<":
                self.mistakes.add(key.place, "merge keys (<<) are not supported; alias a whole value instead")
            elif key.text in entries:
                first = entries[key.text].key_place.line
                self.mistakes.add(key.place, f"duplicate key {quote(key.text)}: it is also on line {first}")
            else:
                # The parser puts a missing value at the next token, which may be lines away.
                place = key.place if node.value is None and not node.text else node.place
                entries[key.text] = Node(node.value, place, node.span, node.text, key.place)
        return entries


_SCALARS = YAML(typ="safe", pure=True).constructor


def _kind(event: object) -> str:
    return type(event).__name__


def _place_after(text: str) -> Place:
    lines = LINE_BREAK.split(text)
    return Place(len(lines), len(lines[-1]) + 1)
