"""Reads the conditions that may stand for any value of a pattern, such as `{contains: x}`.

`match` holds results against them, and `shapes` says which of them fit which value.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from backlog_sim.scenario import limits, regexes
from backlog_sim.scenario.document import Node
from backlog_sim.scenario.errors import closest, listed, quote
from backlog_sim.scenario.match import COMBINATIONS, CONDITIONS
from backlog_sim.scenario.reader import Reader

Schema = dict[str, Any]
Refer = Callable[["Shape"], Schema]
"""Gives a reference to the schema of a shape's patterns."""

DESCRIPTIONS = {
    "any_of": "At least one of these patterns matches.",
    "all_of": "Each of these patterns matches.",
    "none_of": "None of these patterns matches.",
    "contains": "The text has this part, or the list has an item that matches.",
    "starts_with": "The text begins with this.",
    "ends_with": "The text ends with this.",
    "matches": "This regular expression is found in the text.",
    "length": "A pattern for the number of characters or items.",
    "at_least": "The number is this or more.",
    "at_most": "The number is this or less.",
    "unordered": "The list has just these items, in any order.",
}
_ELSEWHERE = {
    **dict.fromkeys(("one_of", "oneof", "or", "in", "either"), "any_of"),
    **dict.fromkeys(("regex", "regexp", "pattern"), "matches"),
    **dict.fromkeys(("min", "minimum", "from", "gte"), "at_least"),
    **dict.fromkeys(("max", "maximum", "to", "lte"), "at_most"),
    **dict.fromkeys(("any_order", "in_any_order"), "unordered"),
    **dict.fromkeys(("includes", "has"), "contains"),
    **dict.fromkeys(("count", "size"), "length"),
    "not": "none_of",
    "and": "all_of",
}
"""What other formats call them."""


@dataclass(frozen=True)
class Context:
    reader: Reader
    owners: Collection[str]
    check_handle_name: Callable[[Node], object]
    longest_output: int

    def refuse(self, node: Node, wanted: str, among: Collection[str] = ()) -> None:
        self.reader.add(
            node.place, f"this can never match: it is {wanted}, not {node.describe()}", node.text, among
        )


class Shape(ABC):
    """What one kind of value can be."""

    @abstractmethod
    def read(self, node: Node, context: Context) -> Any:
        """The pattern that a node with no conditions stands for."""

    @abstractmethod
    def schema(self, refer: Refer) -> Schema:
        """Of the nodes that `read` takes."""

    def operands(self) -> "Mapping[str, Shape]":
        """The conditions that fit it, besides the combinations, with the shape of what each is given."""
        return {}

    def keys(self, context: Context) -> Collection[str] | None:
        """If it is a mapping, which may then have both keys and conditions."""
        return None

    def pattern(self, node: Node, context: Context) -> Any:
        """The pattern that the node stands for."""
        if not isinstance(node.value, dict):
            return self.read(node, context)
        own = self.keys(context)
        meant = {key: _condition_for(key, own or ()) for key in node.value}
        conditions = {key: name for key, name in meant.items() if name}
        if not conditions:
            return self.read(node, context)
        pattern: dict[str, Any] = {}
        if rest := {key: child for key, child in node.value.items() if key not in conditions}:
            if own is None:
                context.reader.keys(rest, [*self.operands(), *COMBINATIONS], "a condition")
            else:
                pattern = self.read(replace(node, value=rest), context)
        for key, name in conditions.items():
            if (operand := self._operand(key, name, node.value[key], context)) is not None:
                pattern[name] = operand
        least, most = pattern.get("at_least"), pattern.get("at_most")
        if own is None and isinstance(least, int | float) and isinstance(most, int | float) and least > most:
            context.reader.add(node.place, "this can never match: `at_least` is more than `at_most`")
        return {key: pattern[key] for key in node.value if key in pattern}

    def _operand(self, key: str, name: str, node: Node, context: Context) -> Any:
        reader, operands = context.reader, self.operands()
        if name not in operands and name not in COMBINATIONS:
            fitting = listed([*operands, *COMBINATIONS])
            return reader.add(node.key_place, f"`{key}` does not fit this value, which takes {fitting}")
        if key != name:
            return reader.add(node.key_place, f"unknown condition {quote(key)}", name, [name])
        if node.value is None and not (node.text and name in COMBINATIONS):
            return reader.add(node.place, f"`{key}` has no value. {DESCRIPTIONS[key]}")
        if name in COMBINATIONS:
            parts = [node] if node.value is None else reader.items(node, f"`{key}`", may_be_empty=False)
            return [self._part(part, context) for part in parts]
        if node.value in ("", {}):
            return reader.add(node.place, f"`{key}` must not be empty, or it would match anything")
        if node.text and reader.mistakes.source.startswith(("\u201c", "\u2018"), node.span[0]):
            return reader.add(
                node.place, "curly quotes are not YAML's, and would be part of the text; type ' or \""
            )
        if name == "unordered" and len(node.children) > limits.UNORDERED:
            cause = f"more than the limit of {limits.UNORDERED} unordered items"
            raise reader.mistakes.past_limit(node.key_place, cause)
        return operands[name].pattern(node, context)

    def _part(self, node: Node, context: Context) -> Any:
        if node.value == {}:
            context.reader.add(node.place, "`{}` matches any mapping; list a key")
        return None if node.value is None else self.pattern(node, context)


