"""Edits a scenario's text in place. All that an edit does not touch stays, and no comment is lost."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from backlog_sim.cli.authoring.spelling import spell, spell_entry
from backlog_sim.scenario import document
from backlog_sim.scenario.document import Node
from backlog_sim.scenario.errors import LINE_BREAK, Mistakes

_KEY = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:''|[^'])*'|[^\s:,{}\[\]]+)(?:[ \t]*:)?""")
_ANCHOR = re.compile(r"&[^\s,{}\[\]]+")
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
_WIDTH = 100


class _Edit(NamedTuple):
    start: int
    end: int
    text: str
    """With `\\n` for a line break."""
    column: int = 0
    """Of two insertions at one place, the one that is indented further comes first."""


class Source:
    """The nodes that its methods take are the file's own, with no `$name` replaced: see `written`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.root = document.parse(Mistakes("", text))
        self._lines = [0, *(found.end() for found in LINE_BREAK.finditer(text))]
        self._nodes: dict[tuple[Any, ...], Node] = {}
        self._in_flow: set[int] = set()
        self._keyed: set[int] = set()
        self._edits: list[_Edit] = []
        outside_text = list(text)
        for node in self._index(self.root, False):
            if node.is_scalar and not self.is_alias(node):
                start, end = node.span
                start = self._line_end(start) if text[start] in "|>" else start
                outside_text[start:end] = "x" * (end - start)
        self._comments = [found.span() for found in _COMMENT.finditer("".join(outside_text))]

    def written(self, node: Node) -> Node:
        """The file's node that a node of an expanded case comes from."""
        return self._nodes[node.place, node.span]

    def anchored(self, node: Node) -> Node:
        """The mapping that an alias stands for. Any other node stands for itself."""
        if not (isinstance(node.value, dict) and self.is_alias(node)):
            return node
        return next(other for other in self._nodes.values() if other.value is node.value)

    def is_alias(self, node: Node) -> bool:
        return not is_blank(node) and self.text[node.span[0]] == "*"

    def replace(self, node: Node, value: Any) -> None:
        start, end, text = node.span[0], self._end(node), spell(value)
        if not is_blank(node) and (anchor := _ANCHOR.match(self.text, start)):
            text = f"{anchor[0]} {text}"
        elif id(node) in self._keyed and id(node) not in self._in_flow and isinstance(value, list):
            column = node.key_place.column - 1
            if lines := self._as_block(value, column, node is self.root.get("outcomes")):
                self._edits.append(_Edit(self._after_key(node), end, ""))
                self._edits.append(_Edit(at := self._line_end(end), at, lines, column + 1))
                return
        if id(node) in self._keyed and (is_blank(node) or self._is_block(node)):
            start = self._after_key(node)
            text = (" " if self.text[start - 1] == ":" else ": ") + text
        self._edits.append(_Edit(start, end, text))

    def add(self, node: Node, key: str, value: Any) -> None:
        """Adds a last entry to a mapping, or to a step that is a bare word."""
        if isinstance(node.value, dict):
            self.splice(node, len(node.value), len(node.value), [(key, value)])
            return
        start, end = node.span
        if id(node) in self._in_flow or id(node) in self._keyed or self.is_alias(node):
            self._edits.append(_Edit(start, end, spell({node.text: None, key: value})))
        else:
            column, at = self._column(start), self._line_end(end)
            self._edits += [
                _Edit(end, end, ":", column + 1),
                _Edit(at, at, self._line(key, value, column), column),
            ]

    def splice(self, node: Node, first: int, last: int, items: Sequence[tuple[str | None, Any]]) -> None:
        """Puts items, or entries, in the place of those from `first` up to `last`. One must remain."""
        spans, block = self._spans(node), self._is_block(node)
        column = self._column(spans[0][0])
        if block:
            texts = [self._line(key, value, column, node is self.root) for key, value in items]
        else:
            gap = "\n" + " " * column if self._is_one_a_line(spans) else " "
            texts = [
                f",{gap}{spell(value) if key is None else spell_entry(key, value)}" for key, value in items
            ]
            if not self._is_bracketed(node) and len(items) > last - first:  # as in `[run: x]`
                start, end = spans[0][0], spans[0][1]
                self._edits += [_Edit(start, start, "{", column + 1), _Edit(end, end, "}", -1)]
        text = "".join(texts)
        bare = text.removeprefix(",").lstrip()
        if items and first < last:
            self._edits.append(_Edit(spans[first][0], spans[last - 1][1], bare))
        elif items and first == 0:
            start = spans[0][0]
            self._edits.append(_Edit(start, start, bare + text[: len(text) - len(bare)], len(self.text)))
        elif not items and last < len(spans):
            self._edits.append(_Edit(spans[first][0], spans[last][0], ""))
        else:
            start, end = spans[first - 1][1], spans[last - 1][1]
            start, end = (self._line_end(start), self._line_end(end)) if block else (start, end)
            self._edits.append(_Edit(start, end, text, column))

    def edited(self) -> str:
        """An edit that overlaps an earlier one is left out."""
        found = LINE_BREAK.search(self.text)
        edits = list(dict.fromkeys(self._edits))
        edits += [rescue for edit in edits for rescue in self._rescue(edit)]
        pieces, done = [], 0
        for start, end, text, _ in sorted(edits, key=lambda edit: (edit.start, edit.end, -edit.column)):
            if start >= done:
                pieces += [self.text[done:start], text.replace("\n", found[0] if found else "\n")]
                done = end
        return "".join(pieces) + self.text[done:]

    def _rescue(self, edit: _Edit) -> Iterator[_Edit]:
        """The comments in what is removed get lines of their own, next to where they were."""
        below = edit.start == self._line_end(edit.start)
        line = edit.start - self._column(edit.start)
        indent = re.match(" *", self.text[line : edit.start])
        margin = " " * edit.column if below and edit.column else indent[0] if indent else ""
        comments = [
            margin + self.text[start:end] for start, end in self._comments if edit.start <= start < edit.end
        ]
        if comments and below and not edit.text and edit.end == self._line_end(edit.end):
            yield _Edit(edit.start, edit.start, "\n" + "\n".join(comments), -2)
        elif comments:
            yield _Edit(line, line, "\n".join(comments) + "\n", len(self.text) + 1)

    def _line(self, key: str | None, value: Any, column: int, top: bool = False) -> str:
        """A new line of a block mapping or list."""
        margin = "\n" + " " * column
        if key is None:
            return f"{margin}- {spell(value)}"
        lines = isinstance(value, list) and self._as_block(value, column, top)
        return f"{margin}{key}:{lines}" if lines else margin + spell_entry(key, value)

    def _as_block(self, items: list[Any], column: int, always: bool) -> str:
        if not (always or (len(items) > 1 and column + len(spell(items)) > _WIDTH)):
            return ""
        return "".join(self._line(None, item, column + 2) for item in items)

    def _index(self, node: Node, in_flow: bool) -> Iterator[Node]:
        self._nodes[node.place, node.span] = node
        if in_flow:
            self._in_flow.add(id(node))
        yield node
        if isinstance(node.value, dict | list) and not self.is_alias(node):
            for child in node.children:
                if isinstance(node.value, dict):
                    self._keyed.add(id(child))
                yield from self._index(child, not self._is_block(node))

    def _is_block(self, node: Node) -> bool:
        if not isinstance(node.value, dict | list) or id(node) in self._in_flow or self.is_alias(node):
            return False
        return not self._is_bracketed(node)

    def _is_one_a_line(self, spans: list[tuple[int, int]]) -> bool:
        return not self.text[spans[-1][0] - self._column(spans[-1][0]) : spans[-1][0]].strip()

    def _is_bracketed(self, node: Node) -> bool:
        found = re.compile(rf"{_ANCHOR.pattern}(?:\s|#[^\r\n]*)*").match(self.text, node.span[0])
        return self.text[found.end() if found else node.span[0]] in "[{"

    def _spans(self, node: Node) -> list[tuple[int, int]]:
        """The start and end in the text of each entry with its key, or each item with its dash."""
        if isinstance(node.value, dict):
            return [(self._key(child), self._end(child)) for child in node.children]
        spans: list[tuple[int, int]] = []
        for child in node.children:
            start = child.span[0]
            if self._is_block(node):
                start = self.text.rindex("-", 0, start)
                while any(begin <= start < end for begin, end in self._comments):
                    start = self.text.rindex("-", 0, start)
            spans.append((start, self._end(child)))
        return spans

    def _end(self, node: Node) -> int:
        if is_blank(node) and id(node) in self._keyed:  # the parser puts it at the next token
            return self._after_key(node)
        if node.children and not self.is_alias(node) and not self._is_bracketed(node):
            return self._end(node.children[-1])
        return node.span[0] + len(self.text[slice(*node.span)].rstrip())

    def _key(self, node: Node) -> int:
        return self._lines[node.key_place.line - 1] + node.key_place.column - 1

    def _after_key(self, node: Node) -> int:
        found = _KEY.match(self.text, self._key(node))
        return found.end() if found else self._key(node)

    def _line_end(self, index: int) -> int:
        found = LINE_BREAK.search(self.text, index)
        return found.start() if found else len(self.text)

    def _column(self, index: int) -> int:
        return index - max(self.text.rfind("\n", 0, index), self.text.rfind("\r", 0, index)) - 1


def is_blank(node: Node) -> bool:
    """A key with nothing after it."""
    return node.value is None and not node.text
