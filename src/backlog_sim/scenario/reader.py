"""Reads nodes as forms, lists, names and text, noting each mistake and carrying on."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from types import NoneType
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from backlog_sim.scenario import limits
from backlog_sim.scenario.document import Node, items_of
from backlog_sim.scenario.errors import Mistakes, closest, listed, quote
from backlog_sim.scenario.forms import MAY_BE_BLANK, Form, TextForm
from backlog_sim.scenario.regexes import size_of
from backlog_sim.scenario.types import Place

F = TypeVar("F", bound=Form)
Entries = Mapping[str, Node]

_WANTED = {
    "int_parsing": "a whole number",
    "int_parsing_size": "a smaller number",
    "int_type": "a whole number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "text",
    "string_too_short": "text that is not empty",
    "list_type": "a list",
    "model_type": "a mapping",
    "none_required": "left with no value",
    "literal_error": "{expected}",
    "greater_than_equal": "at least {ge:,}",
    "less_than_equal": "at most {le:,}",
}


class Reader:
    """Reads the nodes of one file. Its cases share one reader, and so one limit on text."""

    def __init__(self, mistakes: Mistakes) -> None:
        self.mistakes = mistakes
        self.add = mistakes.add
        self._text_bytes = 0
        self._regex_sizes: dict[str, int] = {}

    def items(self, node: Node | None, what: str, may_be_empty: bool = True) -> list[Node]:
        if node is not None and not (items_of(node) or may_be_empty):
            self.add(node.place, f"{what} must not be empty")
        return items_of(node)

    def entries(self, node: Node | None, what: str, may_be_empty: bool = True) -> Entries:
        if node is not None and isinstance(node.value, dict):
            if not (node.value or may_be_empty):
                self.add(node.place, f"{what} must not be empty")
            return node.value
        if node is not None:
            self.add(node.place, f"{what} must be a mapping, not {node.describe()}")
        return {}

    def refuse_too_many(self, node: Node | None, section: str) -> None:
        """For a section that came by an alias or a `$name`. Any other was counted as it was parsed."""
        if node is not None and len(node.children) > limits.ENTRIES[section]:
            raise self.mistakes.past_limit(node.key_place, limits.too_many(section))

    def keys(self, entries: Entries, allowed: Collection[str], what: str) -> dict[str, Node]:
        """The allowed entries. A misspelt key is read as the one meant, to spare follow-on mistakes."""
        known = {key: node for key, node in entries.items() if key in allowed}
        for key, node in entries.items():
            if key not in allowed:
                meant = closest(key, allowed)
                cause = f"unknown key {quote(key)} in {what}"
                self.add(
                    node.key_place, cause + ("" if meant else f"; it takes {listed(allowed)}"), key, allowed
                )
                if meant:
                    known.setdefault(meant, node)
        return known

    def known(self, name: str, place: Place, kind: str, among: Collection[str]) -> bool:
        if name not in among:
            self.add(place, f"unknown {kind} {quote(name)}; known: {listed(among)}", name, among)
        return name in among

    def one_of(self, node: Node, entries: Entries, keys: Collection[str], what: str) -> str | None:
        found = [key for key in entries if key in keys]
        if not found and not self.has_mistake(node):
            self.add(node.place, f"{what} needs one of {listed(keys, 30)}")
        for extra in found[1:]:
            self.add(entries[extra].key_place, f"{what} cannot have both `{found[0]}` and `{extra}`")
        return found[0] if len(found) == 1 else None

    def has_mistake(self, node: Node) -> bool:
        """Whether one is known in this node. What the node then seems to lack is no further mistake."""
        places = (place for each in node.walk() for place in (each.place, each.key_place))
        return any(self.mistakes.is_at(place) for place in places if place != node.key_place)

    def form(self, model: type[F], node: Node, what: str) -> tuple[F | None, dict[str, Node]]:
        """The form, with defaults for its bad values, and the nodes of the good ones."""
        fields = fields_of(model)
        if not isinstance(node.value, dict):
            hint = f"; write `{{{', '.join([f'{key}: ...' for key in fields])}}}`" * (len(fields) <= 3)
            self.add(node.place, f"{what} must be a mapping, not {node.describe()}{hint}")
            return None, {}
        entries = self.keys(node.value, fields, what)
        data: dict[str, Any] = {}
        for key, field in fields.items():
            child = entries.get(key)
            if child is None:
                if field.is_required():
                    self.add(node.place, f"{what} needs `{key}`")
            elif child.value is None:
                if field.annotation is NoneType:
                    data[key] = None
                elif key not in MAY_BE_BLANK:
                    self.add(child.place, f"`{key}` has no value. {field.description}")
            elif inner := _inner_form(model, key, child.is_scalar):
                if (value := self.form(inner, child, f"`{key}`")[0]) is not None:
                    data[key] = value
            else:
                # As spelt, so the field's type decides: `sleep: "30"` is a number, `run: true` a name.
                data[key] = child.text if child.is_scalar else child.value
        form = self._validate(model, data, entries)
        return form, {key: child for key, child in entries.items() if key in data}

    def _validate(self, model: type[F], data: dict[str, Any], entries: Entries) -> F | None:
        try:
            return model.model_validate(data)
        except ValidationError as error:
            problems: dict[str, list[ErrorDetails]] = {}
            for problem in error.errors():
                problems.setdefault(str(problem["loc"][0]), []).append(problem)
        bad = [key for key in problems if key in data]
        for key in bad:
            del data[key]
            wanted = " or ".join(_wanted(problem) for problem in problems[key])
            node = entries[key]
            cause = f"`{key}` must be {wanted}, not {node.describe()}"
            if not self.mistakes.is_at(node.place):  # a `$name` may bring it to several keys
                self.add(node.place, cause, node.text, re.findall(r"'(\w+)'", wanted))
        return self._validate(model, data, entries) if bad else None

    def count_regex(self, node: Node) -> int:
        """Its size."""
        if node.text not in self._regex_sizes:
            too_long = len(node.text) > 50 * limits.REGEX_SIZE
            self._regex_sizes[node.text] = len(node.text) if too_long else size_of(node.text)
            if sum(self._regex_sizes.values()) > limits.REGEX_SIZE:
                cause = f"the file's regular expressions pass the limit of {limits.REGEX_SIZE:,} characters"
                raise self.mistakes.past_limit(node.place, cause + ", with each {n} written out")
        return self._regex_sizes[node.text]

    def text(self, node: Node) -> bytes:
        """Plain text, `{text, times}` or `{hex, times}`, written out."""
        data, times = node.text.encode(), 1
        if not node.is_scalar:
            if not isinstance(node.value, dict):
                self.add(node.place, f"expected text or {{text, times}}, not {node.describe()}")
                return b""
            form, entries = self.form(TextForm, node, "repeated text")
            if form is None or not self.one_of(node, entries, ("text", "hex"), "repeated text"):
                return b""
            try:
                data = bytes.fromhex(form.hex or "") if form.text is None else form.text.encode()
            except ValueError:
                self.add(entries["hex"].place, '`hex` must be pairs of hex digits, such as "ff00"')
            times = form.times
        self._text_bytes += len(data) * times
        if self._text_bytes > limits.TEXT_BYTES:
            cause = f"the file's text expands past the limit of {limits.TEXT_BYTES >> 20} MiB"
            raise self.mistakes.past_limit(node.place, cause)
        return data * times


@cache
def fields_of(model: type[Form]) -> Mapping[str, FieldInfo]:
    """The form's fields, by the key that a file uses for each."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


@cache
def _inner_form(model: type[Form], key: str, is_scalar: bool) -> type[Form] | None:
    annotation = fields_of(model)[key].annotation
    if key in MAY_BE_BLANK:  # a list of forms, which its own reader takes one by one
        return None
    kinds = get_args(annotation) if NoneType in get_args(annotation) else (annotation,)
    if is_scalar and len(kinds) > 2:  # a word may stand in the form's place
        return None
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Form)), None)


def _wanted(problem: ErrorDetails) -> str:
    template = _WANTED.get(problem["type"])
    return problem["msg"] if template is None else template.format(**problem.get("ctx", {}))