def _condition_for(key: str, own_keys: Collection[str]) -> str | None:
    """The condition that this key is, or seems meant to be."""
    if key in own_keys or closest(key, own_keys):
        return key if key in COMBINATIONS and key not in own_keys else None
    return key if key in CONDITIONS else _ELSEWHERE.get(key.lower()) or closest(key, CONDITIONS, cutoff=0.8)


@dataclass(frozen=True)
class Exactly(Shape):
    """A shape's plain values alone, as a condition's bound or part."""

    shape: Shape

    def read(self, node: Node, context: Context) -> Any:
        return self.shape.read(node, context)

    pattern = read

    def schema(self, refer: Refer) -> Schema:
        return self.shape.schema(refer)


class Fragment(Shape):
    """A part of some text. It can only be text, so `contains: 404` needs no quotes."""

    def read(self, node: Node, context: Context) -> Any:
        data = context.reader.text(node)
        if not data and not context.reader.has_mistake(node):
            context.reader.add(node.place, "this text is empty, so it would match anything")
        return data.decode(errors="replace")

    def schema(self, refer: Refer) -> Schema:
        return {"anyOf": [{"x-defined": "Text"}, {"type": ["number", "boolean"]}]}


class Regex(Shape):
    def read(self, node: Node, context: Context) -> Any:
        reader, regex = context.reader, node.text
        if not node.is_scalar:
            return reader.add(node.place, f"`matches` must be text in single quotes, not {node.describe()}")
        size = reader.count_regex(node)
        if why := regexes.mistake_in(regex):
            return reader.add(node.place, f"not a regular expression that can be used here: {why}")
        if "\b" in regex:
            return reader.add(node.place, "in double quotes, \\b is a backspace; use single quotes")
        if size * context.longest_output > limits.REGEX_WORK:
            cause = (
                f"its size of {size:,}, times {context.longest_output:,} bytes of output, passes the limit"
            )
            return reader.add(node.place, f"this expression could be slow: {cause} of {limits.REGEX_WORK:,}")
        return regex

    def schema(self, refer: Refer) -> Schema:
        return {"type": ["string", "number"]}


def pattern_schema(shape: Shape, refer: Refer) -> Schema:
    """Of all that `shape.pattern` takes."""
    plain = shape.schema(refer)
    if isinstance(shape, Exactly):
        return plain
    part = {"anyOf": [refer(shape), {"type": "null"}]}
    operands = {
        key: {"anyOf": [{"type": "array", "items": part, "minItems": 1}, part]} for key in COMBINATIONS
    }
    operands |= {key: refer(operand) for key, operand in shape.operands().items()}
    properties = {key: {"description": DESCRIPTIONS[key], **schema} for key, schema in operands.items()}
    if plain.get("type") == "object":
        return plain | {"properties": plain.get("properties", {}) | properties}
    conditions = {
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        "minProperties": 1,
    }
    return {"anyOf": [plain, conditions]}
